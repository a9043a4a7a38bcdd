"""Where a band's pixels lie."""

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.maps.on_sky import to_sky
from pcatde_dist.model.band import Band
from pcatde_dist.model.problem import Domain


def name_place(band: Band, x: float, y: float) -> str:
    pixel = f"pixel ({x:.0f}, {y:.0f})"
    if band.wcs is None:
        return pixel
    ra, dec = to_sky(band, np.array(x), np.array(y))
    return f"RA {ra:.4f}, Dec {dec:+.4f}, {pixel}"


def on_map(band: Band, x: Floats, y: Floats) -> Bools:
    """Whether positions in the band's own pixels fall on usable ones."""
    return Domain(band.usable, 0).contains(x, y)


def at_nearest_pixels(band: Band, image: Floats, x: Floats, y: Floats, border: int = 0) -> Floats:
    """At those reference positions, on the band's grid widened by `border` pixels."""
    column, row = (np.rint(v).astype(int) + border for v in band.from_reference(x, y))
    return np.asarray(image[row.clip(0, image.shape[0] - 1), column.clip(0, image.shape[1] - 1)])
