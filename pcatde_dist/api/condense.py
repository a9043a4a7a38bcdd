"""`pcatde condense`."""

from pathlib import Path

from astropy.table import Table

from pcatde_dist.analysis.condensing import MIN_PREVALENCE
from pcatde_dist.analysis.export import check_format, write_catalog
from pcatde_dist.analysis.run import open_run
from pcatde_dist.errors import InputError
from pcatde_dist.outputs import require_replaceable
from pcatde_dist.store.files import Location


def condense(
    store: Location,
    output: Location | None = None,
    *,
    min_prevalence: float = MIN_PREVALENCE,
    maps: Location | None = None,
    overwrite: bool = False,
) -> Table:
    """Turns a store's draws into one catalogue.

    `output` ends in .fits, .ecsv, .vot, .csv or .reg. `maps` names a FITS file for the component maps.
    Only `overwrite` replaces an input of the run, or a file that is not pcatde's own.
    """
    if output is not None:
        check_format(Path(output))
    if maps is not None and Path(maps).suffix.lower() != ".fits":
        raise InputError(f"{maps}: the name of the maps' file must end in .fits")
    if maps is not None and output is not None and Path(maps).resolve() == Path(output).resolve():
        raise InputError(f"{maps}: the catalogue and the maps need a file each")
    run = open_run(store)
    for path in filter(None, [output, maps]):
        require_replaceable(Path(path), overwrite, run.input_files)  # before the work, not after it
    table = run.condense(min_prevalence)
    if output is not None:
        write_catalog(table, Path(output), overwrite)
    if maps is not None:
        run.write_maps(maps, overwrite)
    return table
