"""Adds a blind source anywhere in the tile, or removes any one, with even odds.

A newborn's position is uniform over the tile's area A, and its x = ln(brightness / floor) has the density f,
an even mixture of two exponentials. Its colours have the density g. The death that undoes it picks one of
the n sources that the tile then holds. So the ratio is A / (n f g).
"""

import math

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, maximum, store
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import Lanes, where
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.sources import newborn
from pcatde_dist.sampler.sources.batch import Batch, is_known, make_blind, place
from pcatde_dist.sampler.sources.choose import NOBODY, any_source, fetch
from pcatde_dist.sampler.sources.move import Move, Proposal, allows_blind_sources
from pcatde_dist.sampler.sources.prior import usual_floor
from pcatde_dist.sampler.sources.scales import effective_noise

TAIL = 1.5  # half of the newborn fluxes follow N(> S) ~ S^-TAIL
EASY_SIGMAS = 3.2  # under a floor this low, births often succeed


@inline
def _steep_tail(batch: Batch) -> Lanes:
    """The others exceed the floor by about floor / tail: under a third of the noise, where most succeed."""
    return TAIL + 3 * usual_floor(batch) / effective_noise(batch)


@inline
def _flat_tail(batch: Batch) -> Lanes:
    """Flatter where the noise is over the floor, so that newborn fluxes reach a few times the noise."""
    return 1 / maximum(log(4 * effective_noise(batch) / usual_floor(batch)), 1 / TAIL)


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, source = batch.tiles, batch.terms[0]
    born = uniform(tiles.stream) < 0.5
    half_width, half_height = load(tiles.half_width), load(tiles.half_height)
    place(source, half_width * (2 * uniform(tiles.stream) - 1), half_height * (2 * uniform(tiles.stream) - 1))
    flat, steep = _flat_tail(batch), _steep_tail(batch)
    exponential = -log(uniform(tiles.stream))
    newborn.draw_fluxes(batch, source, exponential / where(uniform(tiles.stream) < 0.5, flat, steep))
    make_blind(source)

    slot = where(born, NOBODY, any_source(batch))
    fetch(batch, slot, source)
    store(tiles.replaced, slot)

    excess = newborn.excess_of(batch, source)
    of_flux = 0.5 * (flat + steep * exp((flat - steep) * excess))
    of_colors = newborn.log_colors(batch, source, excess)
    more = load(tiles.count) + where(born, 1.0, 0.0)
    log_ratio = log(4 * half_width * half_height / (of_flux * more)) + flat * excess - of_colors
    return Proposal(0, 1, born, where(is_known(source), math.nan, log_ratio), 0)


def turns(problem: Problem) -> int:
    is_easy = problem.sources.knots[0] < EASY_SIGMAS * problem.flux_noise[0]
    return (6 if is_easy else 2) if allows_blind_sources(problem) else 0


MOVE = Move(propose, turns)
