"""Between the torus's grid and a band's pixels, wherever they lie: a non-uniform FFT.

The window is the exponential of a semicircle (Barnett, Magland and af Klinteberg 2019). On a grid that is
twice as fine as the series needs, each of its taps gives about one digit.
"""

import numpy as np
from scipy.sparse import csr_array

from pcatde_dist.arrays import Complexes, Floats, Ints
from pcatde_dist.kernels.accelerate import inline, kernel
from pcatde_dist.kernels.lane_math import load, store
from pcatde_dist.kernels.lanes import WIDTH, Lanes, item, load_at, registers, spread, store_at, total
from pcatde_dist.model.fourier import FourierBasis, View, to_amplitudes, to_coefficients
from pcatde_dist.render import torus

TAPS, EXACT_TAPS = 8, 16  # for single and for double precision
SHARPNESS = 2.3  # a tap
PHASES = 1024
# Up to these orders, an aligned band is quicker by two matrix products, and double precision costs little.
DIRECT_ORDER, DOUBLE_ORDER = 256, 16
CHUNK = 2**16  # pixels

PLACE = np.dtype([("corner", "i4"), ("phase_x", "f4"), ("phase_y", "f4")])


def fast_basis(view: View) -> "FourierBasis | GriddedBasis":
    if view.aligned and view.order <= DIRECT_ORDER:
        return FourierBasis(view, float if view.order <= DOUBLE_ORDER else np.float32)
    return GriddedBasis(view)


class GriddedBasis:
    """`FourierBasis`, to single precision."""

    def __init__(self, view: View) -> None:
        self.view, self._side = view, max(torus.grid_side(view.order), 2 * WIDTH)
        (column, phase_x), (row, phase_y) = _first_taps(view, self._side, TAPS)
        if view.aligned:
            row, phase_y = row[:, None], phase_y[:, None]
        corners = row * (self._side + WIDTH) + column
        places = np.empty(corners.shape, PLACE)
        places["corner"], places["phase_x"], places["phase_y"] = corners, phase_x, phase_y
        self._places = places.ravel()
        self._table = np.zeros((PHASES + 2, WIDTH), np.float32)
        self._table[:, :TAPS] = _weights(np.arange(PHASES + 2) / PHASES, TAPS)
        response = _response(np.arange(1, view.order + 1) / self._side, TAPS)
        self._factor = (view.transfer / np.outer(response, response)[..., None]).astype(np.complex64)

    def render(self, coefficients: Floats) -> Floats:
        grid = torus.synthesize(self._factor * to_amplitudes(coefficients.astype(np.float32)), self._side)
        return _gather(np.pad(grid, (0, WIDTH), "wrap"), self._places, self._table).reshape(self.view.shape)

    def project(self, image: Floats) -> Floats:
        side = self._side
        grid = np.zeros((side + WIDTH, side + WIDTH), np.float32)
        _scatter(np.array(image, np.float32, order="C").ravel(), self._places, self._table, grid)
        grid[:WIDTH] += grid[side:]
        grid[:, :WIDTH] += grid[:, side:]
        return to_coefficients(self._factor.conj() * torus.analyze(grid[:side, :side], self.view.order))


def exact_spectrum(view: View, image: Floats, order: int) -> Complexes:
    """A map's sums with exp(-i angle) up to `order`, in a real FFT's layout and in double precision."""
    side = torus.grid_side(order)
    (column, phase_x), (row, phase_y) = _first_taps(view, side, EXACT_TAPS)
    if view.aligned:
        grid = _spreading(row, phase_y, side).T @ image @ _spreading(column, phase_x, side)
    else:
        grid, values = np.zeros((side, side)), image.reshape(-1, 1)
        for part in (slice(start, start + CHUNK) for start in range(0, len(values), CHUNK)):
            along_x = _spreading(column[part], phase_x[part], side).multiply(values[part])
            sums = (_spreading(row[part], phase_y[part], side).T @ along_x).tocoo()
            grid[sums.row, sums.col] += sums.data
    rows = torus.rows_up_to(order)
    response = _response(rows / side, EXACT_TAPS)
    return np.asarray(torus.transform(grid, order)[rows] / np.outer(response, response[: order + 1]))


def _first_taps(view: View, side: int, taps: int) -> list[tuple[Ints, Floats]]:
    """For x and then y: the first grid line in each pixel's window, and how far into the window it lies."""
    edges = (
        (position + 0.5) * side / (2 * length) - taps / 2
        for position, length in zip((view.x, view.y), view.frame[::-1], strict=True)
    )
    return [(np.ceil(edge).astype(int) % side, -edge % 1) for edge in edges]


def _window(z: Floats, taps: int) -> Floats:
    return np.asarray(np.exp(SHARPNESS * taps * (np.sqrt(np.maximum(1 - z * z, 0)) - 1)))


def _weights(phase: Floats, taps: int) -> Floats:
    return _window(2 * (phase[:, None] + np.arange(taps)) / taps - 1, taps)


def _response(frequency: Floats, taps: int) -> Floats:
    """The window's Fourier transform, in cycles a grid step."""
    z, weights = np.polynomial.legendre.leggauss(3 * taps)
    return np.asarray(np.cos(np.pi * taps * np.outer(frequency, z)) @ (weights * _window(z, taps)) * taps / 2)


def _spreading(first: Ints, phase: Floats, side: int) -> csr_array:
    """[place, grid line]"""
    lines, starts = (first[:, None] + np.arange(EXACT_TAPS)) % side, EXACT_TAPS * np.arange(len(first) + 1)
    return csr_array((_weights(phase, EXACT_TAPS).ravel(), lines.ravel(), starts), (len(first), side))


@inline
def _taps(table: Floats, phase: float) -> Lanes:
    row = int(phase * PHASES)
    return load(table, row) + (phase * PHASES - row) * (load(table, row + 1) - load(table, row))


@kernel
def _gather(grid: Floats, places: np.ndarray, table: Floats) -> Floats:
    image, along_y = np.empty(len(places), np.float32), registers(1)
    for p in range(len(places)):
        store(along_y, _taps(table, places[p].phase_y))
        value = spread(0.0)
        for j in range(TAPS):
            value += item(along_y, j) * load_at(grid, places[p].corner + j * grid.shape[1])
        image[p] = total(value * _taps(table, places[p].phase_x))
    return image


@kernel
def _scatter(image: Floats, places: np.ndarray, table: Floats, grid: Floats) -> None:
    along_y = registers(1)
    for p in range(len(places)):
        store(along_y, _taps(table, places[p].phase_y))
        along_x = image[p] * _taps(table, places[p].phase_x)
        for j in range(TAPS):
            at = places[p].corner + j * grid.shape[1]
            store_at(grid, at, load_at(grid, at) + item(along_y, j) * along_x)
