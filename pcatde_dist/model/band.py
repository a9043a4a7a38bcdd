"""One band in memory. Plain NumPy, so that workers need no astropy."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval2d

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model.beam import Beam
from pcatde_dist.model.filters import Transfer, filtered
from pcatde_dist.model.optics import Optics


@dataclass(frozen=True, eq=False)
class PixelMapping:
    """Takes one grid's pixel coordinates to another's, as a polynomial fitted to their WCS."""

    coefficients: Floats  # [axis, i, j] multiplies x^i y^j; axis 0 gives x

    @classmethod
    def scaling(cls, factor: float = 1.0) -> "PixelMapping":
        """Onto a grid with the same corner and `factor` times as many pixels a side."""
        shift = (factor - 1) / 2
        return cls(np.array([[[shift, 0], [factor, 0]], [[shift, factor], [0, 0]]], float))

    def __call__(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        x, y = np.broadcast_arrays(x, y)
        to_x, to_y = (np.asarray(polyval2d(x, y, axis)) for axis in self.coefficients)
        return to_x, to_y

    def then_shifted(self, offset: Floats) -> "PixelMapping":
        coefficients = self.coefficients.copy()
        coefficients[:, 0, 0] += offset
        return PixelMapping(coefficients)

    def after_shift(self, offset: Floats) -> "PixelMapping":
        """Takes a point to where this takes that point plus `offset`."""
        along_x, along_y = (  # [k, i]: the share of x^k in (x + shift)^i
            np.array([[math.comb(i, k) * shift ** max(i - k, 0) for i in range(n)] for k in range(n)])
            for shift, n in zip(offset, self.coefficients.shape[1:], strict=True)
        )
        return PixelMapping(along_x @ self.coefficients @ along_y.T)

    def jacobian(self, x: float, y: float) -> Floats:
        """[i, j] is the derivative of output i by input j."""
        mapped = np.array(self(x + np.array([0.5, 0, -0.5, 0]), y + np.array([0, 0.5, 0, -0.5])))
        return np.asarray(mapped[:, :2] - mapped[:, 2:])


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    image: Floats  # (y, x), in `level_unit`; NaN exactly where a pixel is not usable
    error: Floats  # the same shape, unit and NaNs
    beam: Beam
    from_reference: PixelMapping = field(default_factory=PixelMapping.scaling)
    to_reference: PixelMapping = field(default_factory=PixelMapping.scaling)
    wcs: str | None = None  # a FITS header
    pixel_size: float | None = None  # arcsec
    solid_angle: float | None = None  # arcsec2 a beam, which converts levels to MJy/sr
    flux_unit: str = "mJy"  # "adu" or "ct / s" for maps in counts
    transfer: Transfer | None = None  # the map-maker's filter
    jackknife: Floats | None = None  # a map of the noise alone
    optics: Optics | None = None  # None where the beam and the offset are taken as stated
    flaws: Ints | None = None  # (y, x): the `Flaw` for which each pixel was left out, or 0

    @property
    def point_response(self) -> Beam:
        """The map of a point source: the beam, through the filter."""
        return filtered(self.beam, self.transfer)

    def shifted(self, offset: Floats) -> "Band":
        """With the sky that much further along its own x and y."""
        return replace(
            self,
            from_reference=self.from_reference.then_shifted(offset),
            to_reference=self.to_reference.after_shift(-offset),
        )

    def transmission(self, kx: Floats, ky: Floats) -> Floats:
        """The filter's factor on a wave, with k in cycles a pixel."""
        return self.transfer(kx, ky) if self.transfer else np.ones(np.broadcast(kx, ky).shape)

    @property
    def level_unit(self) -> str:
        return "mJy/beam" if self.flux_unit == "mJy" else self.flux_unit

    @property
    def per_flux_unit(self) -> str:
        return "s ct-1" if self.flux_unit == "ct / s" else f"{self.flux_unit}-1"

    @property
    def usable(self) -> Bools:
        return np.isfinite(self.image)

    @property
    def weight(self) -> Floats:
        """Inverse variance; zero where a pixel is not usable."""
        return np.where(self.usable, self.error**-2.0, 0.0)

    @property
    def flux_noise(self) -> float:
        """The flux error of a lone source, at the median pixel error."""
        reach = np.ceil(self.beam.reach(1e-2))
        offsets = np.arange(-reach, reach + 1)
        return float(np.nanmedian(self.error) / np.linalg.norm(self.beam(offsets, offsets[:, None])))

    @cached_property
    def reference_pixel(self) -> float:
        """The side of its pixels, in those of the reference band."""
        rows, columns = self.image.shape
        return float(np.sqrt(abs(np.linalg.det(self.to_reference.jacobian(columns / 2, rows / 2)))))

    @property
    def reference_fwhm(self) -> float:
        """The beam's width in pixels of the reference band."""
        return self.beam.fwhm * self.reference_pixel

    @property
    def reference_minor_fwhm(self) -> float:
        return self.beam.minor_fwhm * self.reference_pixel
