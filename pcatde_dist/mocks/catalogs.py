"""Source lists as tables: a user's own going in, and the truth coming out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import Column, Table

from pcatde_dist.arrays import Floats
from pcatde_dist.config.added import MAX_RESOLVED
from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.on_sky import axes_on_sky, size_unit, spread_in_pixels
from pcatde_dist.maps.positions import has_positions, read_positions
from pcatde_dist.maps.tables import UserTable, split_name
from pcatde_dist.mocks.galaxies import within_reach
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import SPREAD_NAMES, Catalog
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
        catalog = Catalog(x, y, flux, _spreads(table, bands[0], x, y))
        near = np.any([within_reach(band, catalog) for band in bands], 0)
    if not near.any():
        raise InputError(f"{path}: none of its sources is on the map; check mock.center")
    return catalog.take(near)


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
    if catalog.spread is not None:
        major, minor, angle = axes_on_sky(bands[0], catalog.x, catalog.y, catalog.spread)
        table["major"], table["minor"] = (Column(fwhm, unit=size_unit(bands[0])) for fwhm in (major, minor))
        table["angle"] = Column(angle, unit="deg")
        for name, variance in zip(SPREAD_NAMES, catalog.spread.T, strict=True):
            table[name] = Column(variance, unit="pix2")
    table["on_map"] = Domain(bands[0].usable, 0).contains(catalog.x, catalog.y)
    return table


def _spreads(table: UserTable, band: Band, x: Floats, y: Floats) -> Floats | None:
    """A blank or zero `major` is a point's."""
    if "major" not in table.keys:
        return None

    def read(key: str, unit: str, default: Floats | float) -> Floats:
        values = table.numbers(key, u.Unit(unit), unit, blanks=True) if key in table.keys else np.nan * x
        return np.where(np.isnan(values), default, values)

    major = read("major", size_unit(band), 0) * (read("resolved", "", 1) > 0.5)
    minor = read("minor", size_unit(band), major) * (major != 0)
    is_wrong = (major != 0) & ~(
        (minor > 0) & (minor <= major) & (major <= max(band.image.shape) * (band.pixel_size or 1))
    )
    if is_wrong.any():
        raise table.fault(
            f"in row {is_wrong.argmax() + 1}, minor must be over 0 and at most major, and that fit in the map"
        )
    if np.count_nonzero(major) > MAX_RESOLVED:
        raise table.fault(f"over the limit of {MAX_RESOLVED:,} resolved sources")
    spread, rows = np.zeros((len(x), 3)), np.flatnonzero((major > 0) & np.isfinite(x))
    spread[rows] = spread_in_pixels(
        band, x[rows], y[rows], major[rows], minor[rows], read("angle", "deg", 0)[rows]
    )
    return spread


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
