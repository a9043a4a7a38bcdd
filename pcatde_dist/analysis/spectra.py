"""Power spectra and residual moments of component maps (sections 4.2 and 4.4)."""

from typing import NamedTuple

import numpy as np
from astropy.table import Table
from astropy.units import Unit

from pcatde_dist.analysis.tables import column
from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band


class Moments(NamedTuple):
    mean: float
    rms: float  # about the mean, since components trade a uniform level freely
    skewness: float


def power_spectrum(band: Band, image: Floats, bins: int = 14) -> Table:
    """The azimuthal mean power of a map on the band's usable pixels, through a Hann window.

    White noise of variance v gives v times the pixel's area. The beam is not divided out.
    """
    size, length = (1.0, "pix") if band.pixel_size is None else (band.pixel_size / 60, "arcmin")
    rows, columns = image.shape
    hann_y, hann_x = (np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2 for side in image.shape)
    window = np.outer(hann_y, hann_x) * band.usable
    values = np.where(band.usable, image, 0.0)
    transform = np.fft.fft2(window * (values - np.average(values, weights=window)))
    power = np.abs(transform) ** 2 * size**2 / np.sum(window**2)
    k = np.hypot(np.fft.fftfreq(columns, size), np.fft.fftfreq(rows, size)[:, None])
    edges = np.geomspace(0.99 / max(rows, columns, 2), 0.5, bins + 1) / size
    modes, k_sum, power_sum = (np.histogram(k, edges, weights=w)[0] for w in (None, k, power))
    filled = modes > 0
    unit = str((Unit(band.level_unit) * Unit(length)) ** 2)
    return Table(
        [
            column("k", k_sum[filled] / modes[filled], f"1 / {length}", "Mean frequency, in cycles"),
            column("power", power_sum[filled] / modes[filled], unit, "Mean power"),
            column("modes", modes[filled], "", "Fourier modes in the bin"),
        ]
    )


def residual_moments(band: Band, truth: Floats, recovered: Floats) -> Moments:
    """Of truth minus recovered, over the band's usable pixels."""
    residual = (truth - recovered)[band.usable]
    mean, rms = float(residual.mean()), float(residual.std())
    return Moments(mean, rms, float(np.mean((residual - mean) ** 3)) / rms**3 if rms else 0.0)
