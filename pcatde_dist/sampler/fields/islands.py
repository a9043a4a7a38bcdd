"""Bright, wide objects that stand alone on quiet sky, such as a nearby galaxy.

Their structure is left to the sources. The pilot would else take it for a strong cloud, which then holds
their light.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, grey_opening, maximum_filter

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.fields.views import LatticeView, kept_by_view, views_of
from pcatde_dist.model.problem import Problem

PEAK_FWHMS, SMOOTHING_FWHMS = 1.5, 0.6  # a radius, and a standard deviation
RING_FWHMS, RING_RATIO = (
    np.geomspace(2, 40, 18),
    1.4,
)  # the inner radii that are tried; and the outer over that
QUIET = 1.0  # the most scatter on a ring, in the peaks of sources at one flux error
CONTRAST = 10.0  # the least height, over that scatter
WIDEST = 4.5  # the ring's radius over that at half the height
WIDE = 0.15  # the least share of its height that is left when the peaks are cut off
MOST_PEAKS = 300


@kept_by_view
def without_peaks(view: LatticeView) -> Floats:
    """The band's map on the lattice, smoothed, with the peaks that are no wider than a source cut off."""
    fwhm, level = view.band.beam.fwhm / view.lattice.spacing, view.local_mean(view.band.image)
    offsets = np.arange(-int(PEAK_FWHMS * fwhm), int(PEAK_FWHMS * fwhm) + 1)
    opened = grey_opening(
        level, footprint=np.hypot(offsets, offsets[:, None]) <= PEAK_FWHMS * fwhm, mode="wrap"
    )
    return np.asarray(gaussian_filter(opened, SMOOTHING_FWHMS * fwhm, mode="wrap"))


def islands(problem: Problem) -> Bools:
    """The sites that they cover in the first band. There are none unless sources may be resolved."""
    view = views_of(problem)[0]
    if not problem.resolved:
        return np.zeros(view.lattice.shape, bool)
    return _islands(view, float(problem.flux_noise[0] * view.band.beam.peak))


@kept_by_view
def _islands(view: LatticeView, noise: float) -> Bools:
    level, fwhm = without_peaks(view), view.band.beam.fwhm / view.lattice.spacing
    is_peak = view.seen & (level == maximum_filter(level, int(3 * fwhm) | 1))
    peaks = np.argwhere(is_peak & (level > np.percentile(level[view.seen], 16) + CONTRAST * noise / 3))
    covered, uncut = np.zeros(level.shape, bool), view.local_mean(view.band.image)
    for peak in peaks[np.argsort(-level[tuple(peaks.T)])][:MOST_PEAKS]:
        for radius in RING_FWHMS * fwhm:
            box = tuple(
                slice(max(int(at - RING_RATIO * radius), 0), int(at + RING_RATIO * radius) + 1) for at in peak
            )
            y, x = np.indices(level[box].shape) + np.reshape([s.start for s in box] - peak, (2, 1, 1))
            distance = np.hypot(x, y) / radius
            ring = (distance > 1) & (distance < RING_RATIO) & view.seen[box]
            if ring.sum() < 1.5 * radius**2 or covered[tuple(peak)]:  # under half of it has data
                break
            plane = np.column_stack([np.ones(ring.sum()), x[ring], y[ring]])
            slopes = np.linalg.lstsq(plane, level[box][ring])[0]
            scatter, height = np.std(level[box][ring] - plane @ slopes), level[tuple(peak)] - slopes[0]
            half_radius = np.sqrt(np.sum((distance < 1) & (level[box] > slopes[0] + height / 2)) / np.pi)
            if radius > WIDEST * half_radius or height < WIDE * (uncut[tuple(peak)] - slopes[0]):
                break
            if scatter < QUIET * noise and height > CONTRAST * max(scatter, noise / 3):
                covered[box] |= distance < RING_RATIO
    return covered
