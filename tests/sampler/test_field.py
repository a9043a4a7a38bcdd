"""The moves of the diffuse field, with no sources, against its Gaussian and its integrated spectrum."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.model import hyperpriors
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse import hamiltonian, schemes, spectrum, update
from pcatde_dist.sampler.sources.update import SourceSweep
from verification.integration import linear_model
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


@pytest.fixture
def octaves(monkeypatch):
    """Orders of 6, 3 and a block of 2 stand in for those of a large map."""
    monkeypatch.setattr(update, "DENSE_ORDER", 2)
    monkeypatch.setattr(schemes, "COARSE_ORDER", 2)


class Shrunk:
    """A generator whose normals are too narrow."""

    def __init__(self, rng):
        self.uniform, self.random = rng.uniform, rng.random
        self.standard_normal = lambda *size: 0.5 * rng.standard_normal(*size)


def in_place(move):
    def moved(moves, state, rng):
        with moves.moving(state) as gradient:
            move(moves, state, gradient, rng)

    return moved


MOVES = {
    "short trajectory": lambda moves, state, rng: moves.overrelax(state, rng, 0),
    "finest octave": in_place(lambda moves, *given: moves.octaves[0].redraw(*given)),
    "coarser octave": in_place(lambda moves, *given: moves.octaves[1].redraw(*given)),
    "template": in_place(lambda moves, *given: moves.templates.move(*given)),
    "all": lambda moves, state, rng: moves.redraw(state, rng),
}


def gaussian_drift(move, generator=lambda rng: rng):
    """Exact draws of the terms are moved once. How far their whitened moments then lie from a normal's."""
    problem, rng = sky(6, 3.0), np.random.default_rng(0)
    (design, means, variances), weight = linear_model(problem), usable(problem, "weight")
    precision = design.T * weight @ design + np.diag(1 / variances)
    mean = np.linalg.solve(precision, design.T @ (weight * usable(problem, "image")) + means / variances)
    root, sampler = np.linalg.cholesky(precision), Sampler(problem)
    state, before, after = sampler.completed({}), rng.standard_normal((300, len(mean))), []
    for whitened in before:
        state["linear"] = mean + np.linalg.solve(root.T, whitened)
        sampler.workspace.rebuild(state)
        move(scheme_of(sampler), state, generator(rng))
        after.append((state["linear"] - mean) @ root)
    assert np.mean(np.abs(after - before).max(1) > 0.01) > 0.9
    changes = np.column_stack([after - before, (np.square(after) - before**2).sum(1)])
    return np.max(np.abs(changes.mean(0)) / (changes.std(0) + 1e-4)) * np.sqrt(len(changes))


@pytest.mark.parametrize("move", MOVES)
def test_a_move_of_the_field_keeps_its_gaussian(octaves, move):
    assert gaussian_drift(MOVES[move]) < LIMIT
    assert gaussian_drift(MOVES[move], Shrunk) > LIMIT


@pytest.mark.parametrize("visible_only", [False, True])
def test_an_overshoot_keeps_the_gaussian(visible_only, monkeypatch):
    monkeypatch.setattr(schemes, "FEW_TERMS", 0 if visible_only else 1000)

    def overrelax(moves, state, rng):
        assert (len(moves.frequent_block.places) < len(moves.block.places)) == visible_only
        moves.overrelax(state, rng, 0)

    assert gaussian_drift(overrelax) < LIMIT < gaussian_drift(overrelax, Shrunk)


def test_the_metropolis_test_mends_a_trajectory_that_is_too_coarse():
    precision, rng = np.float32(1.93), np.random.default_rng(0)  # near the integrator's limit
    starts = rng.standard_normal((3000, 40)) / np.sqrt(precision)
    changes = [hamiltonian.trajectory(lambda v: precision * v, -precision * x, 2, rng) for x in starts]
    ends = np.array([x if change is None else x + change for x, change in zip(starts, changes, strict=True)])
    assert 0.01 < np.mean([change is None for change in changes]) < 0.5
    gained = precision * (ends**2 - starts**2).sum(1)
    assert abs(gained.mean()) < LIMIT * gained.std() / np.sqrt(len(gained))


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


def tilt_the_hyperprior(monkeypatch):
    right = spectrum.Spectrum.log_prior
    monkeypatch.setattr(
        spectrum.Spectrum, "log_prior", lambda self, at: right(self, at) + 4 * as_vector(at).sum()
    )


@pytest.mark.parametrize("rms", [0.2, 3.0])
@pytest.mark.parametrize("way", ["one block", "octaves"])
def test_the_spectrum_has_its_integrated_posterior(way, rms, request, monkeypatch):
    if way == "octaves":
        request.getfixturevalue("octaves")
    assert spectrum_deviation(rms, 1000) < LIMIT
    tilt_the_hyperprior(monkeypatch)
    assert spectrum_deviation(rms, 300) > LIMIT


def joint_drift():
    """Spectra, terms and data are drawn from the prior, which a step given those data must keep."""
    problem, rng, changes = spectrum_case(3.0)[0], np.random.default_rng(2), []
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
def test_each_step_of_the_spectrum_keeps_the_prior(octaves, unused, monkeypatch):
    monkeypatch.setattr(spectrum, unused, 0)
    assert joint_drift() < LIMIT
    tilt_the_hyperprior(monkeypatch)
    assert joint_drift() > LIMIT


@pytest.mark.parametrize(("order", "rms"), [(16, 1e4), (24, 300.0)])
def test_a_field_that_dwarfs_the_noise_is_fitted(order, rms, monkeypatch):
    problem = sky(order, rms, (100, 110))
    sampler = Sampler(problem)
    monkeypatch.setattr(SourceSweep, "step", lambda *given: None)
    chi2 = sampler.advance(sampler.start(0, 0), 8, marginalize=True)[1].values["chi2"][-1]
    np.testing.assert_allclose(chi2 / [band.usable.sum() for band in problem.bands], 1, atol=0.1)
