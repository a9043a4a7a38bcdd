"""The moves of the diffuse field, with no sources, against its Gaussian."""

import numpy as np
import pytest

from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse import hamiltonian, schemes
from pcatde_dist.sampler.sources.update import SourceSweep
from verification.diffuse_fields import (
    LIMIT,
    scheme_of,
    sky,
    usable,
    use_octaves,
)
from verification.integration import linear_model


@pytest.fixture
def octaves(monkeypatch):
    use_octaves(monkeypatch)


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


@pytest.mark.parametrize(("order", "rms"), [(16, 1e4), (24, 300.0)])
def test_a_field_that_dwarfs_the_noise_is_fitted(order, rms, monkeypatch):
    problem = sky(order, rms, (100, 110))
    sampler = Sampler(problem)
    monkeypatch.setattr(SourceSweep, "step", lambda *given: None)
    chi2 = sampler.advance(sampler.start(0, 0), 8, marginalize=True)[1].values["chi2"][-1]
    np.testing.assert_allclose(chi2 / [band.usable.sum() for band in problem.bands], 1, atol=0.1)
