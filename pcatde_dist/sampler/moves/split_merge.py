"""Splits a fainter companion off a source, or merges it back, with the least change to the maps."""

import math

from pcatde_dist.sampler import colors
from pcatde_dist.sampler.accelerate import inline
from pcatde_dist.sampler.batch import Batch, Proposal, blend, identity, position
from pcatde_dist.sampler.choose import (
    NOBODY,
    any_source,
    closeness,
    fetch,
    mass_noise,
    neighbor,
    total_closeness,
)
from pcatde_dist.sampler.lane_math import exp, load, log, store, unit_vector
from pcatde_dist.sampler.lane_random import uniform
from pcatde_dist.sampler.lanes import Lanes, Mask, spread, sqrt, where
from pcatde_dist.sampler.pairs import combine, divide, factor_color_difference, separation

HOPELESS_CHI2, LEAST_CHANCE = 28.0, 0.1


@inline
def _reach_squared(batch: Batch) -> Lanes:
    """Half of all splits are closer, where the quadrupole that they add is a few times the noise."""
    return batch.rules.mass_sigma**2 * 4 / (1 + 0.5 * batch.rules.min_flux / mass_noise(batch))


@inline
def _companion_range(batch: Batch, distance_squared: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """About how much of the companion's flux comes from the parent, and the ends of 1 / that flux."""
    rules = batch.rules
    taken = exp(distance_squared * (-0.175 / rules.sigma[0] ** 2))
    return taken, (1 + taken) / load(batch.terms[0].flux), spread(1.03 / rules.min_flux)


@inline
def _split(batch: Batch) -> None:
    parent, a, b, stream = batch.terms[0], batch.terms[1], batch.terms[2], batch.tiles.stream
    distance_squared = _reach_squared(batch) * (1 / uniform(stream) - 1)
    taken, low, high = _companion_range(batch, distance_squared)
    inverse_flux = sqrt(low * low + uniform(stream) * (high * high - low * low))
    odds = 1 / (load(parent.flux) * inverse_flux - taken)
    factor_color_difference(batch, parent, odds, distance_squared)
    colors.draw(batch)
    store(a.flux, odds)
    for band in range(1, batch.rules.bands):
        store(a.flux, odds * exp(load(batch.tiles.vector, band - 1)), band)
    store(a.flux, spread(0.0), batch.rules.bands)  # not a known source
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
    for band in range(1, batch.rules.bands):
        store(batch.tiles.vector, log(load(a.flux, band) / (load(b.flux, band) * odds)), band - 1)
    possible = (identity(batch, a) == 0) & (low < inverse_flux) & (inverse_flux < high)
    return where(possible, colors.log_density(batch) + log(of_odds * of_separation), math.nan)


@inline
def _worth_weighing(batch: Batch) -> Mask:
    """Passes over most jumps that change the maps too much to succeed, in both directions alike."""
    rules, parent, a, b = batch.rules, batch.terms[0], batch.terms[1], batch.terms[2]
    (dx, dy), chi2, depth = separation(a, b), spread(0.0), load(batch.tiles.depth)
    for band in range(rules.bands):
        one, other, both = load(a.flux, band), load(b.flux, band), load(parent.flux, band)
        overlap = exp((dx * dx + dy * dy) * (-0.25 / rules.sigma[band] ** 2))
        chi2 += (one * one + other * other + 2 * overlap * one * other - both * both) / rules.flux_noise[
            band
        ] ** 2
    excess = chi2 / (HOPELESS_CHI2 * depth * depth)
    return (uniform(batch.tiles.stream) - LEAST_CHANCE) * (excess * excess) * (excess * excess) < 1


@inline
def propose_split_merge(batch: Batch) -> Proposal:
    tiles, parent, a, b, merged = batch.tiles, batch.terms[0], batch.terms[1], batch.terms[2], batch.terms[3]
    splits = uniform(tiles.stream) < 0.5
    first = any_source(batch)
    fetch(batch, first, parent)
    _split(batch)

    # The lanes that merge take real sources in place of those children.
    blend(batch, ~splits, parent, a)
    x, y = position(a)
    others = total_closeness(batch, x, y, first, spread(NOBODY))
    second = where(splits, NOBODY, neighbor(batch, others))
    fetch(batch, second, b)
    combine(batch, a, b, merged)
    blend(batch, ~splits, merged, parent)
    store(tiles.replaced, first, 0)
    store(tiles.replaced, second, 1)

    weight = closeness(batch, x, y, b)
    chance = where(splits, weight / (others + weight), where(second >= 0, weight / others, math.nan))
    chance = where(_worth_weighing(batch), chance, math.nan)
    fewer = load(tiles.count) - where(splits, 0.0, 1.0)
    return Proposal(1, 2, splits, log(chance * fewer / (fewer + 1)) - _log_split_density(batch), 0)
