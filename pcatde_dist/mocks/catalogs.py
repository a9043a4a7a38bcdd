"""Source lists: a user's tables going in, their maps, and the truth coming out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import Column, Table

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.config.added import MAX_RESOLVED
from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.config.mock import GalaxySettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.on_sky import axes_on_sky, size_unit, spread_in_pixels
from pcatde_dist.maps.positions import has_positions, read_positions
from pcatde_dist.maps.tables import UserTable, split_name
from pcatde_dist.mocks.truth import Galaxies
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import SPREAD_NAMES, Catalog
from pcatde_dist.model.ellipses import axes_of
from pcatde_dist.model.problem import Domain
from pcatde_dist.model.render import NEGLIGIBLE, render_band

_FWHMS_SEEN = 2.5  # of a resolved source, from its centre
_REDSHIFTS = ("z", "redshift")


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


def read_population(settings: GalaxySettings, bands: Sequence[Band]) -> tuple[Floats, Floats, float]:
    """Its fluxes and redshifts, and the square degrees that it fills."""
    assert settings.population
    table = UserTable(settings.population, lambda keys: bool(set(_REDSHIFTS) & set(keys)))
    if len(keys := [key for key in _REDSHIFTS if key in table.keys]) != 1 or not len(table):
        raise table.lacks('rows, and one column "z" or "redshift"')
    redshift = table.numbers(keys[0], u.one)
    if (is_wrong := (redshift < 0) | (redshift > 30)).any():
        raise table.fault(f"the redshift in row {is_wrong.argmax() + 1} is not between 0 and 30")
    given = settings.population_area
    area = table.meta.get("AREA") if given is None else given.to_value(u.deg**2)
    if not (isinstance(area, int | float) and area > 0):
        raise table.fault(
            'it states no AREA in square degrees; set mock.galaxies.population_area, as in "1 deg2"'
        )
    return np.stack([_fluxes(table, band, settings.flux_unit) for band in bands], 1), redshift, area


def render_catalog(bands: Sequence[Band], catalog: Catalog) -> list[Floats]:
    """One map a band."""
    images = []
    for band, flux in zip(bands, catalog.flux.T, strict=True):
        near = within_reach(band, catalog)
        images.append(render_band(band, catalog.take(near), flux[near]))
    return images


def within_reach(band: Band, catalog: Catalog) -> Bools:
    """Which of the sources shine into the band's frame."""
    (x, y), (rows, columns) = band.from_reference(catalog.x, catalog.y), band.image.shape
    reach = (
        band.point_response.reach(NEGLIGIBLE)
        + _FWHMS_SEEN * axes_of(catalog.spreads)[0] / band.reference_pixel
    )
    return np.asarray((x > -reach) & (x < columns + reach) & (y > -reach) & (y < rows + reach))


def catalog_table(bands: Sequence[Band], galaxies: Galaxies) -> Table:
    """In the form that `read_catalog` reads."""
    table, catalog = Table(), galaxies.catalog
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
    table["redshift"], table["magnification"] = galaxies.redshift, galaxies.magnification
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
