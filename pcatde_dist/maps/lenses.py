"""A cluster's deflections of the light behind it, in the pixels of the reference band."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.lens import USUAL_REDSHIFT, WIDEST_LENS, LensSettings
from pcatde_dist.config.limits import MAX_PIXELS
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.layers import Layer
from pcatde_dist.maps.map_files import MapFiles

SOURCE_REDSHIFT = 2.0  # for which an Einstein radius is given
SCALE_LENGTH = 180.0  # arcsec. By default, an NFW scale radius is its geometric mean with the Einstein radius
MOST_MAGNIFICATION = 40.0  # a galaxy's own size sets it
MATTER_DENSITY = 0.31  # of a flat universe
_STEP = 0.05  # pixels, for derivatives
_LEAST_RADIUS = 0.01  # arcsec, under which an NFW mass is lost in rounding


class Deflector(NamedTuple):
    center: tuple[float, float]
    deflection: Callable[[Floats, Floats], Floats]  # (x or y, ...): a source lies at its image less this
    redshift: float
    source_redshift: float | None  # for which that holds; None for D_ls / D_s = 1

    def efficiency(self, redshift: Floats) -> Floats:
        """The factor on the deflection of a source."""
        given = distance_ratio(self.redshift, np.array(self.source_redshift)) if self.source_redshift else 1
        return np.asarray(distance_ratio(self.redshift, redshift) / given)

    def magnifier(self, x: Floats, y: Floats) -> Callable[[float], Floats]:
        """From an efficiency to the magnifications of images at those places."""
        (xx, yx), (xy, yy) = (
            (self.deflection(x + dx, y + dy) - self.deflection(x - dx, y - dy)) / (2 * _STEP)
            for dx, dy in _STEP * np.eye(2)
        )
        trace, determinant = xx + yy, xx * yy - xy * yx
        return lambda share: capped_magnification(1 - share * trace + share**2 * determinant)


def capped_magnification(determinant: Floats) -> Floats:
    return np.asarray(1 / np.abs(determinant).clip(1 / MOST_MAGNIFICATION, MOST_MAGNIFICATION))


def distance_ratio(lens: float, source: Floats) -> Floats:
    """D_ls / D_s, and zero in front of the lens."""
    near, far = np.interp(lens, *_distances()), np.interp(source, *_distances())
    return np.asarray(1 - near / np.maximum(far, near))


def round_lens(
    settings: LensSettings, key: str, grid: Grid, center: tuple[float, float], radius: float
) -> Deflector:
    """With that Einstein radius in arcsec. It is isothermal unless the settings say otherwise."""
    to_sky = grid.tangent(center)
    scale = in_arcsec(settings, key, "scale_radius", grid, np.sqrt(SCALE_LENGTH * max(radius, _LEAST_RADIUS)))

    def mass(radius: Floats) -> Floats:
        return _nfw_mass(radius / scale) if settings.profile == "nfw" else radius

    strength = radius**2 / mass(np.array(radius)) if radius > _LEAST_RADIUS else 0

    def deflection(x: Floats, y: Floats) -> Floats:
        offsets = np.array(np.broadcast_arrays(x - center[0], y - center[1]))
        distance = np.hypot(*np.tensordot(to_sky, offsets, 1)).clip(1e-3)
        return np.asarray(strength * offsets * mass(distance) / distance**2)

    return Deflector(center, deflection, settings.redshift or USUAL_REDSHIFT, SOURCE_REDSHIFT)


def in_arcsec(settings: LensSettings, key: str, name: str, grid: Grid, default: float = 0) -> float:
    if (length := getattr(settings, name)) is None:
        return default
    value = grid.pixels(length, f"{key}.{name}") * (grid.pixel_size or 1)
    if value * u.arcsec > (10 if name == "scale_radius" else 1) * WIDEST_LENS:
        raise InputError(f"{key}.{name}: {length} is far wider than any cluster's; check its unit")
    return value


def mapped_lens(settings: LensSettings, key: str, grid: Grid, notes: list[str]) -> Deflector:
    """Beyond the maps the deflection stays that at their edge, as an isothermal cluster's would."""
    from scipy.ndimage import map_coordinates

    assert settings.deflections and settings.redshift
    with MapFiles(notes) as files:
        layers = [files.layer(plane, "image") for plane in settings.deflections]
        own = Grid.of_layer(layers[0])
        if own.wcs is None or grid.wcs is None or not own.matches(Grid.of_layer(layers[1])):
            raise InputError(f"{key}.deflections: the two maps must share a WCS, and the bands need one too")
        maps = np.array([_in_own_pixels(layer, own, settings.deflection_unit, key) for layer in layers])
    maps *= _signs(maps, key)[:, None, None]
    middle = np.array(own.middle)
    center, *ends = np.transpose(own.to(grid, *(middle[:, None] + np.eye(2, 3, 1))))
    if not (np.abs(center - grid.middle) < middle * own.scale_to(grid) + grid.middle).all():
        raise InputError(f"{key}.deflections: they do not overlap the maps")
    to_reference = np.transpose(ends - center)

    def deflection(x: Floats, y: Floats) -> Floats:
        offsets = np.array(np.broadcast_arrays(x - center[0], y - center[1]))
        dx, dy = np.tensordot(np.linalg.inv(to_reference), offsets, 1)
        beyond = np.maximum(np.maximum(np.abs(dx) / middle[0], np.abs(dy) / middle[1]), 1)
        at = [middle[1] + dy / beyond, middle[0] + dx / beyond]
        return np.tensordot(to_reference, [map_coordinates(m, at, order=1, mode="nearest") for m in maps], 1)

    return Deflector((center[0], center[1]), deflection, settings.redshift, settings.source_redshift)


def _in_own_pixels(layer: Layer, grid: Grid, given: str | None, key: str) -> Floats:
    units = [u.Unit(given)] if given else layer.units()
    if len(units) != 1 or isinstance(units[0], str) or not units[0].is_equivalent((u.deg, u.pix)):
        raise InputError(
            f'{layer.label}: its unit is unclear; set {key}.deflection_unit to "arcsec" or "pix"'
        )
    if np.prod(layer.shape) > MAX_PIXELS or min(layer.shape) < 4:
        raise InputError(f"{layer.label}: it needs from 4 pixels a side to {MAX_PIXELS:,} in all; bin it")
    if not np.isfinite(values := layer.read()).all():
        raise InputError(f"{layer.label}: some of its pixels have no value")
    values *= grid.pixels(1 * units[0], key)
    if np.ptp(values) * (grid.pixel_size or 1) * u.arcsec > 4 * WIDEST_LENS:
        raise InputError(f"{layer.label}: it deflects far more than any cluster; check {key}.deflection_unit")
    return values


def _signs(maps: Floats, key: str) -> Floats:
    """Modellers differ in these. Mass is positive, so each deflection rises along its own axis."""
    along, across = (
        np.array([np.diff(maps[0], axis=a).mean(), np.diff(maps[1], axis=1 - a).mean()]) for a in (1, 0)
    )
    if np.abs(along).min() <= np.abs(across).max():
        raise InputError(
            f"{key}.deflections: give the deflections along the maps' x and y axes, in that order"
        )
    return np.asarray(np.sign(along))


def _nfw_mass(x: Floats) -> Floats:
    """In a cylinder of x scale radii, but for a constant (Bartelmann 1996)."""
    root = np.sqrt(1 - x**2 + 1e-14j)  # never zero
    return np.asarray(np.log(x / 2) + (np.log((1 + root) / x) / root).real)


@cache
def _distances() -> tuple[Floats, Floats]:
    """Redshifts, and their comoving distances over the Hubble length."""
    from scipy.integrate import cumulative_trapezoid

    redshift = np.geomspace(1, 31, 1000) - 1
    expansion = np.sqrt(MATTER_DENSITY * (1 + redshift) ** 3 + 1 - MATTER_DENSITY)
    return redshift, cumulative_trapezoid(1 / expansion, redshift, initial=0)
