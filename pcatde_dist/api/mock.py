"""`pcatde mock`."""

import os
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pcatde_dist.config.campaign import Case, expand, overridden
from pcatde_dist.config.load import Source, load_mapping
from pcatde_dist.config.mock import MockSettings
from pcatde_dist.config.overrides import Overrides, as_overrides
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.files import CONFIG_NAME, write_mock
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.mocks.survey import load_survey


def mock(config: Source, output: str | Path, overrides: Overrides = (), **sections: Any) -> list[Path]:
    """Writes the mocks that a config's [mock] section describes.

    Parameters
    ----------
    config : path or mapping
        A TOML config, or a mapping like one.
    output : path
        A folder that is new or empty. Several mocks go into folders within it, named 000, 001 and so on.
    overrides : mapping, or list of str
        Changes to the settings, as ``{"run.chains": 8}`` or ``["run.chains=8"]``.
    **sections
        More changes, by section of the config, as ``mock={"seed": 2}``.

    Returns
    -------
    list of Path
        Each mock's own config, which `run` takes.

    Examples
    --------
    >>> (config,) = pcatde_dist.mock({}, "sky", mock={"size": "5 arcmin"})
    """
    overrides = as_overrides(overrides, sections)
    mapping, paths = load_mapping(config)
    members = expand(overridden(mapping | {"mock": mapping.get("mock") or {}}, overrides), paths)
    folder, survey = Path(output).expanduser(), lru_cache(8)(_survey)
    names = [member.name for member in members] if members[1:] else [""]
    try:
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder}: it exists and is not an empty folder; choose a new one")
        first = make_mock(members[0].case.settings, 0, survey(members[0].case))
        build_problem(first.settings)  # a fault in the fit's settings is better found now
        folder.mkdir(parents=True, exist_ok=True)
        # Staged, so that a failure leaves no half-written mock.
        with TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            for name, (_, case, realization) in zip(names, members, strict=True):
                number = realization or 0
                made = first if name == names[0] else make_mock(case.settings, number, survey(case))
                write_mock(made, case.settings.mock or MockSettings(), number, Path(staging, name))
            if len(list(folder.iterdir())) > 1:
                raise InputError(f"{folder}: something else wrote into it meanwhile; choose a new folder")
            for path in list(Path(staging).iterdir()):
                path.rename(folder / path.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the mock: {error.strerror or error}") from None
    return [folder / name / CONFIG_NAME for name in names]


def _survey(case: Case) -> list[LoadedBand]:
    return load_survey(case.settings, case.settings.mock or MockSettings())
