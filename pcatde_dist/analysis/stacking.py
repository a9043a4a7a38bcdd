"""The mean residual about the brightest sources, which shows a wrong beam or offset."""

from typing import NamedTuple

import numpy as np
from astropy.table import Table
from scipy.ndimage import map_coordinates

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band

MOST_SOURCES, LEAST_SIGMAS, REACH_FWHMS = 50, 10, 3.0


class Stack(NamedTuple):
    sources: int
    offsets: Floats  # pixels from a source, along either axis
    residual: Floats  # over the source's peak
    error: Floats


def stack_residual(band: Band, residual: Floats, rows: Table) -> Stack | None:
    """Weighted by each source's peak and each pixel's error. None with no bright source."""
    flux, error = (np.asarray(rows[f"flux_{band.name}{end}"]) for end in ("", "_err"))
    bright = np.flatnonzero((flux > LEAST_SIGMAS * error) & (np.asarray(rows["prevalence"]) > 0.9))
    if not len(bright := bright[np.argsort(-flux[bright])[:MOST_SOURCES]]):
        return None
    x, y = band.from_reference(*(np.asarray(rows[axis])[bright, None, None] for axis in "xy"))
    reach = np.ceil(REACH_FWHMS * band.beam.fwhm)
    offsets, peak = np.linspace(-reach, reach, 4 * int(reach) + 1), band.beam.peak * flux[bright, None, None]
    at = np.broadcast_arrays(y + offsets[:, None], x + offsets)
    weighted, weight = (
        map_coordinates(image, at, order=0) for image in (np.nan_to_num(residual) * band.weight, band.weight)
    )
    precision = (peak**2 * weight).sum(0)
    precision[precision == 0] = np.nan
    return Stack(len(bright), offsets, (peak * weighted).sum(0) / precision, precision**-0.5)
