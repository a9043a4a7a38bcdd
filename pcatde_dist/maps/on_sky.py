"""From a band's pixels to the sky."""

from functools import lru_cache
from typing import Any

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import ellipses
from pcatde_dist.model.band import Band


@lru_cache(maxsize=16)
def wcs_of(band: Band) -> Any:
    from pcatde_dist.maps.grid import Grid  # astropy is slow to import, and the quick checks seldom need it

    return Grid.of_band(band).wcs


def to_sky(band: Band, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """ICRS right ascension and declination in degrees, whatever the map's frame."""
    position = wcs_of(band).pixel_to_world(np.asarray(x, float), np.asarray(y, float)).icrs
    return position.ra.deg, position.dec.deg


def sky_jacobian(band: Band, x: Floats, y: Floats) -> Floats:
    """(position, east or north, x or y): arcsec on the sky for each pixel."""
    ra, dec = np.radians(to_sky(band, x + np.array([[0], [1], [0]]), y + np.array([[0], [0], [1]])))
    east = np.cos(dec[1:]) * np.sin(ra[1:] - ra[0])
    north = np.sin(dec[1:]) * np.cos(dec[0]) - np.cos(dec[1:]) * np.sin(dec[0]) * np.cos(ra[1:] - ra[0])
    return np.asarray(3600 * np.degrees([east, north])).transpose(2, 0, 1)


def axes_on_sky(band: Band, x: Floats, y: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
    """Two FWHM in arcsec, and degrees east of north. With no WCS, in pixels and from the x axis."""
    major, minor, angle = ellipses.axes_of(ellipses.transformed(spread, _to_north_and_east(band, x, y)))
    return major, minor, np.degrees(angle) % 180


def spread_in_pixels(band: Band, x: Floats, y: Floats, major: Floats, minor: Floats, angle: Floats) -> Floats:
    """The inverse of `axes_on_sky`."""
    on_sky = ellipses.from_axes(major, minor, np.radians(angle))
    return ellipses.transformed(on_sky, np.linalg.inv(_to_north_and_east(band, x, y)))


def size_unit(band: Band) -> str:
    return "pix" if band.wcs is None else "arcsec"


def _to_north_and_east(band: Band, x: Floats, y: Floats) -> Floats:
    return np.eye(2) if band.wcs is None or not len(x) else sky_jacobian(band, x, y)[:, ::-1]
