"""A resolved source grows or shrinks while one that it overlaps makes up for it, keeping their moments.

A galaxy's disc and its bulge can hardly move alone. Each of some square tiles picks a parent and then a child
among its resolved sources. The child's options lie on a line in ln size and ln flux, about a random centre,
so that each is as likely to have led to the rest. The parent is what each leaves of the whole, so an option
has the density of picking those two, times the Jacobian of the parent by the whole.
"""

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model import ellipses
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round
from pcatde_dist.sampler.resolved.pairs import Tiles, one_of_each, put, with_child
from pcatde_dist.sampler.resolved.reshape import BRIGHT

OPTIONS = 12
LEAST_STEP, STEP_RANGE = 0.05, 5.0  # in ln size
POWERS = (1.5, 4.0)  # the flux goes as the size to such a power
OVERLAP_SIGMAS = 2.0


def offer(at: Round, present: Shaped) -> Offer | None:
    if len(rows := np.flatnonzero(present.is_resolved)) < 2:
        return None
    tiles, resolved, rng = Tiles.drawn(at), present.take(rows), at.rng
    _, tile = np.unique(tiles.of(resolved), return_inverse=True)
    weight = _weight(at, resolved)
    parent = one_of_each(tile, weight, rng)  # in the order of the tiles
    weight[parent] = 0
    child = one_of_each(tile, weight, rng)
    parent, in_tile = parent[tile[child]], np.bincount(tile, weight)[tile[child]]
    chance = in_tile / (in_tile + 1) * at.chance(*tiles.center(resolved.take(child)))
    takes_part = (rng.random(len(child)) < chance) & _overlap(resolved.take(parent), resolved.take(child))
    if not (count := np.count_nonzero(takes_part)):
        return None
    parent, child, others = parent[takes_part], child[takes_part], (in_tile - weight[child])[takes_part]

    held, children = (resolved.take(each.repeat(OPTIONS)) for each in (parent, child))
    whole, _ = with_child(at, held, children, 1)
    normals = rng.standard_normal((count, OPTIONS, 1))
    growth = (normals - normals[:, :1]) * LEAST_STEP * STEP_RANGE ** rng.random((count, 1, 1))
    children.flux[:] *= np.exp(growth * rng.uniform(*POWERS, (count, 1, 1))).reshape(-1, 1)
    children.shape[:, 0] += growth.ravel()
    parents, log_jacobian = with_child(at, whole, children, -1)

    with np.errstate(divide="ignore", invalid="ignore"):  # the child may be too large
        of_parent, of_child, others = _weight(at, parents), _weight(at, children), others.repeat(OPTIONS)
        picking = of_parent / (others + of_parent + of_child) * of_child / (others + of_child + 1)
        log_density = np.log(picking) + log_jacobian
        is_possible = np.isfinite(log_density) & _overlap(parents, children)
    is_possible &= tiles.of(parents) == tiles.of(held)
    put(parents, ~is_possible, held.take(~is_possible))  # so that all its numbers are finite
    order = np.arange(2 * count * OPTIONS).reshape(2, -1).T.ravel()
    return Offer(
        Shaped.joined(parents, children).take(order),
        np.arange(count * OPTIONS).repeat(2),
        np.where(is_possible, log_density, -np.inf).reshape(count, -1),
        rows[np.column_stack([parent, child]).ravel()],
    )


def _weight(at: Round, sources: Shaped) -> Floats:
    """In both choices, where that of no child weighs 1."""
    assert at.problem.resolved
    brightness = at.problem.sources.brightness(sources.flux) / (BRIGHT * at.problem.resolved.floor)
    return np.asarray(sources.is_resolved * brightness**2)


def _overlap(one: Shaped, other: Shaped) -> Bools:
    spread = ellipses.spread_of(one.shape) + ellipses.spread_of(other.shape)
    return ellipses.squared_sigmas(spread, one.x - other.x, one.y - other.y) < OVERLAP_SIGMAS**2
