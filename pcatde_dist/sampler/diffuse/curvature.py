"""What the data add to the linear terms' precision, applied with no pass over the pixels.

Between two modes it is a Fourier component of the weights. So the weights, smoothed to twice the order, stand
in for the pixels on the torus's grid.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.fft import irfft2

from pcatde_dist.arrays import Complexes, Floats, Ints
from pcatde_dist.model.fourier import to_amplitudes, to_coefficients, to_each_wave
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.render import torus
from pcatde_dist.render.gridding import exact_spectrum
from pcatde_dist.sampler.threads import SERIAL, Threads

ROWS_AT_ONCE = 32


class Sums(NamedTuple):
    """Over one band's pixels, with their weights."""

    seen: Ints  # the backgrounds and templates that the band sees
    products: Floats  # of their maps
    spectra: Complexes  # of their maps, up to twice the order. The first is that of the weights alone
    transfer: Complexes


def band_sums(terms: LinearTerms, b: int) -> Sums:
    seen, maps = terms.maps(b)
    weighted = maps * terms.problem.bands[b].weight
    products = np.tensordot(weighted, maps, ((1, 2), (1, 2)))
    if not terms.order:
        return Sums(seen, products, np.zeros((len(seen), 1, 1), complex), np.zeros((0, 0, 2), complex))
    spectra = np.array([exact_spectrum(terms.views[b], image, 2 * terms.order) for image in weighted])
    return Sums(seen, products, spectra, terms.views[b].transfer)


class BandCurvature:
    def __init__(self, sums: Sums, order: int, dtype: DTypeLike) -> None:
        self.seen, self.products, self._order = sums.seen, sums.products.astype(dtype), order
        transfer = sums.transfer[:order, :order]
        self.transfer = transfer.astype(np.result_type(dtype, np.complex64))
        cross = transfer.conj() * torus.amplitudes_in(sums.spectra, order)
        self._cross = cross.astype(self.transfer.dtype).reshape(len(cross), -1).view(dtype)
        side, rows = torus.grid_side(order), torus.rows_up_to(2 * order)
        spectrum = np.zeros((side, 2 * order + 1), complex)
        spectrum[rows] = sums.spectra[0, rows, : 2 * order + 1]
        self.weight = irfft2(spectrum, (side, side)).astype(dtype)

    def times(self, levels: Floats, amplitudes: Complexes) -> tuple[Floats, Complexes]:
        """`levels` are those of the terms that it sees. Both may have leading axes."""
        field = torus.synthesize(self.transfer * amplitudes, len(self.weight))
        field *= self.weight
        on_modes = torus.analyze(field, self._order)
        on_modes *= self.transfer.conj()
        on_modes += (levels @ self._cross).view(on_modes.dtype).reshape(on_modes.shape)
        parts = amplitudes.reshape(*levels.shape[:-1], -1).view(levels.dtype)
        return levels @ self.products + parts @ self._cross.T, on_modes


class Curvature:
    """Of the terms at `places`: the backgrounds, the templates and the modes up to `order`.

    `colors` are the bands' factors on the modes, and `scales` those on their weights.
    """

    def __init__(
        self, terms: LinearTerms, sums: list[Sums], order: int, dtype: DTypeLike, threads: Threads = SERIAL
    ) -> None:
        self.order, self.places, self.few = order, terms.up_to(order), terms.fourier.start
        self._bands, self._threads = [BandCurvature(each, order, dtype) for each in sums], threads
        # On the grid a series' squares sum to side^2 / 4 of its coefficients', which bounds the precision.
        self._ceilings = np.array(
            [
                band.weight.max() * band.weight.size / 4 * np.abs(band.transfer).max(-1, initial=0) ** 2
                for band in self._bands
            ]
        )

    def times(self, vectors: Floats, colors: Floats, scales: Floats) -> Floats:
        leading = vectors.shape[:-1]
        amplitudes = to_amplitudes(vectors[..., self.few :].reshape(*leading, 2 * self.order, -1))
        used, result = np.flatnonzero(scales).tolist(), np.zeros_like(vectors)

        def of_band(b: int) -> tuple[Floats, Complexes]:
            band, color, scale = self._bands[b], float(colors[b]), float(scales[b])
            on_levels, on_modes = band.times(scale * vectors[..., band.seen], scale * color * amplitudes)
            return on_levels, color * on_modes

        on_levels, on_modes = zip(*self._threads.map(of_band, used), strict=True)
        for b, part in zip(used, on_levels, strict=True):
            result[..., self._bands[b].seen] += part
        result[..., self.few :] = to_coefficients(sum(on_modes[1:], on_modes[0])).reshape(*leading, -1)
        return result

    def matrices(self) -> Floats:
        """Each band's part, at a colour of 1."""
        size, bands = len(self.places), len(self._bands)
        matrices = np.zeros((bands, size, size))
        for band, matrix, only in zip(self._bands, matrices, np.eye(bands), strict=True):
            for start in range(0, size if self.order else 0, ROWS_AT_ONCE):
                units = np.eye(min(ROWS_AT_ONCE, size - start), size, start)
                matrix[start : start + ROWS_AT_ONCE] = self.times(units, only, only)
            matrix[np.ix_(band.seen, band.seen)] = band.products
        return matrices

    def ceiling(self, colors: Floats, scales: Floats) -> Floats:
        """A diagonal that bounds the modes' block, and twice over that of the other terms."""
        products = np.zeros((self.few, self.few))
        for band, scale in zip(self._bands, scales, strict=True):
            products[np.ix_(band.seen, band.seen)] += scale * band.products
        norms = np.sqrt(products.diagonal()) + np.finfo(float).tiny
        on_modes = to_each_wave(np.tensordot(scales * colors**2, self._ceilings, 1))
        return np.append(2 * norms * (np.abs(products) / norms).sum(1), on_modes)
