"""Offers one resolved source in place of a knot of several, with their moments. Only the start may do this.

The exact moves take one source at a time, and cannot undo a knot that fits a bright object well.
"""

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.model import ellipses
from pcatde_dist.model.source_prior import log_intensity
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round

RADII = (0.5, 1.2)  # in FWHM of the brightest, after the beam
BRIGHT = 4.0  # times the resolved floor: the faintest that gathers others
LEAST_SHARE = 0.04  # of that one's brightness
PENALTY = 8.0  # in the log likelihood, on each source past the second, or past the first if that is resolved


def offer(at: Round, present: Shaped) -> Offer | None:
    problem, brightness = at.problem, at.problem.sources.brightness(present.flux)
    assert problem.resolved
    places, is_free = np.column_stack([present.x, present.y]), np.ones(len(present.x), bool)
    seeds = at.pick(present, 1.0 * (brightness > BRIGHT * problem.resolved.floor))
    if not len(seeds := seeds[np.argsort(-brightness[seeds])]):
        return None
    radii = at.rng.uniform(*RADII, len(seeds)) * np.hypot(problem.fwhm, np.exp(present.shape[seeds, 0]))
    sources, rows, credits = list[Shaped](), list[int](), list[float]()
    for seed, near in zip(seeds, KDTree(places).query_ball_point(places[seeds], radii), strict=True):
        if not is_free[seed]:
            continue
        members = [n for n in near if is_free[n] and brightness[n] > LEAST_SHARE * brightness[seed]]
        is_free[members], spare = False, len(members) - 2 + present.is_resolved[members].any()
        if spare > 0 and np.count_nonzero(present.identity[members]) < 2:
            whole = (knot := present.take(members)).catalog.as_one(brightness[members])
            shape = ellipses.shape_of(whole.spreads)
            if np.isfinite(shape).all():
                sources += [
                    knot,
                    Shaped(whole.x, whole.y, whole.flux, knot.identity.max(keepdims=True), shape),
                ]
                rows += members
                credits.append(PENALTY * spare)
    if not credits:
        return None
    offered, option = (
        Shaped.joined(*sources),
        np.repeat(range(len(sources)), [len(each.x) for each in sources]),
    )
    # The credit takes the prior's place, but for its bounds.
    of_prior = np.nan_to_num(np.bincount(option, log_intensity(problem, at.state, offered)), neginf=0)
    return Offer(offered, option, np.outer(credits, [0, 1]) - of_prior.reshape(-1, 2), np.array(rows))
