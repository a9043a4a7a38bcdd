"""Source lists as tables: a user's own going in, and the truth coming out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import Column, Table

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.positions import has_positions, read_positions
from pcatde_dist.maps.tables import UserTable, split_name
from pcatde_dist.mocks.galaxies import within_reach
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Domain


def read_catalog(path: Path, survey: list[LoadedBand], flux_unit: str | None = None) -> Catalog:
    """The rows that shine into the maps. `flux_unit` is for the columns that state none."""
    table = UserTable(path, has_positions)
    if len(table) > MAX_SOURCES:
        raise InputError(f"{path}: over the limit of {MAX_SOURCES:,} sources")
    x, y, *_ = read_positions(table, survey[0].grid)
    bands = [each.band for each in survey]
    flux = np.stack([_fluxes(table, band, flux_unit) for band in bands], 1)
    with np.errstate(invalid="ignore"):  # the far side of the sky has no pixel
        near = np.any([within_reach(band, *band.from_reference(x, y)) for band in bands], 0)
    if not near.any():
        raise InputError(f"{path}: none of its sources is on the map; check mock.center")
    return Catalog(x[near], y[near], flux[near])


def catalog_table(bands: Sequence[Band], catalog: Catalog) -> Table:
    """In the form that `read_catalog` reads."""
    table = Table()
    if (wcs := Grid.of_band(bands[0]).wcs) is not None:
        places = wcs.pixel_to_world(catalog.x, catalog.y).icrs
        table["ra"] = Column(places.ra.deg, unit="deg")
        table["dec"] = Column(places.dec.deg, unit="deg")
    table["x"], table["y"] = Column(catalog.x, unit="pix"), Column(catalog.y, unit="pix")
    for band, flux in zip(bands, catalog.flux.T, strict=True):
        table[f"flux_{band.name}"] = Column(flux, unit=band.flux_unit)
    table["on_map"] = Domain(bands[0].usable, 0).contains(catalog.x, catalog.y)
    return table


def _fluxes(table: UserTable, band: Band, given_unit: str | None) -> Floats:
    key = split_name(name := f"flux_{band.name}")[0]
    if key not in table.keys:
        raise table.lacks(f"a column {name}")
    if not table.stated_unit(key) and given_unit is None:
        raise table.fault(f'{name} has no unit; set mock.galaxies.flux_unit, as in "mJy"')
    flux = table.numbers(key, u.Unit(band.flux_unit), given_unit)
    if (flux < 0).any():
        raise table.fault(f"{name} is negative in row {np.argmax(flux < 0) + 1}")
    return flux
