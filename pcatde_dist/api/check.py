"""`pcatde check`: validate the inputs, and show them as they were understood."""

from pathlib import Path
from typing import Any

from pcatde_dist.config.campaign import is_campaign
from pcatde_dist.config.load import Source, load_settings
from pcatde_dist.config.overrides import Overrides, as_overrides
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import Prepared, build_problem
from pcatde_dist.inputs.cost import describe_cost
from pcatde_dist.outputs import BLANK_SEAL, replacing, require_replaceable

PICTURE_FORMATS = (".png", ".pdf", ".svg")


def check(
    source: Source,
    overrides: Overrides = (),
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    **sections: Any,
) -> Prepared:
    """Reads everything that a run would, and samples nothing.

    Of a campaign, every case is read, and the result and the picture are those of the first.

    Parameters
    ----------
    source : path, list of paths, or mapping
        A TOML config, the FITS maps alone, or a mapping like a config, which may hold arrays.
    overrides : mapping, or list of str
        Changes to the settings, as ``{"run.chains": 8}`` or ``["run.chains=8"]``.
    output : path, optional
        A .png, .pdf or .svg file, in which to draw the inputs.
    overwrite : bool
        Whether to replace an input, or a file that is not pcatde's own.
    **sections
        More changes, by section of the config, as ``region={"center": "17.43 35.62", "size": "8 arcmin"}``.

    Returns
    -------
    Prepared
        Its `notes` say what was understood, and its `settings` have the defaults filled in.

    Examples
    --------
    >>> notes = pcatde_dist.check(["PSW.fits", "PMW.fits", "PLW.fits"], output="inputs.png").notes
    """
    if output is not None and Path(output).suffix.lower() not in PICTURE_FORMATS:
        raise InputError(f"{output}: the picture's name must end in {', '.join(PICTURE_FORMATS)}")
    if output is not None:
        require_replaceable(Path(output), overwrite)
    if is_campaign(source, overrides := as_overrides(overrides, sections)):
        from pcatde_dist.api.campaign import commands

        prepared = commands.check(source, overrides)
    else:
        prepared = build_problem(load_settings(source, overrides))
    if output is not None:
        from pcatde_dist.api.preview import draw_inputs

        with replacing(Path(output), overwrite) as scratch:
            draw_inputs(prepared.problem).savefig(scratch, dpi=100, metadata={"Creator": BLANK_SEAL})
    cost = describe_cost(prepared.problem, prepared.settings.run)
    return prepared._replace(notes=[*prepared.notes, cost])
