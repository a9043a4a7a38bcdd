"""The spectrum of the diffuse field, against its integrated posterior."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.model import hyperpriors
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse import spectrum
from verification.diffuse_fields import (
    LIMIT,
    SPECTRUM_WIDTHS,
    as_entries,
    as_vector,
    scheme_of,
    sky,
    stated_spectrum,
    tilt_the_hyperprior,
    usable,
    use_octaves,
)
from verification.integration import linear_model


@cache
def spectrum_case(rms):
    """The posterior's first and second moments of (ln rms, index), by a sum over a grid."""
    problem = replace(sky(6, rms), inferred={"fourier_rms": (), "fourier_index": ()})
    (design, means, variances), terms = linear_model(problem), LinearTerms(problem)
    noise, data = usable(problem, "error"), usable(problem, "image") - design @ means
    few = terms.fourier.start
    rest = np.diag(noise**2) + design[:, :few] * variances[:few] @ design[:, :few].T
    white = np.linalg.inv(np.linalg.cholesky(rest))
    log_rms = np.log(rms) + hyperpriors.LOG_RMS_SD * np.linspace(-5, 5, 401)
    indices, rows = problem.fourier.index + hyperpriors.INDEX_SD * np.linspace(-5, 5, 41), []
    for index in indices:
        columns = white @ design[:, few:] / np.sqrt(terms.prior(1, index)[1][few:])
        strengths, axes = np.linalg.eigh(columns @ columns.T)
        total = 1 + np.exp(2 * log_rms)[:, None] * strengths
        rows.append(-(np.log(total) + (white @ data @ axes) ** 2 / total).sum(1) / 2)
    grid = np.stack(np.meshgrid(log_rms, indices), -1)
    log_density = rows - np.square((grid - stated_spectrum(problem)) / SPECTRUM_WIDTHS).sum(-1) / 2
    density = np.exp(log_density - log_density.max())
    mean = np.tensordot(density / density.sum(), grid, 2)
    return problem, mean, np.tensordot(density / density.sum(), (grid - mean) ** 2, 2)


def spectrum_deviation(rms, draws):
    (problem, mean, variance), rng, trace = spectrum_case(rms), np.random.default_rng(1), []
    sampler = Sampler(problem)
    state = sampler.completed(as_entries(stated_spectrum(problem)))
    mean_terms, precision = LinearTerms(problem).prior(rms, problem.fourier.index)
    state["linear"] = rng.normal(mean_terms, precision**-0.5)
    sampler.workspace.rebuild(state)
    scheme_of(sampler).marginalize(state)
    for _ in range(draws):
        scheme_of(sampler).redraw(state, rng)
        trace.append(as_vector(state) - mean)
    values = np.hstack([trace, np.square(trace) - variance])[50:].T
    return np.max(np.abs(values.mean(1)) / values.std(1) * np.sqrt(mixing(values[:, None]).ess))


@pytest.mark.parametrize("rms", [0.2, 3.0])
@pytest.mark.parametrize("way", ["one block", "octaves"])
def test_the_spectrum_has_its_integrated_posterior(way, rms, monkeypatch):
    if way == "octaves":
        use_octaves(monkeypatch)
    assert spectrum_deviation(rms, 1000) < LIMIT
    tilt_the_hyperprior(monkeypatch)
    assert spectrum_deviation(rms, 300) > LIMIT


def joint_drift():
    """Spectra, terms and data are drawn from the prior, which a step given those data must keep."""
    problem = replace(sky(6, 3.0), inferred={"fourier_rms": (), "fourier_index": ()})
    rng, changes = np.random.default_rng(2), []
    sampler, design, error = Sampler(problem), linear_model(problem)[0], usable(problem, "error")
    terms, state = LinearTerms(problem), sampler.completed({})
    sampler.workspace.rebuild(state)
    scheme = scheme_of(sampler)

    def statistics(data):
        mean, precision = terms.prior(*spectrum_of(state))
        off, misfit = (
            as_vector(state) - stated_spectrum(problem),
            (data - design @ state["linear"]) / error,
        )
        return np.array([*off, *off**2, precision @ (state["linear"] - mean) ** 2, misfit @ misfit])

    for _ in range(1000):
        state |= as_entries(rng.normal(stated_spectrum(problem), SPECTRUM_WIDTHS))
        mean, precision = terms.prior(*spectrum_of(state))
        state["linear"], noise = rng.normal(mean, precision**-0.5), rng.normal(0, error)
        data, gradient = design @ state["linear"] + noise, noise / error**2 @ design
        before = statistics(data)
        scheme.spectrum.rescale(scheme.octaves[0].curvature, state, gradient, rng)
        np.testing.assert_allclose(gradient, (data - design @ state["linear"]) / error**2 @ design, atol=1e-2)
        changes.append(statistics(data) - before)
    return np.max(np.abs(np.mean(changes, 0)) / (np.std(changes, 0) + 1e-6)) * np.sqrt(len(changes))


@pytest.mark.parametrize("unused", ["HOLDING_STEPS", "SCALING_STEPS"])
def test_each_step_of_the_spectrum_keeps_the_prior(unused, monkeypatch):
    use_octaves(monkeypatch)
    monkeypatch.setattr(spectrum, unused, 0)
    assert joint_drift() < LIMIT
    tilt_the_hyperprior(monkeypatch)
    assert joint_drift() > LIMIT
