"""The fields' moves, and the source moves that the fields make up for, keep the posterior."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.posterior import log_posterior
from pcatde_dist.model.problem import Template
from pcatde_dist.model.render import render_sources
from pcatde_dist.render.fields.beyond import Beyond
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.fields.moves import FieldMoves
from pcatde_dist.sampler.sources.tiling import Tiling
from pcatde_dist.sampler.templates.update import TemplatesAndLens
from pcatde_dist.sampler.update import Turn
from verification.calibration import blank
from verification.gaussian_fields import design, draw_maps, strong_fields, with_fields
from verification.probes import Probe
from verification.problems import blank_problem, observe, prior_sources
from verification.small_posteriors import OTHER_MOVES

ROUNDING = 0.05  # in a log posterior, from the beams' tables and single precision


def observed(problem, sources):
    problem, rng = with_fields(problem), np.random.default_rng(0)
    settled = strong_fields(problem)
    _, images, noisy = draw_maps(problem, settled, rng)
    seen = observe(noisy, prior_sources(problem, sources, rng), rng, images).bands
    bands = tuple(replace(band, image=each.image) for band, each in zip(problem.bands, seen, strict=True))
    return replace(problem, bands=bands), settled


@cache
def typical():
    problem, settled = observed(replace(blank(), inferred={}), 12)
    sampler = Sampler(problem)
    state = sampler.advance(sampler.start(0, 0, settled), 10)[0]
    # So that every move has something to do: a close pair, and two sources in the margin.
    more = {"x": [4, 5, -0.8, 11.8], "y": [7, 7.5, 4, 6], "flux": np.outer([9, 4, 6, 6], [1, 0.8, 0.5])}
    seen = render_sources(problem, Catalog(*(np.array(values, float) for values in more.values())))
    bands = (replace(band, image=band.image + image) for band, image in zip(problem.bands, seen, strict=True))
    problem, more["identity"] = replace(problem, bands=tuple(bands)), np.zeros(4, np.int32)
    return problem, state | {name: np.concatenate([state[name], values]) for name, values in more.items()}


@pytest.mark.parametrize("move", OTHER_MOVES)
def test_a_source_move_weighs_what_it_does_to_the_fields(move):
    (problem, state), rng, misses, unshifted = typical(), np.random.default_rng(1), [], []
    probe = Probe(problem, move, beside=())
    state = probe.completed(state)
    state["proposal_density"][:] = 1e-6
    probe.workspace.rebuild(state)
    assert len(probe.workspace.residual.compensation.layers) >= 3
    scratches = probe.workspace.derived(Tiling).scratches
    scratches.put(scratch := scratches.get())
    tiles = scratch[0][0]

    def by_log_flux(state):
        return log_posterior(problem, state) + np.log(state["flux"]).sum()

    for _ in range(2000):
        before, tiles["log_likelihood_ratio"] = probe.completed(state), np.nan
        probe.sources.step(state, probe.workspace, rng, Turn(0))
        accepted = tiles["log_ratio"] - tiles["log_proposal_ratio"] + tiles["log_likelihood_ratio"]
        if np.isfinite(accepted).any():
            expected = by_log_flux(before) + np.nansum(accepted)
            misses.append(by_log_flux(state) - expected)
            unshifted.append(by_log_flux(state | {"field": before["field"]}) - expected)
            if len(misses) >= 8 and np.abs(unshifted).max() > 3 * ROUNDING:
                break
    assert len(misses) >= 8 and np.abs(misses).max() < ROUNDING < np.abs(unshifted).max() / 3


@cache
def gaussian(cloud):
    """With no sources: the problem, and the exact mean and covariance of the linear terms and the fields."""
    problem = blank_problem(1, (7, 8))
    ramp = Template("ramp", {"a": np.indices((7, 8))[1] / 4}, prior_mean=0.5, prior_sd=3.0)
    problem, settled = observed(replace(problem, templates=(ramp,)), 0)
    sampler = Sampler(problem)
    state = sampler.first_state(settled._replace(cloud=cloud * settled.cloud))
    fields = sampler.workspace.residual.field_maps.fields
    (band,) = fields.problem.bands
    matrix = np.column_stack([np.ones(band.usable.sum()), ramp.images["a"][band.usable], design(fields)])
    variance, mean = np.append([4, 9], fields.sd**2), np.append([0, 0.5], 0 * fields.sd)
    gain = np.linalg.solve(
        (matrix * variance) @ matrix.T + np.diag(band.error[band.usable] ** 2), matrix * variance
    ).T
    mean += gain @ (band.image[band.usable] - matrix @ mean)
    return sampler, state, matrix, variance, mean, gain


def scores_after(move, cloud, count=400, noise=1, repeats=1):
    """After exact draws take one move: the worst z of some means and variances, and how far they went."""
    (sampler, first, matrix, variance, mean, gain), rng = gaussian(cloud), np.random.default_rng(2)
    band = sampler.workspace.residual.problem.bands[0]
    layers = np.eye(len(first["field"])).repeat(first["field"][0].size, 1)
    probes = np.vstack(
        [np.eye(2, len(mean)), matrix[::9], np.pad(layers, ((0, 0), (2, 0))), rng.normal(size=(3, len(mean)))]
    )
    sd = np.sqrt(
        np.sum(probes * variance * probes, 1) - np.sum(probes @ gain * ((probes * variance) @ matrix.T), 1)
    )
    of_move = SimpleNamespace(
        random=rng.random,
        uniform=rng.uniform,
        standard_normal=lambda *shape: noise * rng.standard_normal(*shape),
    )
    before, after = [], []
    for _ in range(count):
        free = np.sqrt(variance) * rng.standard_normal(len(mean))
        drawn = (
            mean + free - gain @ (matrix @ free + band.error[band.usable] * rng.standard_normal(len(matrix)))
        )
        state = sampler.completed(
            first | {"linear": drawn[:2], "field": drawn[2:].astype(np.float32).reshape(first["field"].shape)}
        )
        sampler.workspace.rebuild(state)
        if move == "draw_templates":
            TemplatesAndLens(sampler.problem).step(state, sampler.workspace, of_move, Turn(0))
        else:
            for _ in range(repeats):
                getattr(sampler.workspace.derived(FieldMoves), move)(state, of_move)
        kept = sampler.workspace.residual.weighted[0].copy()
        sampler.workspace.rebuild(state)
        np.testing.assert_allclose(kept, sampler.workspace.residual.weighted[0], atol=1e-3)
        before.append(probes @ (drawn - mean) / sd)
        after.append(probes @ (np.append(state["linear"], state["field"]) - mean) / sd)
    z = np.append(np.mean(after, 0), (np.mean(np.square(after), 0) - 1) / 2**0.5) * count**0.5
    return np.abs(z).max(), np.std(np.subtract(after, before), 0).max()


@pytest.mark.parametrize(
    ("move", "cloud"), [("travel", 1), ("travel_beyond", 100), ("level_off", 1), ("draw_templates", 1)]
)
def test_a_move_of_the_fields_keeps_their_gaussian(move, cloud):
    z, distance = scores_after(move, cloud)
    assert z < 4 and distance > 0.5
    assert scores_after(move, cloud, 100, noise=3)[0] > 4


def test_trajectories_keep_it_with_the_momentum_that_they_carry():
    assert scores_after("travel", 1, 300, repeats=3)[0] < 4


def test_a_carried_momentum_does_not_grow_from_rounding():
    problem, state = typical()
    sampler, rng = Sampler(problem), np.random.default_rng(0)
    sampler.workspace.rebuild(state := sampler.completed(state))
    for _ in range(300):
        sampler.workspace.derived(FieldMoves).travel(state, rng)
    assert 0.5 < state["momentum.everywhere"].std() < 1


def test_a_trajectory_has_the_posteriors_potential_under_slanted_stripes():
    """Their power differs between the two halves of a real transform's last column."""
    problem = blank_problem(1, (9, 10))
    problem = with_fields(replace(problem, bands=(replace(problem.bands[0], beam=GaussianBeam.circular(3)),)))
    settled = strong_fields(problem)
    settled.stripe_angle[0, 0], settled.noise[0] = 1.2, 100 * settled.noise[0]
    sampler = Sampler(problem)
    state = sampler.first_state(settled)
    conditional = sampler.workspace.derived(FieldMoves).conditional
    step = conditional.noise(np.random.default_rng(0))
    gradient = conditional.gradient(sampler.workspace.residual.weighted, state["field"])
    gain = log_posterior(problem, state | {"field": conditional.change(step)}) - log_posterior(problem, state)
    assert gain == pytest.approx(step @ (gradient - conditional.times(step) / 2), abs=ROUNDING)


def test_a_trajectory_beyond_the_data_has_the_posteriors_potential():
    problem, state = typical()
    sampler, rng = Sampler(problem), np.random.default_rng(0)
    state = sampler.completed(state | {"settled.cloud": 100 * state["settled.cloud"]})
    sampler.workspace.rebuild(state)
    beyond, residual = Beyond(sampler.workspace.derived(FieldMoves).conditional), sampler.workspace.residual
    step, linear = beyond.noise(rng), state["linear"].copy()
    gradient = beyond.gradient(residual.weighted, state["field"], linear[:3])
    of_fields, of_backgrounds = beyond.change(step)
    linear[:3] += of_backgrounds
    moved, before = state | {"field": state["field"] + of_fields}, log_posterior(problem, state)
    expected = pytest.approx(step @ (gradient - beyond.times(step) / 2), abs=ROUNDING)
    assert log_posterior(problem, moved | {"linear": linear}) - before == expected
    assert log_posterior(problem, moved) - before != expected
