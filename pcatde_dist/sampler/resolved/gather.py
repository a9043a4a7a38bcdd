"""Offers one resolved source in place of a knot of several. Only the start may do this.

The exact moves take one source at a time, and cannot undo a knot that fits a bright object well.
"""

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.model import ellipses
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.fit import fitted, in_place_of_prior
from pcatde_dist.sampler.resolved.offer import Offer, Round

LEAST_RADIUS, RADIUS_RANGE = 0.6, 5.0  # in FWHM of the brightest, after the beam
BRIGHT = 3.0  # times the resolved floor: the faintest that gathers others
# In the log likelihood, for each source past the second, or past the first if any is resolved. A source under
# the resolved floor earns less, since it may well be one of the field's.
CREDIT = 8.0


def offer(at: Round, present: Shaped) -> Offer | None:
    problem, brightness = at.problem, at.problem.sources.brightness(present.flux)
    assert problem.resolved
    places, is_free = np.column_stack([present.x, present.y]), np.ones(len(present.x), bool)
    seeds = at.pick(present, 1.0 * (brightness > BRIGHT * problem.resolved.floor))
    if not len(seeds := seeds[np.argsort(-brightness[seeds])]):
        return None
    widths, worth = (
        np.hypot(problem.fwhm, np.exp(present.shape[seeds, 0])),
        brightness / problem.resolved.floor,
    )
    radii = widths * LEAST_RADIUS * RADIUS_RANGE ** at.rng.random(len(seeds))
    # A source that could be blind may lose its row, since the whole can claim one later.
    kept = present.identity * (
        problem.is_certain(present.identity) | bool(problem.known and problem.known.complete)
    )
    knots, credits = list[list[int]](), list[float]()
    for seed, near in zip(seeds, KDTree(places).query_ball_point(places[seeds], radii), strict=True):
        members = [n for n in near if is_free[n] and is_free[seed]]
        spare = np.square(worth[members]).clip(max=1).sum() - 2 + present.is_resolved[members].any()
        if spare > 0 and np.count_nonzero(kept[members]) < 2:
            is_free[members] = False
            knots.append(members)
            credits.append(CREDIT * spare)
    if not knots:
        return None

    rows, actor = np.concatenate(knots), np.repeat(range(len(knots)), list(map(len, knots)))
    wholes = Catalog.joined([present.take(knot).catalog.as_one(brightness[knot]) for knot in knots])
    least = ellipses.spread_of(np.array([problem.resolved.log_sizes[0], 0, 0]))
    identity = np.bincount(actor, kept[rows]).astype(np.int32)
    guesses = Shaped(wholes.x, wholes.y, wholes.flux, identity, ellipses.shape_of(wholes.spreads + least / 4))
    sources = Shaped.joined(present.take(rows), fitted(at, guesses, present.take(rows), actor))
    option = np.append(2 * actor, 2 * np.arange(len(knots)) + 1)
    order = np.argsort(option, kind="stable")
    return Offer(
        sources.take(order), option[order], in_place_of_prior(at, sources, option, np.array(credits)), rows
    )
