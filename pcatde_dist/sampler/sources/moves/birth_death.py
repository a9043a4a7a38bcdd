"""Adds a blind source anywhere in the tile, or removes any one, with even odds.

A newborn's position is uniform over the tile's area A, and its x = ln(brightness / floor) has the density f,
an even mixture of two exponentials. Its colours have the density g: the proposals' Gaussian, and now and then
the rare ones'. The death that undoes it picks one of the n sources that the tile then holds. So the ratio is
A / (n f g).
"""

import math
from typing import Any

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, maximum, store
from pcatde_dist.kernels.lane_random import normal_pair, uniform
from pcatde_dist.kernels.lanes import Lanes, spread, where
from pcatde_dist.model.colors import RARE_SD
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.sources import color_prior, color_proposal
from pcatde_dist.sampler.sources.batch import Batch, is_known, make_blind, place
from pcatde_dist.sampler.sources.choose import NOBODY, any_source, fetch
from pcatde_dist.sampler.sources.move import Move, Proposal, allows_blind_sources
from pcatde_dist.sampler.sources.prior import brightness, usual_floor
from pcatde_dist.sampler.sources.scales import effective_noise

TAIL = 1.5  # half of the newborn fluxes follow N(> S) ~ S^-TAIL
RARE_BIRTHS = 0.5  # their `rare_share`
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
def _draw_fluxes(batch: Batch, source: Any, excess: Lanes, rare_share: float) -> None:
    tiles, colors = batch.tiles, batch.prior.bands - 1
    for b in range(colors):
        store(tiles.data_precision, spread(0.0), b)
    color_proposal.factor(batch, spread(1.0))
    color_proposal.draw(batch)
    drift = color_prior.drifted(batch, math.log(batch.prior.min_flux) + excess)
    for b in range(colors):
        store(tiles.colors, color_prior.usual_mean(batch.scales.colors, b, drift) + load(tiles.colors, b), b)
    if rare_share:
        is_rare = uniform(tiles.stream) < rare_share * color_prior.rarity(drift)
        shared = normal_pair(tiles.stream)[0]
        for b in range(colors):
            rare = batch.prior.rare.mean[b] + RARE_SD * (normal_pair(tiles.stream)[0] - shared)
            store(tiles.colors, where(is_rare, rare, load(tiles.colors, b)), b)
    store(source.flux, spread(1.0))
    for b in range(colors):
        store(source.flux, exp(load(tiles.colors, b)), b + 1)
    scale = batch.prior.min_flux * exp(excess) / brightness(batch, source)
    for b in range(colors + 1):
        store(source.flux, scale * load(source.flux, b), b)


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, source = batch.tiles, batch.terms[0]
    born = uniform(tiles.stream) < 0.5
    half_width, half_height = load(tiles.half_width), load(tiles.half_height)
    place(source, half_width * (2 * uniform(tiles.stream) - 1), half_height * (2 * uniform(tiles.stream) - 1))
    flat, steep = _flat_tail(batch), _steep_tail(batch)
    exponential, rare_share = -log(uniform(tiles.stream)), RARE_BIRTHS * (batch.prior.rare.share > 0)
    _draw_fluxes(batch, source, exponential / where(uniform(tiles.stream) < 0.5, flat, steep), rare_share)
    make_blind(source)

    slot = where(born, NOBODY, any_source(batch))
    fetch(batch, slot, source)
    store(tiles.replaced, slot)

    excess = log(brightness(batch, source) / batch.prior.min_flux)
    of_flux = 0.5 * (flat + steep * exp((flat - steep) * excess))
    drift, log_flux = (
        color_prior.drifted(batch, math.log(batch.prior.min_flux) + excess),
        log(load(source.flux)),
    )
    of_colors = color_prior.log_mixture(batch, batch.scales.colors, rare_share, source, log_flux, drift)
    more = load(tiles.count) + where(born, 1.0, 0.0)
    log_ratio = log(4 * half_width * half_height / (of_flux * more)) + flat * excess - of_colors
    return Proposal(0, 1, born, where(is_known(source), math.nan, log_ratio), 0)


def turns(problem: Problem) -> int:
    is_easy = problem.sources.knots[0] < EASY_SIGMAS * problem.flux_noise[0]
    return (6 if is_easy else 2) if allows_blind_sources(problem) else 0


MOVE = Move(propose, turns)
