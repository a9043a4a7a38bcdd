"""The periodic lattice on which the Gaussian fields live. It runs along the reference band's axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.band import Band, PixelMapping

SITES_A_FWHM = 2.9  # at the least, so that a sum over sites is the integral to a thousandth
GAP_FWHMS, GAP_SHARE = 3, 0.2  # between a map's opposite edges, which the period joins


@dataclass(frozen=True, eq=False)
class Lattice:
    shape: tuple[int, int]
    spacing: float  # in reference pixels
    origin: tuple[int, int]  # the column and the row of the reference map's first pixel
    fineness: float = 1.0  # of its sites and of the cloud's spectrum, over the default

    @classmethod
    def covering(cls, bands: Sequence[Band], border: int, fineness: float = 1.0) -> "Lattice":
        """Every usable pixel, and the domain, which reaches `border` pixels past the reference frame."""
        from scipy.fft import next_fast_len

        sites = SITES_A_FWHM * fineness
        finest = min(min(band.reference_minor_fwhm / sites, band.reference_pixel) for band in bands)
        spacing = 1.0 if finest > 0.97 else finest
        reach = border + 1.5 * bands[0].beam.fwhm
        low, high = np.full(2, -reach), np.add(bands[0].image.shape[::-1], reach)
        for band in bands:
            at = np.array(band.to_reference(*np.array(np.nonzero(band.usable)[::-1], float)))
            gap = np.maximum(GAP_FWHMS * band.reference_fwhm, GAP_SHARE * np.ptp(at, axis=1))
            low, high = np.minimum(low, at.min(1) - gap / 2), np.maximum(high, at.max(1) + gap / 2)
        left, top = (math.ceil(-edge / spacing) for edge in low)
        columns, rows = (2 * next_fast_len(math.ceil(side / spacing / 2), real=True) for side in high - low)
        return cls((int(rows), int(columns)), float(spacing), (left, top), fineness)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def from_reference(self) -> PixelMapping:
        (x, y), scale = self.origin, 1 / self.spacing
        return PixelMapping(np.array([[[x, 0], [scale, 0]], [[y, scale], [0, 0]]], float))

    @property
    def to_reference(self) -> PixelMapping:
        (x, y), scale = self.origin, self.spacing
        return PixelMapping(np.array([[[-x * scale, 0], [scale, 0]], [[-y * scale, scale], [0, 0]]], float))

    def at_nearest_sites(self, image: Floats, x: Floats, y: Floats) -> Floats:
        """Its values at those reference pixels."""
        sites = np.rint([y / self.spacing + self.origin[1], x / self.spacing + self.origin[0]]).astype(int)
        return np.asarray(image.ravel()[np.ravel_multi_index(tuple(sites), self.shape, "clip")])

    def frequencies(self) -> Floats:
        """k_x and k_y in cycles a site, in the layout of a real FFT."""
        return np.array(np.meshgrid(np.fft.rfftfreq(self.shape[1]), np.fft.fftfreq(self.shape[0])))

    def polar_cells(self, rings_an_octave: int, sectors: int) -> Ints:
        """Each mode's cell in a polar grid of frequency, flattened. A mode shares it with its opposite."""
        kx, ky = self.frequencies().reshape(2, -1)
        ring = np.rint(rings_an_octave * np.log2(np.hypot(kx, ky) * max(self.shape) + 0.1))
        sector = np.floor(sectors * np.arctan2(ky, kx) / np.pi + ring / 2) % sectors
        return np.unique(ring * sectors + sector, return_inverse=True)[1]

    def offsets(self) -> Floats:
        """x and y of each site from the first, by the shorter way round."""
        return np.array(np.meshgrid(*(np.fft.fftfreq(side, 1 / side) for side in self.shape[::-1])))

    def as_real(self, factors: NDArray[Any]) -> NDArray[Any]:
        """What factors on the modes do to a real map."""
        return self.paired(factors.copy())

    def paired(self, spectra: NDArray[Any]) -> NDArray[Any]:
        """The outer columns hold each mode twice. This gives both their mean, in place."""
        outer = spectra[..., :: self.shape[1] // 2]
        outer[:] = (outer + outer[..., -np.arange(self.shape[0]), :].conj()) / 2
        return spectra

    def multiplicity(self) -> Floats:
        """How many modes each column of a real FFT stands for."""
        return np.concatenate([[1.0], np.full(self.shape[1] // 2 - 1, 2.0), [1.0]])
