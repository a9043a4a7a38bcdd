"""Picks a listed place. If it is empty it claims a blind neighbour, and otherwise its source goes blind.

The fluxes stay. A claim picks its neighbour with the chance c, and shrinks its offset from the place by a
factor k, which is near 1 unless the list knows the position better than the map. So the ratio is k^2 / c.
"""

import math

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load, log, minimum, store
from pcatde_dist.kernels.lanes import spread, sqrt, where
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.sources.batch import Batch, copy, is_known, make_blind, place, position
from pcatde_dist.sampler.sources.choose import NOBODY, any_place, closeness, fetch, neighbor, total_closeness
from pcatde_dist.sampler.sources.move import Move, Proposal, allows_blind_sources
from pcatde_dist.sampler.sources.prior import gather_known
from pcatde_dist.sampler.sources.scales import effective_flux, effective_noise


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, blind, listed = batch.tiles, batch.terms[0], batch.terms[1]
    own = any_place(batch, listed)
    gather_known(batch, listed)
    claims, identity, x, y = own < 0, load(listed.identity), load(tiles.known_x), load(tiles.known_y)
    others = total_closeness(batch, x, y, own, spread(NOBODY))
    slot = where(claims, neighbor(batch, others), own)
    fetch(batch, slot, blind)
    store(tiles.replaced, slot)
    is_possible = (identity > 0) & (slot >= 0) & ~(claims & is_known(blind))

    blur = math.sqrt(2) * effective_noise(batch) / effective_flux(batch, blind)
    blur = minimum(blur, spread(1.0)) * batch.scales.effective_sigma / load(tiles.known_position_sd)
    shrinking, (held_x, held_y) = 1 / sqrt(1 + blur * blur), position(blind)
    copy(batch, blind, listed)
    store(listed.identity, identity)
    make_blind(blind)
    to_blind, to_listed = where(claims, 1.0, 1 / shrinking), where(claims, shrinking, 1.0)
    place(blind, x + (held_x - x) * to_blind, y + (held_y - y) * to_blind)
    place(listed, x + (held_x - x) * to_listed, y + (held_y - y) * to_listed)

    weight = closeness(batch, x, y, blind)
    chance = weight / where(claims, others, others + weight)
    return Proposal(1, 1, claims, where(is_possible, log(shrinking * shrinking / chance), math.nan), 0)


def turns(problem: Problem) -> int:
    return 2 * (problem.infers_listing and allows_blind_sources(problem))


MOVE = Move(propose, turns)
