"""The places where stacked draws pile up, which seed the rows of a condensed catalogue."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter

from pcatde_dist.analysis.matching import close_pairs
from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.catalog import Catalog

SMOOTHING = 1 / 8  # FWHM: the grid's cell, and the sigma of its kernel
RESOLUTION = 1 / 2  # FWHM: closer peaks are one source, unless both are solid
SOLID = 0.7  # the height of a source that nearly every draw holds, at nearly one place
FAINTEST_PEAK = 0.005  # where a point that every draw holds has height 1
MOST_CELLS = 3e7


def find_anchors(sources: Catalog, draws: int, fwhm: float) -> Catalog:
    """Peaks of the stacked draws, each with the typical first flux of the sources there."""
    if not len(sources.x):
        return Catalog(sources.x, sources.y, sources.flux[:, :1])
    left, bottom = float(sources.x.min()), float(sources.y.min())
    width, height = float(sources.x.max()) - left, float(sources.y.max()) - bottom
    cell = max(SMOOTHING * fwhm, (width * height / MOST_CELLS) ** 0.5)
    shape = (int(height / cell) + 2, int(width / cell) + 2)
    index = np.rint((sources.y - bottom) / cell).astype(int) * shape[1]
    index += np.rint((sources.x - left) / cell).astype(int)

    def smoothed(weights: Floats | None) -> Floats:
        summed = np.bincount(index, weights, shape[0] * shape[1]).astype(np.float32).reshape(shape)
        return np.asarray(gaussian_filter(summed, 1, mode="constant", truncate=3) * (2 * np.pi / draws))

    # Counts alone would drown a source in a faint crowd, and flux alone would hide it beside a bright one.
    flux = sources.flux[:, 0].astype(float)
    count, light = smoothed(None), smoothed(np.sqrt(flux))
    peaks = np.nonzero((light == maximum_filter(light, 3)) & (count > FAINTEST_PEAK))
    row, column = (axis[np.argsort(-light[peaks], kind="stable")] for axis in peaks)
    x, y, log_flux = (
        smoothed(np.sqrt(flux) * values)[row, column] / light[row, column]
        for values in (sources.x, sources.y, np.log(flux))
    )
    anchors = Catalog(x, y, np.exp(log_flux)[:, None])
    return anchors.take(_survivors(anchors, count[row, column] > SOLID, fwhm, cell))


def _survivors(peaks: Catalog, solid: Bools, fwhm: float, cell: float) -> Bools:
    """Each peak, highest first, suppresses the lower ones that cannot be told from it."""
    higher, lower, separation = close_pairs(peaks, peaks, RESOLUTION * fwhm)
    distinct = solid[higher] & solid[lower] & (separation > 2 * cell)
    rivals = np.flatnonzero((higher < lower) & ~distinct)
    kept = np.ones(len(solid), bool)
    for pair in rivals[np.argsort(higher[rivals])]:
        if kept[higher[pair]]:
            kept[lower[pair]] = False
    return kept
