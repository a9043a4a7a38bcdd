"""The series on an even grid over its period, which is twice the reference frame along each axis."""

import numpy as np
from scipy import fft

from pcatde_dist.arrays import Complexes, Floats, Ints
from pcatde_dist.model.fourier import ROOT_HALF


def grid_side(order: int) -> int:
    """Fine enough to sum the product of two series exactly, and to interpolate one."""
    return int(4 * fft.next_fast_len(order + 1, real=True))


def synthesize(amplitudes: Complexes, side: int) -> Floats:
    order = amplitudes.shape[-2]
    spectrum = np.zeros((*amplitudes.shape[:-3], side, order + 1), amplitudes.dtype)
    np.multiply(amplitudes[..., 0], ROOT_HALF / 2, out=spectrum[..., 1 : order + 1, 1:])
    np.multiply(amplitudes[..., 1], ROOT_HALF / 2, out=spectrum[..., : -order - 1 : -1, 1:])
    columns = fft.ifft(spectrum, axis=-2, norm="forward", overwrite_x=True)
    return np.asarray(fft.irfft(columns, side, norm="forward"))


def analyze(grid: Floats, order: int) -> Complexes:
    """The transpose of `synthesize`."""
    return amplitudes_in(transform(grid, order), order)


def transform(grid: Floats, order: int) -> Complexes:
    """The grid's real FFT, as far as that order along x."""
    return np.asarray(fft.fft(fft.rfft(grid)[..., : order + 1], axis=-2))


def amplitudes_in(spectrum: Complexes, order: int) -> Complexes:
    columns = spectrum[..., 1 : order + 1]
    return ROOT_HALF * np.stack([columns[..., 1 : order + 1, :], columns[..., : -order - 1 : -1, :]], -1)


def rows_up_to(order: int) -> Ints:
    """Indexes a spectrum of any size, and keeps the FFT's layout."""
    return np.append(np.arange(order + 1), np.arange(-order, 0))
