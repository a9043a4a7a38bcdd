"""Small diffuse fields with no sources, for the checks of their moves."""

from dataclasses import replace

import numpy as np

from pcatde_dist.model import hyperpriors
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.sampler.diffuse import schemes, spectrum, update
from verification.problems import blank_problem, with_fourier

LIMIT = 4.5  # standard errors
SPECTRUM_WIDTHS = np.array([hyperpriors.LOG_RMS_SD, hyperpriors.INDEX_SD])


def sky(order, rms, shape=(9, 11)):
    problem, rng = with_fourier(blank_problem(3, shape), order=order, rms=rms), np.random.default_rng(order)
    terms = LinearTerms(problem)
    mean, precision = terms.prior(rms, problem.fourier.index)
    values = rng.normal(mean, precision**-0.5)
    bands = [
        replace(
            band, image=terms.render(b, values, color) + band.error * rng.standard_normal(band.error.shape)
        )
        for b, (band, color) in enumerate(zip(problem.bands, problem.fourier.colors, strict=True))
    ]
    return replace(problem, bands=tuple(bands))


def usable(problem, name):
    return np.concatenate([getattr(band, name)[band.usable] for band in problem.bands])


def scheme_of(sampler):
    return sampler.workspace.derived(update.choose_scheme)


def as_vector(state):
    return np.array([state["fourier_log_rms"], state["fourier_index"]])


def as_entries(vector):
    return dict(zip(("fourier_log_rms", "fourier_index"), vector, strict=True))


def stated_spectrum(problem):
    return np.array([np.log(problem.fourier.rms), problem.fourier.index])


def use_octaves(monkeypatch):
    """Orders of 6, 3 and a block of 2 stand in for those of a large map."""
    monkeypatch.setattr(update, "DENSE_ORDER", 2)
    monkeypatch.setattr(schemes, "COARSE_ORDER", 2)


def tilt_the_hyperprior(monkeypatch):
    right = spectrum.Spectrum.log_prior
    monkeypatch.setattr(
        spectrum.Spectrum, "log_prior", lambda self, at: right(self, at) + 4 * as_vector(at).sum()
    )
