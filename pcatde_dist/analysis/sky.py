"""Where a band's pixels lie."""

from functools import lru_cache
from typing import Any

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.problem import Domain


@lru_cache(maxsize=16)
def wcs_of(band: Band) -> Any:
    from pcatde_dist.maps.grid import Grid  # astropy is slow to import, and the quick checks seldom need it

    return Grid.of_band(band).wcs


def to_sky(band: Band, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """ICRS right ascension and declination in degrees, whatever the map's frame."""
    position = wcs_of(band).pixel_to_world(np.asarray(x, float), np.asarray(y, float)).icrs
    return position.ra.deg, position.dec.deg


def name_place(band: Band, x: float, y: float) -> str:
    pixel = f"pixel ({x:.0f}, {y:.0f})"
    if band.wcs is None:
        return pixel
    ra, dec = to_sky(band, np.array(x), np.array(y))
    return f"RA {ra:.4f}, Dec {dec:+.4f}, {pixel}"


def on_map(band: Band, x: Floats, y: Floats) -> Bools:
    """Whether positions in the band's own pixels fall on usable ones."""
    return Domain(band.usable, 0).contains(x, y)


def sky_jacobian(band: Band, x: Floats, y: Floats) -> Floats:
    """(position, east or north, x or y): arcsec on the sky for each pixel."""
    ra, dec = np.radians(to_sky(band, x + np.array([[0], [1], [0]]), y + np.array([[0], [0], [1]])))
    east = np.cos(dec[1:]) * np.sin(ra[1:] - ra[0])
    north = np.sin(dec[1:]) * np.cos(dec[0]) - np.cos(dec[1:]) * np.sin(dec[0]) * np.cos(ra[1:] - ra[0])
    return np.asarray(3600 * np.degrees([east, north])).transpose(2, 0, 1)
