"""The moves keep exact draws of a field's sources, given their list."""

import numpy as np
import pytest

from pcatde_dist.model import hyperpriors
from pcatde_dist.model.source_prior import squared_offset_scale
from pcatde_dist.model.state import Shaped, stated_values
from pcatde_dist.sampler.hyper.population import Population
from pcatde_dist.sampler.resolved.claim import Claims
from pcatde_dist.sampler.update import Turn
from verification.gaussian_fields import strong_fields, with_fields
from verification.lists import ERRORS, draw_faint, draw_list
from verification.populations import (
    draw_fluxes,
    draw_places,
    draw_resolved,
    points,
    with_rare_colors,
    with_resolved,
)
from verification.probes import Probe
from verification.problems import COLOR_COVARIANCE, blank_problem

LIMIT = 4.2  # standard errors
POPULATION = {
    "color_drift": np.array([-0.4, -0.7]),
    "rare_share": np.array(0.95),
    "listing": np.array([1.0, 0.1, 0.9]),
}


def draw_sky(problem, state, rng):
    prior, mean = problem.sources, float(state["mean_count"])
    level = prior.min_flux * (1 + rng.pareto(prior.slope - 1, rng.poisson(mean)))
    flux = draw_fluxes(prior, state, COLOR_COVARIANCE, level, rng)
    parts = [points(*draw_places(problem.domain, len(level), rng), flux)]
    parts += [draw_faint(problem, state, COLOR_COVARIANCE, mean * (prior.slope - 1), rng)]
    parts += [draw_resolved(problem, state, COLOR_COVARIANCE, rng)] if problem.resolved else []
    problem, sources = draw_list(problem, state, Shaped.joined(*parts), rng)
    return problem, state | sources.as_state()


def statistics(problem, sources, side):
    """Sums over the listed sources and over the rest, for each of 100 parts of the field."""
    known, level = problem.known, np.log(problem.sources.brightness(sources.flux))
    offset = np.hypot(sources.x - known.x[sources.identity - 1], sources.y - known.y[sources.identity - 1])
    sigmas = offset / np.sqrt(squared_offset_scale(problem, sources))
    is_listed, is_exact = sources.identity > 0, known.position_sd[sources.identity - 1] == ERRORS[0]
    of_any = [1, level, level < -0.5, level > 0.7, *np.log(sources.flux[:, 1:] / sources.flux[:, :1]).T]
    columns = [kind * each for kind in (is_listed, ~is_listed) for each in of_any]
    columns += [is_listed & is_exact, is_listed & (sigmas < 1), sigmas > 3]
    part = (np.array(sources[:2]) * 10 // side).clip(0, 9).astype(int).T @ [1, 10]
    return np.array([np.bincount(part, 1.0 * column, 100) for column in columns])


def worst(changes):
    return np.max(np.abs(changes.mean(1)) / (changes.std(1) + 1e-3)) * changes.shape[1] ** 0.5


def drift(move, repeats, **wrong):
    """The likelihood is off, but the proposals keep the scales that they would have with data."""
    blank, rng = (
        with_rare_colors(blank_problem(3, (150, 150), noise=0.5, penalty=0.0)),
        np.random.default_rng(0),
    )
    means = {name: np.array(0.05 * blank.domain.area) for name in ("mean_count", "mean_empty")}
    first, changes = (
        Probe(blank, move).completed(POPULATION | means | {"error_scale": np.full(3, np.inf)}),
        [],
    )
    for _ in range(repeats):
        problem, state = draw_sky(blank, first, rng)
        probe, before = Probe(problem, move, beside=()), statistics(problem, Shaped.of(state), 150)
        probe.workspace.rebuild(state := state | wrong)
        for n in range(5):
            probe.sources.step(state, probe.workspace, rng, Turn(n, ends_draw=n == 4))
        assert state[f"step.{move}"]["accepted"] > 500
        assert len(set(state["identity"]) - {0}) == np.count_nonzero(state["identity"])
        changes.append(statistics(problem, Shaped.of(state), 150) - before)
    return worst(np.hstack(changes))


@pytest.mark.parametrize("move", ["fill_empty", "claim", "single", "birth_death", "split_merge", "exchange"])
def test_a_move_of_points_keeps_them_and_fails_under_another_listing(move):
    assert drift(move, 6) < LIMIT < drift(move, 2, listing=np.array([3.0, 0.5, 1.5]))


def test_the_claims_of_resolved_sources_keep_them_and_fail_among_more_empty_places():
    blank = with_resolved(with_rare_colors(with_fields(blank_problem(3, (44, 48)))), counts=(25, 15))
    first = stated_values(blank) | strong_fields(blank).as_state() | POPULATION
    first |= {"mean_count": np.array(30.0), "mean_empty": np.array(300.0)}

    def z(repeats, **wrong):
        rng, changes = np.random.default_rng(0), []
        for _ in range(repeats):
            problem, state = draw_sky(blank, first, rng)
            claims, before = Claims(problem), statistics(problem, Shaped.resolved(state), 48)
            for _ in range(5):
                claims.step(state := state | wrong, rng)
            changes.append((statistics(problem, Shaped.resolved(state), 48) - before).sum(1))
        assert np.any(changes)
        return worst(np.transpose(changes))

    assert z(300) < LIMIT < z(60, mean_empty=np.array(900.0))


def test_the_listing_keeps_its_prior_and_fails_with_wrong_counts():
    """The mean numbers have flat priors, so they are held, and have their tests among the ratios."""
    blank = with_rare_colors(blank_problem(3, (20, 20), penalty=0.0))
    first = stated_values(blank) | {"mean_count": np.array(15.0), "mean_empty": np.array(20.0)}

    def z(repeats, **wrong):
        rng, changes = np.random.default_rng(0), []
        for _ in range(repeats):
            before = rng.normal(first["listing"], hyperpriors.LISTING_SDS)
            problem, state = draw_sky(blank, first | {"listing": before}, rng)
            Population(problem).walkers[0].walk(state := state | wrong, rng.random((20, 3, 3)))
            after, before = state["listing"] - first["listing"], before - first["listing"]
            changes.append([*after - before, *after**2 - before**2])
        return worst(np.transpose(changes))

    assert z(500) < LIMIT < z(300, mean_count=np.array(60.0))
