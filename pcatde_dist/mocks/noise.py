"""A mock's noise: white, or partly smoothed or striped. Each pixel keeps the variance of its error."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.config.mock import CorrelationSettings
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam

STRIPE_FWHMS = 10  # over which a line of the scan stays alike


def draw_noise(settings: CorrelationSettings, band: Band, streams: Streams) -> Floats:
    shape = band.error.shape
    unit = np.sqrt(1 - (settings.smooth + settings.stripes)) * streams(band.name).normal(size=shape)
    if settings.smooth or settings.stripes:
        box = tuple(side + int(4 * STRIPE_FWHMS * band.beam.fwhm) for side in shape)
        kx, ky, angle = (
            np.fft.fftfreq(box[1]),
            np.fft.fftfreq(box[0])[:, None],
            settings.angle.to_value("rad"),
        )
        along = (kx * np.cos(angle) + ky * np.sin(angle)) * STRIPE_FWHMS * band.beam.fwhm
        powers = {
            "smooth": GaussianBeam(band.beam.core).transfer(kx, ky).real,
            "stripes": 1 / (1 + (2 * np.pi * along) ** 2),
        }
        for name, power in powers.items():
            modes = np.fft.fft2(streams(f"{band.name} {name}").normal(size=box))
            scaled = modes * np.sqrt(getattr(settings, name) * power / power.mean())
            unit += np.fft.ifft2(scaled).real[: shape[0], : shape[1]]
    return np.asarray(band.error * unit)
