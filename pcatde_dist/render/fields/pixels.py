"""Between the lattice and a band's pixels."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.fields.views import ON_SITES, SPLINE_ORDER, LatticeView

TAPS = SPLINE_ORDER + 1
_SPLINE = BSpline.basis_element(np.arange(TAPS + 1) - TAPS / 2)


class Interpolation:
    """`LatticeView.on_pixels` in single precision, for a map that has been through the view's prefilter."""

    def __init__(self, view: LatticeView) -> None:
        self._shape, self._sites = view.x.shape, view.lattice.shape
        rows, columns = self._sites
        self._aligned = max(np.ptp(view.x, axis=0).max(), np.ptp(view.y, axis=1).max()) < ON_SITES
        if self._aligned:
            along_x, along_y = (
                _taps(view.x[0], columns, view.on_sites),
                _taps(view.y[:, 0], rows, view.on_sites),
            )
            self._matrices = [_matrix(*along_x, columns), _matrix(*along_y, rows)]
        else:
            (column, by_x), (row, by_y) = (
                _taps(at.ravel(), side, view.on_sites) for at, side in ((view.x, columns), (view.y, rows))
            )
            sites, weights = row[:, :, None] * columns + column[:, None], by_y[:, :, None] * by_x[:, None]
            self._matrices = [_matrix(sites, weights, rows * columns)]
        self._transposes = [matrix.T for matrix in self._matrices]

    def to_pixels(self, image: Floats) -> Floats:
        return self._apply(self._matrices, image, self._shape)

    def to_sites(self, image: Floats) -> Floats:
        """The transpose."""
        return self._apply(self._transposes, image, self._sites)

    def _apply(self, matrices: list[csr_array], image: Floats, shape: tuple[int, ...]) -> Floats:
        if self._aligned:
            return np.asarray(matrices[1] @ (matrices[0] @ image.T).T)
        return np.asarray(matrices[0] @ image.ravel()).reshape(shape)


def _taps(at: Floats, side: int, on_sites: bool) -> tuple[Ints, Floats]:
    if on_sites:
        return np.rint(at).astype(np.int32)[:, None] % side, np.ones((len(at), 1), np.float32)
    sites = np.floor(at).astype(np.int32)[:, None] + np.arange(1 - TAPS // 2, 1 + TAPS // 2, dtype=np.int32)
    return np.asarray(sites % side, np.int32), _SPLINE(at[:, None] - sites).astype(np.float32)


def _matrix(sites: Ints, weights: Floats, columns: int) -> csr_array:
    starts = np.arange(len(sites) + 1, dtype=np.int32) * sites[0].size
    return csr_array((weights.ravel(), sites.ravel(), starts), (len(sites), columns))
