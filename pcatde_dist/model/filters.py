"""A map-maker's filter, and what it or a smoothing does to a beam."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.beam import Beam, GaussianBeam, ImageBeam

SAMPLES_A_FWHM = 6
WIDEST_FWHMS = 40  # from the centre. Any bowl that reaches further is under a ten-thousandth of the peak
NEGLIGIBLE = 1e-5  # of the peak


@dataclass(frozen=True, eq=False)
class Transfer:
    """Linear between its frequencies, and level beyond them."""

    k: Floats  # rising, in cycles a pixel
    transmission: Floats

    def __call__(self, kx: Floats, ky: Floats) -> Floats:
        return np.interp(np.hypot(kx, ky), self.k, self.transmission)


@lru_cache(64)
def filtered(beam: Beam, transfer: Transfer | None, smoothing: GaussianBeam | None = None) -> Beam:
    return convolved(beam, transfer, smoothing)


def convolved(beam: Beam, transfer: Transfer | None, smoothing: GaussianBeam | None = None) -> Beam:
    """`smoothing` keeps the beam's integral."""
    if isinstance(beam, GaussianBeam) and smoothing:
        wider = GaussianBeam(beam.covariance + smoothing.covariance)
        return convolved(GaussianBeam(wider.covariance, beam.integral / wider.integral), transfer)
    if not (transfer or smoothing):
        return beam
    from scipy import fft

    reach = beam.reach(NEGLIGIBLE) + (smoothing.reach(NEGLIGIBLE) if smoothing else 0)
    spacing = beam.minor_fwhm / SAMPLES_A_FWHM
    half = int(max(reach, WIDEST_FWHMS * beam.fwhm if transfer else 0) / spacing) + 1
    side = fft.next_fast_len(3 * half, real=True)
    offsets = (np.arange(side) - half) * spacing
    kx, ky = fft.rfftfreq(side, spacing), fft.fftfreq(side, spacing)[:, None]
    spectrum = fft.rfft2(beam(offsets, offsets[:, None]))
    spectrum *= (transfer(kx, ky) if transfer else 1) * (smoothing.transfer(kx, ky) if smoothing else 1)
    whole = ImageBeam(fft.irfft2(spectrum, (side, side))[: 2 * half + 1, : 2 * half + 1], spacing)
    spare = max(half - int(whole.reach(NEGLIGIBLE) / spacing) - 2, 0)
    kept = slice(spare, 2 * half + 1 - spare)
    return ImageBeam(whole.samples[kept, kept].copy(), spacing)
