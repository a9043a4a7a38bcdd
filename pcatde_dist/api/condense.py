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
    flux_draws: bool = False,
    overwrite: bool = False,
) -> Table:
    """Turns a store's draws into one catalogue.

    Parameters
    ----------
    store : path
        A run's folder or s3:// address.
    output : path, optional
        A file for it, whose name ends in .fits, .ecsv, .vot, .csv or .reg.
    min_prevalence : float
        A blind source has a row if at least this share of the draws hold it.
    maps : path, optional
        A FITS file for the data and the component maps.
    flux_draws : bool
        Whether to add each row's draws of its flux in each band, as for fitting an SED.
    overwrite : bool
        Whether to replace an input, or a file that is not pcatde's own.

    Returns
    -------
    Table
        One row a source, brightest first.

    Examples
    --------
    >>> catalog = pcatde_dist.condense("field.zarr", "catalog.vot", maps="maps.fits")
    """
    if output is not None:
        check_format(Path(output), flux_draws)
    if maps is not None and Path(maps).suffix.lower() != ".fits":
        raise InputError(f"{maps}: the name of the maps' file must end in .fits")
    if maps is not None and output is not None and Path(maps).resolve() == Path(output).resolve():
        raise InputError(f"{maps}: the catalogue and the maps need a file each")
    run = open_run(store)
    for path in filter(None, [output, maps]):
        require_replaceable(Path(path), overwrite, run.input_files)  # before the work, not after it
    table = run.condense(min_prevalence, flux_draws)
    if output is not None:
        write_catalog(table, Path(output), overwrite)
    if maps is not None:
        run.write_maps(maps, overwrite)
    return table
