"""Draws of a field's sources and of their list, which owe nothing to the sampler."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from pcatde_dist.model.listing import FAINTEST, FREEDOM, OF_BEAM, OF_SIZE
from pcatde_dist.model.problem import KnownSources
from verification.populations import draw_fluxes, draw_places, points


def with_listing(problem):
    return replace(problem, known=replace(problem.known, follows_listing=True))


def draw_faint(problem, state, covariance, at_floor, rng):
    """The sources under the floor, of which a unit of ln brightness there holds `at_floor`."""
    level = problem.sources.knots[0] / rng.uniform(
        1, 1 / FAINTEST, rng.poisson(at_floor * (1 / FAINTEST - 1))
    )
    flux = draw_fluxes(problem.sources, state, covariance, level, rng)
    return points(*draw_places(problem.domain, len(level), rng), flux)


def draw_list(problem, state, sources, errors, rng):
    """The problem with a list of those sources, and those of them that are listed or over the floor.

    A source whose listed place would be outside the domain is left out, since no list has such a row.
    """
    (log_odds, midpoint, log_sharpness), level = state["listing"], problem.sources.brightness(sources.flux)
    chance = expit(log_odds) * expit(np.exp(log_sharpness) * (np.log(level) - midpoint))
    is_listed, error = rng.random(len(level)) < chance, rng.choice(errors, len(level))
    scale = np.hypot(np.hypot(error, OF_BEAM * problem.fwhm), OF_SIZE * np.exp(sources.shape[:, 0]))
    x, y = rng.normal(sources[:2], scale * np.sqrt(FREEDOM / rng.chisquare(FREEDOM, len(level))))
    stays = np.where(is_listed, problem.domain.contains(x, y), level >= problem.sources.knots[0])
    is_listed &= stays

    empty = draw_places(problem.domain, count := rng.poisson(state["mean_empty"]), rng)
    columns = np.hstack([np.array([x, y, error])[:, is_listed], [*empty, rng.choice(errors, count)]])
    blank = np.full(columns.shape[1], np.nan)
    known = KnownSources(tuple(map(str, range(len(blank)))), *columns, blank, blank, follows_listing=True)
    identity = (np.cumsum(is_listed) * is_listed).astype(np.int32)
    return replace(problem, known=known), sources._replace(identity=identity).take(stays)
