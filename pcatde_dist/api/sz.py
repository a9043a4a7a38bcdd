"""`pcatde sz`."""

from pathlib import Path
from typing import Any

from pcatde_dist.analysis.export import write_ecsv
from pcatde_dist.analysis.run import open_run
from pcatde_dist.analysis.sz.cluster import SzResult
from pcatde_dist.analysis.sz.of_run import sz_result
from pcatde_dist.config.load import validate
from pcatde_dist.config.overrides import Overrides, apply_overrides, as_overrides
from pcatde_dist.config.settings import Settings
from pcatde_dist.errors import InputError
from pcatde_dist.outputs import replacing, require_replaceable
from pcatde_dist.store.files import Location


def sz(
    store: Location,
    output: Location | None = None,
    overrides: Overrides = (),
    *,
    overwrite: bool = False,
    **sections: Any,
) -> SzResult:
    """Turns a cluster's amplitudes into Compton y and the electrons' temperature.

    Parameters
    ----------
    store : path
        A run's folder or s3:// address.
    output : path, optional
        A file for the result's table, whose name ends in .ecsv.
    overrides : mapping, or list of str
        Changes to the run's [sz] section for this call, as ``["sz.common_calibration_error=0"]``.
    overwrite : bool
        Whether to replace an input, or a file that is not pcatde's own.
    **sections
        The same changes, as ``sz={"temperature": {"mean": "17 keV", "sd": "2 keV"}}``.

    Returns
    -------
    SzResult

    Examples
    --------
    >>> table = pcatde_dist.sz("cluster.zarr").table
    """
    if output is not None and Path(output).suffix.lower() != ".ecsv":
        raise InputError(f"{output}: the table's name must end in .ecsv")
    run = open_run(store)
    given = apply_overrides(
        {"sz": run.store.settings.sz.model_dump(mode="json")}, as_overrides(overrides, sections)
    )
    if others := sorted(given.keys() - {"sz"}):
        raise InputError(f"--set {others[0]}: only sz.* keys can change without a new run")
    result = sz_result(run, settings := validate(Settings, given).sz)
    if output is not None:
        require_replaceable(Path(output), overwrite, [*run.input_files, *filter(None, [settings.bandpasses])])
        with replacing(Path(output), overwrite) as scratch:
            write_ecsv(result.table, scratch)
    return result
