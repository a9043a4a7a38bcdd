"""A resolved source absorbs a blind one of either kind, or sheds one, and the light keeps its moments.

Each of some square tiles picks a parent among its resolved sources, and with even odds a child among the
rest, both mostly by brightness. The options are the whole, and the whole less each of a few children, of
which one may be that real one. The others are drawn with the density q. So an option with a child has the
density of picking those two, over q and the number of children, times the parent's Jacobian by the whole.
"""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import ellipses
from pcatde_dist.model.source_prior import ELLIPTICITY_SD, color_kinds, draw_fluxes, log_ellipticity
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round
from pcatde_dist.sampler.resolved.pairs import Tiles, one_of_each, put, with_child

CHILDREN = 16
UNPICKED = 1.0  # times the resolved floor: the weight of the choice of no parent
POINT_SHARE = 0.5  # of the children
PLACE_SHARE = 0.7  # of the whole's spread, in that of a child's place
SIZE_RATIO, LOG_SIZE_SD = 0.7, 0.5  # of a resolved child, over the whole


def offer(at: Round, present: Shaped) -> Offer | None:
    problem, rng, brightness = at.problem, at.rng, at.problem.sources.brightness
    assert problem.resolved
    tiles = Tiles.drawn(at)
    _, tile = np.unique(tiles.of(present), return_inverse=True)
    as_parent = _as_parent(at, present)
    unpicked = UNPICKED * problem.resolved.floor
    parent = one_of_each(tile, as_parent, rng)
    in_tile = np.bincount(tile, as_parent).astype(float)
    chance = (in_tile / (in_tile + unpicked))[tile[parent]] * at.chance(*tiles.center(present.take(parent)))
    takes_part = rng.random(len(parent)) < chance
    if not takes_part.any() or (problem.known and problem.known.complete):
        return None
    parent = parent[takes_part]
    as_child = brightness(present.flux) * (present.identity == 0)
    as_child[parent] = 0
    by_tile = np.full(tile.max() + 1, -1)
    children = one_of_each(tile, as_child, rng)
    by_tile[tile[children]] = children
    child, absorbs = by_tile[tile[parent]], rng.random(len(parent)) < 0.5
    has_choice = ~absorbs | (child >= 0)
    parent, child, absorbs = parent[has_choice], child[has_choice], absorbs[has_choice]
    if not (count := len(parent)):
        return None

    # What the tile's other sources weigh in those two choices.
    of_parents = in_tile[tile[parent]] + unpicked - as_parent[parent] - absorbs * as_parent[child]
    of_children = np.bincount(tile, as_child)[tile[parent]] - absorbs * as_child[child]
    whole = present.take(parent)
    put(whole, absorbs, with_child(at, whole.take(absorbs), present.take(child[absorbs]), 1)[0])
    wholes = whole.take(np.arange(count).repeat(CHILDREN))
    shed, first = _draw_children(at, wholes), CHILDREN * np.flatnonzero(absorbs)
    put(shed, first, present.take(child[absorbs]))
    left, log_jacobian = with_child(at, wholes, shed, -1)

    with np.errstate(divide="ignore", invalid="ignore"):
        of_left, of_shed = _as_parent(at, left), brightness(shed.flux)
        picking = of_left / (of_parents.repeat(CHILDREN) + of_left + _as_parent(at, shed))
        picking *= of_shed / (of_children.repeat(CHILDREN) + of_shed)
        log_parted = np.log(picking / CHILDREN) + log_jacobian - _log_child_density(at, wholes, shed)
    here = tiles.of(wholes)
    is_possible = np.isfinite(log_parted) & (tiles.of(left) == here) & (tiles.of(shed) == here)
    put(left, ~is_possible, wholes.take(~is_possible))  # so that all its numbers are finite
    log_whole = -np.log1p(of_parents / _as_parent(at, whole))
    log_density = np.column_stack([log_whole, np.where(is_possible, log_parted, -np.inf).reshape(count, -1)])

    # Where the real child is held, its option changes places with the whole's.
    options = np.arange(log_density.size).reshape(count, -1)
    options[absorbs, :2], log_density[absorbs, :2] = options[absorbs, 1::-1], log_density[absorbs, 1::-1]
    option = np.concatenate([options[:, 0], *[options[:, 1:].ravel()] * 2])
    order, rows = np.argsort(option, kind="stable"), np.column_stack([parent, np.where(absorbs, child, -1)])
    return Offer(Shaped.joined(whole, left, shed).take(order), option[order], log_density, rows[rows >= 0])


def _as_parent(at: Round, sources: Shaped) -> Floats:
    """Those far under the beam's size seldom need this move, and points weigh nothing."""
    size = np.minimum(np.exp(sources.shape[:, 0]) / at.problem.fwhm, 1)
    return np.asarray(at.problem.sources.brightness(sources.flux) * size**4)


def _reach(at: Round, whole: Shaped) -> tuple[Floats, Floats]:
    """The spread of a child's place, and the range of its ln brightness from the floor up."""
    prior = at.problem.sources
    span = np.log(prior.brightness(whole.flux) / prior.knots[0])
    return PLACE_SHARE * ellipses.spread_of(whole.shape), span.clip(0.1)


def _draw_children(at: Round, whole: Shaped) -> Shaped:
    (spread, span), rng, count, prior = _reach(at, whole), at.rng, len(whole.x), at.problem.sources
    dx, dy = (np.linalg.cholesky(ellipses.as_matrix(spread)) @ rng.standard_normal((count, 2, 1)))[..., 0].T
    flux = draw_fluxes(prior, at.state, prior.knots[0] * np.exp(span * rng.random(count)), rng)
    shape = rng.normal(0, [LOG_SIZE_SD, ELLIPTICITY_SD, ELLIPTICITY_SD], (count, 3))
    shape[:, 0] += whole.shape[:, 0] + np.log(SIZE_RATIO)
    shape[rng.random(count) < POINT_SHARE] = ellipses.POINT
    return Shaped(whole.x + dx, whole.y + dy, flux, np.zeros(count, np.int32), shape)


def _log_child_density(at: Round, whole: Shaped, child: Shaped) -> Floats:
    (spread, span), prior = _reach(at, whole), at.problem.sources
    value = -ellipses.squared_sigmas(spread, child.x - whole.x, child.y - whole.y) / 2
    value -= np.log(2 * np.pi * span) + np.log(spread[:, 0] * spread[:, 2] - spread[:, 1] ** 2) / 2
    value += color_kinds(prior, at.state, child.flux, child.identity > 0).log_density
    value[np.abs(np.log(prior.brightness(child.flux) / prior.knots[0]) / span - 0.5) > 0.5] = -np.inf
    sigmas = (child.shape[:, 0] - whole.shape[:, 0] - np.log(SIZE_RATIO)) / LOG_SIZE_SD
    of_shape = log_ellipticity(child.shape) - sigmas**2 / 2 - np.log(LOG_SIZE_SD * (2 * np.pi) ** 0.5)
    return np.asarray(
        value + np.where(child.is_resolved, np.log1p(-POINT_SHARE) + of_shape, np.log(POINT_SHARE))
    )
