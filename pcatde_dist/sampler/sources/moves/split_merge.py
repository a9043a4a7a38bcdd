"""Splits a fainter, blind companion off a source, or merges it back, with the least change to the maps.

A split picks one of n sources, and draws the children's separation and log odds with the density g:

- the squared separation exceeds d^2 with the chance R / (R + d^2), where R is `_reach_squared`;
- the companion's flux S goes as S^-3, as faint counts do, from about the floor up to its sibling's;
- the other bands' log odds differ from the first's as `merging.factor_color_difference` says.

The merge that undoes it picks the companion among n + 1 sources, and then its sibling with the chance c. The
Jacobian is 1, as `merging` shows. So the ratio is c n / ((n + 1) g).
"""

import math

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store, unit_vector
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import Lanes, Mask, spread, sqrt, where
from pcatde_dist.sampler.sources import color_proposal
from pcatde_dist.sampler.sources.batch import Batch, copy_where, is_known, make_blind, position
from pcatde_dist.sampler.sources.choose import NOBODY, any_source, closeness, fetch, neighbor, total_closeness
from pcatde_dist.sampler.sources.merging import combine, divide, factor_color_difference, separation
from pcatde_dist.sampler.sources.move import Move, Proposal, allows_blind_sources
from pcatde_dist.sampler.sources.prior import usual_floor
from pcatde_dist.sampler.sources.scales import effective_noise

HOPELESS_CHI2, LEAST_CHANCE = 28.0, 0.1  # a jump well past five sigma is weighed one time in ten


@inline
def _reach_squared(batch: Batch) -> Lanes:
    """Half of all splits are closer, where the quadrupole that they add is a few times the noise."""
    return batch.scales.effective_sigma**2 * 4 / (1 + 0.5 * usual_floor(batch) / effective_noise(batch))


@inline
def _companion_range(batch: Batch, distance_squared: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """About how much of the companion's flux comes from the parent, and the ends of 1 / that flux.

    Two beams overlap by exp(-0.25 d^2 / sigma^2). The parent lies between its children, and so a little
    nearer.
    """
    taken = exp(distance_squared * (-0.175 / batch.scales.sigma[0] ** 2))
    return taken, (1 + taken) / load(batch.terms[0].flux), spread(1.03 / usual_floor(batch))


@inline
def _split(batch: Batch) -> None:
    parent, a, b, stream = batch.terms[0], batch.terms[1], batch.terms[2], batch.tiles.stream
    distance_squared = _reach_squared(batch) * (1 / uniform(stream) - 1)
    taken, low, high = _companion_range(batch, distance_squared)
    inverse_flux = sqrt(low * low + uniform(stream) * (high * high - low * low))
    odds = 1 / (load(parent.flux) * inverse_flux - taken)
    factor_color_difference(batch, parent, odds, distance_squared)
    color_proposal.draw(batch)
    store(a.flux, odds)
    for band in range(1, batch.prior.bands):
        store(a.flux, odds * exp(load(batch.tiles.colors, band - 1)), band)
    make_blind(a)
    cosine, sine = unit_vector(uniform(stream) - 0.5)
    divide(batch, parent, a, b, sqrt(distance_squared) * cosine, sqrt(distance_squared) * sine)


@inline
def _log_split_density(batch: Batch) -> Lanes:
    """By the separation and each band's log odds. NaN where no split gives these children."""
    parent, a, b = batch.terms[0], batch.terms[1], batch.terms[2]
    odds, (dx, dy) = load(a.flux) / load(b.flux), separation(a, b)
    distance_squared, reach = dx * dx + dy * dy, _reach_squared(batch)
    taken, low, high = _companion_range(batch, distance_squared)
    inverse_flux = (1 / odds + taken) / load(parent.flux)
    of_odds = 2 * inverse_flux / ((high * high - low * low) * odds * load(parent.flux))
    of_separation = reach / (math.pi * (reach + distance_squared) * (reach + distance_squared))
    factor_color_difference(batch, parent, odds, distance_squared)
    for band in range(1, batch.prior.bands):
        store(batch.tiles.colors, log(load(a.flux, band) / (load(b.flux, band) * odds)), band - 1)
    possible = ~is_known(a) & (low < inverse_flux) & (inverse_flux < high)
    return where(possible, color_proposal.log_density(batch) + log(of_odds * of_separation), math.nan)


@inline
def _worth_weighing(batch: Batch) -> Mask:
    """Passes over most jumps that change the maps too much to succeed, in both directions alike."""
    parent, a, b = batch.terms[0], batch.terms[1], batch.terms[2]
    (dx, dy), chi2, relative_noise = separation(a, b), spread(0.0), load(batch.tiles.relative_noise)
    for band in range(batch.prior.bands):
        one, other, both = load(a.flux, band), load(b.flux, band), load(parent.flux, band)
        overlap = exp((dx * dx + dy * dy) * (-0.25 / batch.scales.sigma[band] ** 2))
        squared_change = one * one + other * other + 2 * overlap * one * other - both * both
        chi2 += squared_change / batch.scales.flux_noise[band] ** 2
    excess = chi2 / (HOPELESS_CHI2 * relative_noise * relative_noise)
    return (uniform(batch.tiles.stream) - LEAST_CHANCE) * (excess * excess) * (excess * excess) < 1


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, parent, a, b, merged = batch.tiles, batch.terms[0], batch.terms[1], batch.terms[2], batch.terms[3]
    splits = uniform(tiles.stream) < 0.5
    first = any_source(batch)
    fetch(batch, first, parent)
    _split(batch)

    # The lanes that merge take real sources in place of those children.
    copy_where(batch, ~splits, parent, a)
    x, y = position(a)
    others = total_closeness(batch, x, y, first, spread(NOBODY))
    second = where(splits, NOBODY, neighbor(batch, others))
    fetch(batch, second, b)
    combine(batch, a, b, merged)
    copy_where(batch, ~splits, merged, parent)
    store(tiles.replaced, first, 0)
    store(tiles.replaced, second, 1)

    weight = closeness(batch, x, y, b)
    chance = where(splits, weight / (others + weight), where(second >= 0, weight / others, math.nan))
    chance = where(_worth_weighing(batch), chance, math.nan)
    fewer = load(tiles.count) - where(splits, 0.0, 1.0)
    return Proposal(1, 2, splits, log(chance * fewer / (fewer + 1)) - _log_split_density(batch), 0)


MOVE = Move(propose, lambda problem: 8 if allows_blind_sources(problem) else 0)
