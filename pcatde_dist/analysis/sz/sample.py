"""The mean temperature of a sample of clusters, or its ratio to their X-ray temperatures.

The clusters' own temperatures are log-normal about that, with a scatter that is inferred too. Both priors are
flat. One telescope saw them all, so they share its calibration, whose error does not average down.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from astropy import units as u
from scipy.special import softmax

from pcatde_dist.analysis.sz.cluster import DRAWS
from pcatde_dist.analysis.sz.spectrum import TEMPERATURES, Spectrum
from pcatde_dist.arrays import Floats

HOTTEST_MEAN, HIGHEST_RATIO, WIDEST_SCATTER = 40.0, 4.0, 0.6  # keV; over the X-ray one; of ln temperature
MEANS, SCATTERS = 160, 12  # cells of the grid


class Sample(NamedTuple):
    """Draws."""

    mean: Floats
    scatter: Floats


def pool_temperatures(spectra: Sequence[Spectrum], against_xray: bool = False) -> Sample:
    """The X-ray temperatures are never taken for the clusters' own."""
    bands = tuple(sorted({name for each in spectra for name in each.bands}))
    cell = np.array([(HIGHEST_RATIO if against_xray else HOTTEST_MEAN) / MEANS, WIDEST_SCATTER / SCATTERS])
    mean, scatter = cell[:, None] * (np.indices((MEANS, SCATTERS)).reshape(2, -1) + 0.5)
    log_posterior, shares = np.zeros(1), _log_normal(mean, scatter)
    for spectrum in spectra:
        if against_xray and (xray := spectrum.settings.temperature):
            shares = _log_normal(
                mean * xray.mean.to_value(u.keV), np.hypot(scatter, float(xray.sd / xray.mean))
            )
        chi2 = spectrum.likelihood(bands).chi2
        log_posterior = log_posterior + np.log(np.exp((chi2.min() - chi2) / 2) @ shares + 1e-300)
    rng = np.random.default_rng(0)
    chosen = rng.choice(len(mean), DRAWS, p=softmax(log_posterior).sum(0))
    return Sample(
        *(np.array([mean, scatter])[:, chosen] + cell[:, None] * rng.uniform(-0.5, 0.5, (2, DRAWS)))
    )


def _log_normal(mean: Floats, scatter: Floats) -> Floats:
    """(temperature, cell): the share of the clusters at each."""
    log_temperature = np.log(TEMPERATURES)[:, None]
    off = (log_temperature - np.log(mean)) / scatter + scatter / 2
    return np.asarray(softmax(-(off**2) / 2 - log_temperature, 0))
