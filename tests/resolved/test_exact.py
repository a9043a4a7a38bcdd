"""The moves of resolved sources and of rare colours keep the posterior."""

import numpy as np
import pytest

from pcatde_dist.model import colors, ellipses
from pcatde_dist.model.posterior import log_posterior, log_source_prior
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.hyper import color_flow
from pcatde_dist.sampler.hyper.colors import Colors
from pcatde_dist.sampler.resolved.marginal import marginals
from pcatde_dist.sampler.resolved.offer import Round
from pcatde_dist.sampler.resolved.pairs import with_child
from pcatde_dist.sampler.resolved.update import ResolvedSources
from pcatde_dist.sampler.update import Turn
from verification.calibration import blank, draw_sources
from verification.gaussian_fields import strong_fields, with_fields
from verification.populations import (
    with_known,
    with_rare_colors,
    with_resolved,
)
from verification.probes import Probe
from verification.problems import blank_problem
from verification.wide_field import POPULATION, draw_sky, wide_field

ROUNDING = 0.05  # in a log posterior, from the beams' tables and single precision
LIMIT = 4.2  # standard errors


def test_the_jacobian_of_a_spread_by_its_shape():
    spreads = ellipses.spread_of((shape := np.array([0.4, 0.3, -0.5])) + 1e-6 * np.eye(4, 3, -1))
    log_jacobian = np.linalg.slogdet((spreads[1:] - spreads[0]) / 1e-6)[1]
    assert log_jacobian == pytest.approx(ellipses.log_volume(shape), abs=1e-4)


def test_the_jacobian_of_taking_a_child_away():
    sampler, state = wide_field()
    at, start = Round(sampler.problem, state, None, 1, None), np.array([3, 4, 1.2, 0.3, -0.2, 3, 2.6, 2.2])
    child = Shaped(
        *np.array([[3.5], [3.2]]), np.array([[5.0, 4, 1]]), np.zeros(1, int), np.array([[0.4, 0.1, 0.3]])
    )
    values = start + 1e-6 * np.eye(9, 8, -1)
    wholes = Shaped(*values.T[:2], np.exp(values[:, 5:]), np.zeros(9, int), values[:, 2:5])
    left, log_jacobian = with_child(at, wholes, child.take([0] * 9), -1)
    ends = np.column_stack([left.x, left.y, left.shape, np.log(left.flux)])
    assert np.linalg.slogdet((ends[1:] - ends[0]) / 1e-6)[1] == pytest.approx(log_jacobian[0], abs=1e-3)
    again, _ = with_child(at, left, child.take([0] * 9), 1)
    np.testing.assert_allclose(np.column_stack(again), np.column_stack(wholes), atol=1e-9)


def test_a_change_of_the_light_is_weighed_as_the_posterior_weighs_it():
    """Here the definition convolves each ellipse with the beam, and the sampler goes through the lattice."""
    problem, rng = with_resolved(with_rare_colors(with_fields(blank()))), np.random.default_rng(0)
    sampler = Sampler(problem)
    state = sampler.start(0, 0, strong_fields(problem)) | {"error_scale": np.array([1.2, 1, 0.8])}
    sampler.workspace.rebuild(state)
    for marginal in sampler.workspace.derived(marginals):
        marginal.forget()
        shapes = np.array([[0.9, 0.3, -0.2], [0.0, -0.1, 0.4], ellipses.POINT])
        added = Shaped(*rng.uniform(1, 8, (2, 3)), rng.uniform(5, 9, (3, 3)), np.zeros(3, np.int32), shapes)
        moved = state | Shaped.joined(Shaped.of(state), added).as_state()
        held, gradient = log_posterior(problem, moved), marginal.gradient(state)
        cost = marginal.curvature.costs(
            added.catalog, np.array([0, 0, 3]), np.zeros(1, int), state["error_scale"] ** -2
        )
        gain = marginal.add(moved, added.catalog)
        expected = (
            log_posterior(problem, state)
            + gain
            + log_source_prior(problem, moved)
            - log_source_prior(problem, state)
        )
        assert (
            log_posterior(problem, moved) == pytest.approx(expected, abs=ROUNDING)
            and abs(held - expected) > 1
        )
        slopes = [
            marginal.ellipses.overlaps(each, added.catalog).sum()
            for each in (gradient, marginal.gradient(moved))
        ]
        assert np.mean(slopes) == pytest.approx(gain, abs=ROUNDING)
        assert cost[0, 1] == pytest.approx(slopes[0] - gain, rel=0.5)
        kept = [image.copy() for image in sampler.workspace.residual.weighted]
        sampler.workspace.rebuild(state := moved)
        for before, after in zip(kept, sampler.workspace.residual.weighted, strict=True):
            np.testing.assert_allclose(before, after, atol=1e-3)


def hyperparameter_drift(step, spoil=lambda state: state):
    """After one step from exact draws of the prior, in standard errors."""
    problem, rng, changes = (
        with_resolved(with_rare_colors(with_fields(blank()))),
        np.random.default_rng(0),
        [],
    )
    settled = strong_fields(problem)
    first, update = Sampler(problem).completed({}), step(problem)
    names = (
        "color_mean",
        "color_drift",
        "color_log_width",
        "rare_share",
        "resolved_counts",
        "resolved_tail",
    )
    while len(changes) < 700:
        if drawn := draw_sources(problem, rng, settled):
            state = first | drawn.state | drawn.sources.as_state()
            before = np.hstack([state[name] for name in names])
            update(state := spoil(state), rng)
            after = np.hstack([state[name] for name in names])
            changes.append(np.append(after - before, np.log(np.abs(after / before))))
    return np.max(np.abs(np.mean(changes, 0)) / (np.std(changes, 0) + 1e-9)) * len(changes) ** 0.5


@pytest.mark.parametrize("kind", ["colors", "resolved"])
def test_the_hyperparameters_keep_their_prior(kind):
    def step(problem):
        walker = Colors(problem)
        if kind == "colors":
            return lambda state, rng: walker.step(
                state, rng.random((2, len(walker.axes) + len(walker.joint), 3)), rng
            )
        return ResolvedSources(problem).draw_hyperparameters

    def reddened(state):
        return state | {name: state[name] * [1, 1, 10] for name in ("flux", "resolved.flux")}

    assert hyperparameter_drift(step) < LIMIT < hyperparameter_drift(step, reddened)


def color_statistics(prior, state):
    given, level = colors.of_fluxes(state["flux"]), np.log(prior.brightness(state["flux"]))
    is_odd, part = (
        np.abs(given - prior.color_mean).max(1) > 1.5,
        (np.array([state["x"], state["y"]]) // 15).clip(0, 9),
    )
    columns = [
        np.ones(len(level)),
        level,
        level < 0.2,
        is_odd,
        is_odd * level,
        *given.T,
        *(level * given.T),
        *given.T**2,
        *((state["identity"] > 0) * np.log(state["flux"]).T),
    ]
    return np.array([np.bincount((part[0] + 10 * part[1]).astype(int), column, 100) for column in columns])


@pytest.mark.parametrize("move", ["birth_death", "split_merge", "recolor", "one_band", "single", "exchange"])
def test_a_move_of_points_keeps_rare_and_drifting_colours(move):
    problem, rng = (
        with_known(with_rare_colors(blank_problem(3, (150, 150), noise=0.5, penalty=0.0)), 600),
        np.random.default_rng(0),
    )
    probe = Probe(problem, move, beside=())
    first = probe.completed(
        POPULATION | {"mean_count": 0.1 * problem.domain.area, "error_scale": np.full(3, np.inf)}
    )
    probe.workspace.rebuild(first)

    def z(repeats, **wrong):
        changes = []
        for _ in range(repeats):
            state = first | draw_sky(problem, first, rng).as_state() | wrong
            before = color_statistics(problem.sources, state)
            for n in range(4):
                probe.sources.step(state, probe.workspace, rng, Turn(n))
            changes.append(color_statistics(problem.sources, state) - before)
        return (
            np.max(np.abs(np.hstack(changes).mean(1)) / (np.hstack(changes).std(1) + 1e-3))
            * (100 * repeats) ** 0.5
        )

    assert z(6) < LIMIT < z(3, color_drift=np.array([1.0, 1.0]), rare_share=np.array(1e-3))


def color_flow_drift(repeats=400):
    """How far the flow takes exact draws, in standard errors; and the share of them that it moved."""
    problem, rng = with_resolved(with_rare_colors(with_fields(blank()))), np.random.default_rng(0)
    sampler, settled, changes = Sampler(problem), strong_fields(problem), []
    first = sampler.first_state(settled)
    residual, flow = sampler.workspace.residual, sampler.workspace.derived(color_flow.ColorFlow)

    def statistics(state):
        of_colors = [state[name] for name in color_flow.NAMES]
        fit = [residual.chi2().sum(), log_source_prior(problem, state), np.log(state["flux"]).sum()]
        return np.hstack([*of_colors, *map(np.square, of_colors), *fit])

    while len(changes) < repeats:
        if (drawn := draw_sources(problem, rng, settled)) and not drawn.sources.is_resolved.all():
            state = first | drawn.state | drawn.sources.as_state()
            for weighted, weights in zip(residual.weighted, residual.weights, strict=True):
                weighted[:] = np.sqrt(weights) * rng.standard_normal(weights.shape)
            before = statistics(state)
            flow.move(state, [0, 1] * 3, rng)
            changes.append(statistics(state) - before)
    z = np.abs(np.mean(changes, 0)) / np.std(changes, 0) * repeats**0.5
    return z.max(), np.mean(np.any(changes, 1))


def test_the_colours_flow_keeps_the_posterior_and_fails_with_a_wrong_jacobian(monkeypatch):
    z, moved = color_flow_drift()
    assert z < LIMIT and moved > 0.8
    monkeypatch.setattr(color_flow, "_log_jacobian", lambda root, k: -np.log(root[k, k]))
    assert color_flow_drift()[0] > LIMIT


def test_the_colours_flow_stays_put_on_a_map_that_fits_very_badly():
    sampler, rng = Sampler(blank()), np.random.default_rng(0)
    sampler.workspace.rebuild(state := sampler.start(0, 0))
    sampler.workspace.residual.subtract(2, rng.normal(0, 1e6, sampler.problem.bands[2].image.shape))
    flux = state["flux"]
    sampler.workspace.derived(color_flow.ColorFlow).move(state, [0, 1], rng)
    assert state["flux"] is flux
