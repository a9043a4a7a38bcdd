"""A cluster's measured spectrum, and its likelihood on a grid of temperatures.

The amplitudes' draws are taken for a Gaussian. Given the temperature and the bands' calibration, the spectrum
is linear in y, which is integrated out. Its prior is flat in the signal to noise. One that is flat in y would
favour the temperatures at which the signal is weak, by a little in each cluster and by much in a sample.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from astropy import units as u
from scipy.linalg import block_diag

from pcatde_dist.analysis.amplitudes import brightness_scale
from pcatde_dist.analysis.draws import require_draws
from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.config.sz import HOTTEST, SzSettings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.sz import sz_bands
from pcatde_dist.maps.bandpasses import Bandpass
from pcatde_dist.maps.calibration import in_mjy_sr
from pcatde_dist.store.reader import Store

STEP = 0.1  # keV
TEMPERATURES = np.arange(STEP / 2, HOTTEST, STEP)
CALIBRATIONS = 256  # evenly spread draws from their prior
FEWEST_DRAWS = 20


class Likelihood(NamedTuple):
    """Each is by calibration and by temperature."""

    chi2: Floats
    y: Floats  # its mean there
    y_sd: Floats


class Spectrum(NamedTuple):
    """In MJy/sr. The fitted bands come first, and then any outside measurements."""

    bands: tuple[str, ...]
    bandpasses: tuple[Bandpass, ...]
    mean: Floats
    covariance: Floats
    settings: SzSettings

    @classmethod
    def of(cls, store: Store, settings: SzSettings | None = None) -> "Spectrum":
        require_draws(store)
        problem, settings = store.problem, settings or store.settings.sz
        bands = sz_bands(settings, store.settings.templates, problem)
        if store.chains * store.draws < FEWEST_DRAWS:
            raise InputError(f"{store.location} has too few draws for a covariance; resume it")
        scales = [brightness_scale(problem, problem.templates[band.template])[0] for band in bands]
        stored = store.array("posterior/template_amplitude")[:]
        draws = stored[..., [band.template for band in bands]].reshape(-1, len(bands)) * scales
        outside = settings.measurements
        return cls(
            tuple(band.name for band in bands),
            (*(b.bandpass for b in bands), *(Bandpass.at(m.frequency.to_value(u.GHz)) for m in outside)),
            np.append(draws.mean(0), [in_mjy_sr(each.mean, each.frequency) for each in outside]),
            block_diag(np.cov(draws.T), *(in_mjy_sr(each.sd, each.frequency) ** 2 for each in outside)),
            settings,
        )

    def of_maps_alone(self) -> "Spectrum":
        own = slice(len(self.bands))
        return self._replace(
            bandpasses=self.bandpasses[own], mean=self.mean[own], covariance=self.covariance[own, own]
        )

    def likelihood(self, shared_bands: tuple[str, ...] = ()) -> Likelihood:
        """Clusters that are given the same `shared_bands` get the same calibrations."""
        places = [1 + (shared_bands or self.bands).index(name) for name in self.bands]
        normals, gains = (
            _normals(1 + max(len(shared_bands), MAX_BANDS)),
            np.ones((CALIBRATIONS, len(self.mean))),
        )
        gains[:, : len(places)] += self.settings.common_calibration_error * normals[:, :1]
        gains[:, : len(places)] += self.settings.band_calibration_error * normals[:, places]
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        shapes = np.transpose([each.sz(TEMPERATURES) for each in self.bandpasses])
        models, seen = gains[:, None] * shapes @ whitening.T, whitening @ self.mean
        precision, overlap = np.square(models).sum(-1), models @ seen
        return Likelihood(seen @ seen - overlap**2 / precision, overlap / precision, precision**-0.5)


@cache
def _normals(count: int) -> Floats:
    from scipy.stats import norm, qmc

    return np.asarray(norm.ppf(qmc.Sobol(count, rng=0).random(CALIBRATIONS)))
