"""Plain operations on maps that have gaps."""

from collections.abc import Iterator

import numpy as np

from pcatde_dist.arrays import Bools, Floats, Ints


def nearest_outside(gaps: Bools) -> tuple[Ints, ...]:
    """An index that gives each pixel in a gap the value of the nearest one that is not."""
    from scipy.ndimage import distance_transform_edt

    return tuple(distance_transform_edt(gaps, return_distances=False, return_indices=True))


def cells(image: Floats, rows: int, columns: int) -> Iterator[Floats]:
    """The finite values in each part of a grid."""
    for strip in np.array_split(image, max(rows, 1)):
        for cell in np.array_split(strip, max(columns, 1), axis=1):
            yield cell[np.isfinite(cell)]


class LocalMean:
    """The mean of the usable pixels under a Gaussian window."""

    def __init__(self, usable: Bools, sigma: Floats | float) -> None:
        self._usable, self._sigma = usable, sigma
        self._norm = self._sums(1.0) + 1e-30

    def __call__(self, image: Floats) -> Floats:
        return self._sums(image) / self._norm

    def _sums(self, image: Floats | float) -> Floats:
        from scipy.ndimage import gaussian_filter

        return np.asarray(gaussian_filter(image * self._usable, self._sigma, mode="constant"))
