"""Beams, in the pixels of their own band. Offsets run from the source to the pixel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


@dataclass(frozen=True, eq=False)
class GaussianBeam:
    covariance: Floats  # (2, 2), in the order x, y
    peak: float = 1.0  # 1 / integral for maps in counts

    @classmethod
    def circular(cls, fwhm: float) -> "GaussianBeam":
        return cls(np.eye(2) * (fwhm / FWHM_PER_SIGMA) ** 2)

    def __call__(self, dx: Floats, dy: Floats) -> Floats:
        (xx, xy), (_, yy) = np.linalg.inv(self.covariance)
        return np.asarray(self.peak * np.exp(-0.5 * (xx * dx**2 + 2 * xy * dx * dy + yy * dy**2)))

    def times(self, gain: float) -> "GaussianBeam":
        return GaussianBeam(self.covariance, float(gain * self.peak))

    @property
    def fwhm(self) -> float:
        """Along the major axis."""
        return FWHM_PER_SIGMA * float(np.sqrt(np.linalg.eigvalsh(self.covariance)[-1]))

    @property
    def minor_fwhm(self) -> float:
        return FWHM_PER_SIGMA * float(np.sqrt(np.linalg.eigvalsh(self.covariance)[0]))

    @property
    def core(self) -> Floats:
        """The covariance of the Gaussian that has its contour at half the peak."""
        return self.covariance

    @property
    def integral(self) -> float:
        return self.peak * 2 * np.pi * float(np.sqrt(np.linalg.det(self.covariance)))

    def reach(self, level: float) -> float:
        """Half the side of the square outside which the beam stays under `level` times its peak."""
        return float(np.sqrt(-2 * np.log(level) * self.covariance.diagonal().max()))

    def transfer(self, kx: Floats, ky: Floats) -> NDArray[np.complex128]:
        """The factor on the wave exp(2 pi i k.x), with k in cycles a pixel; 1 at k = 0."""
        (xx, xy), (_, yy) = self.covariance
        return np.asarray(np.exp(-2 * np.pi**2 * (xx * kx**2 + 2 * xy * kx * ky + yy * ky**2)), complex)


@dataclass(frozen=True, eq=False)
class ImageBeam:
    """A measured beam: the cubic spline through `samples`, and zero beyond them."""

    samples: Floats  # (y, x), odd sides, the source at the middle; peak 1, or integral 1 for maps in counts
    spacing: float  # band pixels between samples

    def __call__(self, dx: Floats, dy: Floats) -> Floats:
        from scipy.ndimage import map_coordinates

        rows, columns = self.samples.shape
        at = np.broadcast_arrays(dy / self.spacing + rows // 2, dx / self.spacing + columns // 2)
        return np.asarray(map_coordinates(self.samples, np.reshape(at, (2, -1)))).reshape(at[0].shape)

    def times(self, gain: float) -> "ImageBeam":
        return ImageBeam(gain * self.samples, self.spacing)

    @property
    def peak(self) -> float:
        return float(self.samples.max())

    @cached_property
    def fwhm(self) -> float:
        """Of the circle with the area above half the peak."""
        radius = self.reach(0.5)
        offsets, step = np.linspace(-radius, radius, 101, retstep=True)
        above = np.count_nonzero(self(offsets, offsets[:, None]) >= self.peak / 2)
        return float(2 * step * np.sqrt(above / np.pi))

    @property
    def minor_fwhm(self) -> float:
        return GaussianBeam(self.core).minor_fwhm

    @cached_property
    def core(self) -> Floats:
        """The covariance of the Gaussian that has its contour at half the peak."""
        offsets = np.linspace(-1, 1, 101) * self.reach(0.5)
        rows, columns = np.nonzero(self(offsets, offsets[:, None]) >= self.peak / 2)
        return np.asarray(np.cov(offsets[columns], offsets[rows]) * 2 / np.log(2))

    @property
    def integral(self) -> float:
        return float(self.samples.sum()) * self.spacing**2

    def reach(self, level: float) -> float:
        """Half the side of the square outside which the beam stays under `level` times its peak."""
        dy, dx = self._offsets()
        above = np.abs(self.samples) >= level * self.peak
        return float(np.maximum.outer(np.abs(dy), np.abs(dx))[above].max()) + self.spacing

    def transfer(self, kx: Floats, ky: Floats) -> NDArray[np.complex128]:
        """The factor on the wave exp(2 pi i k.x), with k in cycles a pixel; 1 at k = 0."""
        dy, dx = self._offsets()
        kx, ky = np.broadcast_arrays(kx, ky)
        along_y = np.exp(-2j * np.pi * ky[..., None] * dy) @ self.samples
        return np.asarray((along_y * np.exp(-2j * np.pi * kx[..., None] * dx)).sum(-1) / self.samples.sum())

    def _offsets(self) -> list[Floats]:
        return [(np.arange(side) - side // 2) * self.spacing for side in self.samples.shape]


Beam = GaussianBeam | ImageBeam
