"""The diffuse field's Fourier series on the reference frame.

Coefficients form a square matrix [wave_y, wave_x]. Along each axis, waves 2n - 2 and 2n - 1 are the
sine and cosine of n half periods across the frame.

The same series is the real part of a sum of amplitudes times exp(i (angle_x +- angle_y)) / sqrt(2). These
are laid out as [n_y, n_x, sign], and have the same norm as the coefficients.
"""

import numpy as np
from numpy.typing import DTypeLike

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.model.band import Band

ALIGNED_WITHIN = 1e-4  # reference pixels

# From a mode's sin sin, sin cos, cos sin and cos cos to the real and imaginary parts of its two amplitudes.
_SIGNS = np.array([[-1, 0, 1, 0], [0, -1, 0, 1], [0, -1, 0, -1], [1, 0, 1, 0]], np.float32)
ROOT_HALF = 0.5**0.5


def to_amplitudes(coefficients: Floats) -> Complexes:
    *leading, order = *coefficients.shape[:-2], coefficients.shape[-1] // 2
    by_mode = coefficients.reshape(-1, order, 2, order, 2).swapaxes(2, 3).reshape(-1, 4)
    parts = by_mode @ (ROOT_HALF * _SIGNS.astype(by_mode.dtype))
    return parts.view(np.result_type(parts, np.complex64)).reshape(*leading, order, order, 2)


def to_coefficients(amplitudes: Complexes) -> Floats:
    *leading, order, _, _ = amplitudes.shape
    parts = np.ascontiguousarray(amplitudes).view(amplitudes.real.dtype).reshape(-1, 4)
    by_mode = (parts @ (ROOT_HALF * _SIGNS.T.astype(parts.dtype))).reshape(-1, order, order, 2, 2)
    return np.asarray(by_mode.swapaxes(2, 3).reshape(*leading, 2 * order, 2 * order))


def to_each_wave(by_mode: Floats) -> Floats:
    """Gives a mode's number to its four coefficients."""
    return by_mode.repeat(2, 0).repeat(2, 1)


def waves(position: Floats, side: int, order: int) -> Floats:
    """(..., wave): the sines and cosines at pixel coordinates along an axis of `side` pixels."""
    angle = np.pi / side * (position[..., None] + 0.5) * np.arange(1, order + 1)
    return np.stack([np.sin(angle), np.cos(angle)], -1).reshape(*position.shape, 2 * order)


def frequencies(frame: tuple[int, ...], order: int) -> tuple[Floats, Floats]:
    """k_x and k_y of the modes [n_y, n_x], in cycles a reference pixel."""
    n = np.arange(1.0, order + 1)
    k_x, k_y = np.meshgrid(n / (2 * frame[1]), n / (2 * frame[0]))
    return k_x, k_y


class View:
    """How one band sees the series: where its pixels lie on the frame, and what its beam does to a mode."""

    def __init__(self, band: Band, frame: tuple[int, ...], order: int) -> None:
        self.order, self.shape, self.frame = order, band.image.shape, frame
        rows, columns = np.indices(self.shape, float)
        x, y = band.to_reference(columns, rows)
        # On a grid that runs along the reference's axes, one row and one column of places serve every pixel.
        self.aligned = max(np.ptp(x, axis=0).max(), np.ptp(y, axis=1).max()) < ALIGNED_WITHIN
        self.x: Floats = x[0].copy() if self.aligned else x.ravel()
        self.y: Floats = y[:, 0].copy() if self.aligned else y.ravel()

        # A lopsided beam shifts a wave as well as damping it, so its factor on an amplitude is complex.
        stretch = band.to_reference.jacobian(self.shape[1] / 2, self.shape[0] / 2)
        k_x, k_y = frequencies(frame, order)
        k = np.tensordot(stretch.T, [np.stack([k_x, k_x], -1), np.stack([k_y, -k_y], -1)], 1)
        self.transfer: Complexes = np.array([band.beam.transfer(*row) for row in k.swapaxes(0, 1)])
        self.transfer *= band.transmission(*k)


class FourierBasis:
    """The series on a band's pixels, through its beam and before its colour factor, summed directly."""

    def __init__(self, view: View, dtype: DTypeLike = float) -> None:
        self.view, self._dtype = view, dtype
        self._along_x, self._along_y = (
            waves(view.x, view.frame[1], view.order).astype(dtype),
            waves(view.y, view.frame[0], view.order).astype(dtype),
        )
        factor = view.transfer[..., 0].real
        even = np.abs(view.transfer - factor[..., None]).max() < 1e-9
        self._damping = to_each_wave(factor) if even else None

    def render(self, coefficients: Floats) -> Floats:
        summed_y = self._along_y @ self._smooth(coefficients).astype(self._dtype)
        if self.view.aligned:
            return np.asarray(summed_y @ self._along_x.T)
        return np.asarray(np.einsum("pw,pw->p", summed_y, self._along_x)).reshape(self.view.shape)

    def project(self, image: Floats) -> Floats:
        """The transpose of `render`."""
        summed_x = image @ self._along_x if self.view.aligned else image.reshape(-1, 1) * self._along_x
        return self._smooth(self._along_y.T @ summed_x, transpose=True)

    def _smooth(self, coefficients: Floats, transpose: bool = False) -> Floats:
        if self._damping is not None:
            return self._damping * coefficients
        transfer = self.view.transfer.conj() if transpose else self.view.transfer
        return to_coefficients(transfer * to_amplitudes(coefficients))
