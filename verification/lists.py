"""Draws of a field's sources and of their list, which owe nothing to the sampler."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from pcatde_dist.model.listing import FAINTEST, FREEDOM, OF_BEAM, OF_SIZE
from pcatde_dist.model.problem import KnownSources
from verification.populations import draw_fluxes, draw_places, points

ERRORS = (0.05, 0.6)  # pixels: under and over those with which the map would place a source
MOST_ROWS = 8


def with_listing(problem):
    return replace(problem, known=replace(problem.known, follows_listing=True))


def draw_faint(problem, state, covariance, at_floor, rng):
    """The sources under the floor, of which a unit of ln brightness there holds `at_floor`."""
    level = problem.sources.knots[0] / rng.uniform(
        1, 1 / FAINTEST, rng.poisson(at_floor * (1 / FAINTEST - 1))
    )
    flux = draw_fluxes(problem.sources, state, covariance, level, rng)
    return points(*draw_places(problem.domain, len(level), rng), flux)


def _draw_rows(problem, state, sources, rng):
    """Whether each source is listed, and then at what x and y, with what error."""
    (log_odds, midpoint, log_sharpness), level = state["listing"], problem.sources.brightness(sources.flux)
    chance = expit(log_odds) * expit(np.exp(log_sharpness) * (np.log(level) - midpoint))
    is_listed, error = rng.random(len(level)) < chance, rng.choice(ERRORS, len(level))
    scale = np.hypot(np.hypot(error, OF_BEAM * problem.fwhm), OF_SIZE * np.exp(sources.shape[:, 0]))
    x, y = rng.normal(sources[:2], scale * np.sqrt(FREEDOM / rng.chisquare(FREEDOM, len(level))))
    return is_listed, np.array([x, y, error])


def _with_rows(problem, rows, empty, rng, certain=None):
    """After any certain rows come those of sources, and then so many empty ones."""
    rows = np.hstack([rows, [*draw_places(problem.domain, empty, rng), rng.choice(ERRORS, empty)]])
    rows = np.pad(rows, ((0, 2), (0, 0)), constant_values=np.nan)
    if certain:
        first = certain.x, certain.y, certain.position_sd, certain.log_flux_mean, certain.log_flux_sd
        rows = np.hstack([first, rows])
    ids = tuple(map(str, range(rows.shape[1])))
    return replace(problem, known=KnownSources(ids, *rows, follows_listing=True))


def _is_over_floor(problem, sources):
    return problem.sources.brightness(sources.flux) >= problem.sources.knots[0]


def draw_list(problem, state, sources, rng):
    """The problem with a list of those sources, and those of them that are listed or over the floor.

    A source whose listed place would be outside the domain is left out, since no list has such a row.
    """
    is_listed, rows = _draw_rows(problem, state, sources, rng)
    stays = np.where(is_listed, problem.domain.contains(*rows[:2]), _is_over_floor(problem, sources))
    is_listed &= stays
    identity = (np.cumsum(is_listed) * is_listed).astype(np.int32)
    problem = _with_rows(problem, rows[:, is_listed], rng.poisson(state["mean_empty"]), rng)
    return problem, sources._replace(identity=identity).take(stays)


def draw_short_list(problem, state, sources, rng):
    """The same, after the problem's certain rows, with the flat prior of the number of empty places.

    None if the list is empty or too long, or has a row outside the domain. To refuse data biases no rank.
    """
    (is_listed, rows), empty = _draw_rows(problem, state, sources, rng), rng.integers(MOST_ROWS + 1)
    is_listed &= sources.identity == 0
    if (
        not 0 < is_listed.sum() + empty <= MOST_ROWS
        or not problem.domain.contains(*rows[:2, is_listed]).all()
    ):
        return None
    identity = np.where(is_listed, np.cumsum(is_listed) + len(problem.known.x), sources.identity)
    sources = sources._replace(identity=identity.astype(np.int32))
    sources = sources.take((identity > 0) | _is_over_floor(problem, sources))
    return _with_rows(problem, rows[:, is_listed], empty, rng, problem.known), sources, empty
