"""Between the lattice and a band's pixels."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.model.fields.views import ON_SITES, SPLINE_ORDER, LatticeView

TAPS = SPLINE_ORDER + 1
_SPLINE = BSpline.basis_element(np.arange(TAPS + 1) - TAPS / 2)


class Interpolation:
    """`LatticeView.on_pixels` in single precision, for a map that has been through the view's prefilter."""

    def __init__(self, view: LatticeView) -> None:
        self._shape, self._sites = view.x.shape, view.lattice.shape
        rows, columns = self._sites
        self._along_axes: tuple[Ints, Floats, Ints, Floats] | None = None
        if max(np.ptp(view.x, axis=0).max(), np.ptp(view.y, axis=1).max()) < ON_SITES:
            self._along_axes = (
                *_taps(view.x[0], columns, view.on_sites),
                *_taps(view.y[:, 0], rows, view.on_sites),
            )
            return
        (column, by_x), (row, by_y) = (
            _taps(at.ravel(), side, view.on_sites) for at, side in ((view.x, columns), (view.y, rows))
        )
        sites, weights = row[:, :, None] * columns + column[:, None], by_y[:, :, None] * by_x[:, None]
        starts = np.arange(len(sites) + 1, dtype=np.int32) * sites[0].size
        self._matrix = csr_array((weights.ravel(), sites.ravel(), starts), (len(sites), rows * columns))

    def to_pixels(self, image: Floats) -> Floats:
        if self._along_axes:
            return _to_pixels(np.ascontiguousarray(image, np.float32), *self._along_axes)
        return np.asarray(self._matrix @ image.ravel()).reshape(self._shape)

    def to_sites(self, image: Floats, out: Floats) -> None:
        """The transpose, which it adds to `out`."""
        if self._along_axes:
            _to_sites(np.ascontiguousarray(image, np.float32), *self._along_axes, out)
        else:
            out += (image.ravel() @ self._matrix).reshape(self._sites)


def _taps(at: Floats, side: int, on_sites: bool) -> tuple[Ints, Floats]:
    if on_sites:
        return np.rint(at).astype(np.int32)[:, None] % side, np.ones((len(at), 1), np.float32)
    sites = np.floor(at).astype(np.int32)[:, None] + np.arange(1 - TAPS // 2, 1 + TAPS // 2, dtype=np.int32)
    return np.asarray(sites % side, np.int32), _SPLINE(at[:, None] - sites).astype(np.float32)


@kernel
def _to_pixels(image: Floats, columns: Ints, by_x: Floats, rows: Ints, by_y: Floats) -> Floats:
    pixels, line = np.zeros((len(rows), len(columns)), np.float32), np.empty(image.shape[1], np.float32)
    for y in range(len(rows)):
        line[:] = 0
        for tap in range(rows.shape[1]):
            sites, weight = image[rows[y, tap]], by_y[y, tap]
            for n in range(len(line)):
                line[n] += weight * sites[n]
        for tap in range(columns.shape[1]):
            for x in range(len(columns)):
                pixels[y, x] += by_x[x, tap] * line[np.uint32(columns[x, tap])]
    return pixels


@kernel
def _to_sites(pixels: Floats, columns: Ints, by_x: Floats, rows: Ints, by_y: Floats, image: Floats) -> None:
    line = np.empty(image.shape[1], np.float32)
    for y in range(len(rows)):
        line[:] = 0
        for tap in range(columns.shape[1]):
            for x in range(len(columns)):
                line[np.uint32(columns[x, tap])] += by_x[x, tap] * pixels[y, x]
        for tap in range(rows.shape[1]):
            sites, weight = image[rows[y, tap]], by_y[y, tap]
            for n in range(len(line)):
                sites[n] += weight * line[n]
