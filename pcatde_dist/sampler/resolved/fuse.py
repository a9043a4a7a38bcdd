"""Turns two close points into one resolved source, or back, and keeps the moments of their light.

In each of some small tiles, the actor is the brightest source if that is resolved, and else the brightest
two. All its options share a centroid, the fluxes, and a vector q. A pair with the shares u and 1 - u lies
q / sqrt(u (1 - u)) apart, and a resolved source has the spread q q' + m. Each option draws its own log odds
in each band, or its own ln m. So its density is the Jacobian of its sources by those numbers, over the
density of that draw.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model import colors, ellipses
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round
from pcatde_dist.sampler.resolved.pairs import Tiles

OPTIONS = 8  # of each kind
BRIGHT = 2.2  # times the resolved floor. Fainter blends are no barrier to the other moves, so few take part
TILE_FWHMS = (1.5, 3.0)
LOG_ODDS_SD, LOG_MINOR_SD = 1.3, 0.6
MINOR_SHARES = (0.12, 0.4)  # of the square of q and of the least size's variance, in the typical m


class Moments(NamedTuple):
    """Of each actor. Places are complex."""

    centroid: Floats
    flux: Floats  # (actor, band): the sum of a pair's
    q: Floats
    identity: Ints  # of a resolved source, and of the brighter of a pair


def offer(at: Round, present: Shaped) -> Offer | None:
    problem, rng, brightness = at.problem, at.rng, at.problem.sources.brightness
    assert problem.resolved
    if problem.known and problem.known.complete:
        return None
    tiles = Tiles(problem.fwhm * rng.uniform(*TILE_FWHMS), rng.random(2))
    first, second, third = _brightest_three(tiles.of(present), level := brightness(present.flux))
    is_pair = ~present.is_resolved[first]
    can_act = ~is_pair | ((second >= 0) & ~present.is_resolved[second] & (present.identity[second] == 0))
    first, second, third, is_pair = (each[can_act] for each in (first, second, third, is_pair))
    held, log_odds, log_minor = _moments(at, present.take(first), present.take(second), is_pair)
    interest = np.minimum(brightness(held.flux) / (BRIGHT * problem.resolved.floor), 1) ** 4
    takes_part = rng.random(len(first)) < interest * at.chance(*tiles.center(present.take(first)))
    if not (count := np.count_nonzero(takes_part)):
        return None
    first, second, third, is_pair = (each[takes_part] for each in (first, second, third, is_pair))
    shared = Moments(*(each[takes_part].repeat(OPTIONS, 0) for each in held))
    brighter, fainter, of_pairs = _pairs(at, shared, log_odds[takes_part][is_pair], is_pair)
    resolved, of_resolved = _resolved(at, shared, log_minor[takes_part][~is_pair], ~is_pair)

    here = tiles.of(present.take(first)).repeat(OPTIONS)
    rest = np.append(level, 0)[np.where(is_pair, third, second)].repeat(OPTIONS)
    for sources, log_density in ((brighter, of_pairs), (fainter, of_pairs), (resolved, of_resolved)):
        log_density[(tiles.of(sources) != here) | (brightness(sources.flux) <= rest)] = -np.inf

    # The kind that an actor holds comes first.
    options = np.arange(2 * count * OPTIONS).reshape(count, 2, OPTIONS)
    as_pair, as_resolved = (options[range(count), 1 * later].ravel() for later in (~is_pair, is_pair))
    log_density, option = np.empty(options.size), np.concatenate([as_pair, as_pair, as_resolved])
    log_density[as_pair], log_density[as_resolved] = of_pairs, of_resolved
    order, rows = np.argsort(option, kind="stable"), np.column_stack([first, np.where(is_pair, second, -1)])
    sources = Shaped.joined(brighter, fainter, resolved).take(order)
    return Offer(sources, option[order], log_density.reshape(count, -1), rows[rows >= 0], OPTIONS)


def _brightest_three(tile: Ints, brightness: Floats) -> list[Ints]:
    """The rows of those in each tile that has any, and -1 where it has fewer."""
    order = np.lexsort((-brightness, tile))
    _, starts, counts = np.unique(tile[order], return_index=True, return_counts=True)
    return [np.where(counts > n, order.take(starts + n, mode="clip"), -1) for n in range(3)]


def _moments(at: Round, one: Shaped, other: Shaped, is_pair: Bools) -> tuple[Moments, Floats, Floats]:
    """With the log odds of those that are pairs, and the ln m of the rest."""
    log_odds, apart = np.log(one.flux / other.flux), one.x - other.x + 1j * (one.y - other.y)
    share = expit(log_odds[:, at.problem.sources.leading_band])
    major, minor, angle = ellipses.axes_of(ellipses.spread_of(np.where(is_pair[:, None], 0, one.shape)))
    major, minor = (major / FWHM_PER_SIGMA) ** 2, (minor / FWHM_PER_SIGMA) ** 2
    moments = Moments(
        one.x + 1j * one.y - is_pair * (1 - share) * apart,
        np.where(is_pair[:, None], one.flux + other.flux, one.flux / _growth(at, minor)),
        np.where(is_pair, np.sqrt(share * (1 - share)) * apart, np.sqrt(major - minor) * np.exp(1j * angle)),
        one.identity,
    )
    return moments, log_odds, np.log(minor)


def _pairs(at: Round, shared: Moments, held: Floats, holds: Bools) -> tuple[Shaped, Shaped, Floats]:
    """The brighter points, the fainter ones, and each pair's log density."""
    prior, (count, bands) = at.problem.sources, shared.flux.shape
    root = np.zeros((bands, bands))  # of the log odds. A difference of two colours has twice their variance
    root[1:, 1:] = 2**0.5 * colors.covariance_root(at.state["color_log_width"], at.state["color_partial"])
    root[:, 0] = LOG_ODDS_SD
    log_odds = at.rng.standard_normal((count, bands)) @ root.T
    log_odds[OPTIONS * np.flatnonzero(holds)] = held
    share = expit(log_odds[:, prior.leading_band])
    apart, fluxes = shared.q / np.sqrt(share * (1 - share)), shared.flux * expit([log_odds, -log_odds])
    places = shared.centroid + np.array([1 - share, -share]) * apart
    is_swapped, each = prior.brightness(fluxes[0]) < prior.brightness(fluxes[1]), np.arange(count)
    shape = np.broadcast_to(ellipses.POINT, (count, 3))
    brighter, fainter = (
        Shaped(places[side, each].real, places[side, each].imag, fluxes[side, each], identity, shape)
        for side, identity in ((1 * is_swapped, shared.identity), (1 - is_swapped, 0 * shared.identity))
    )
    return brighter, fainter, -np.log(share * (1 - share)) - colors.log_usual(log_odds, root)


def _resolved(at: Round, shared: Moments, held: Floats, holds: Bools) -> tuple[Shaped, Floats]:
    """With each one's log density."""
    assert at.problem.resolved
    squared, least = np.abs(shared.q) ** 2, (at.problem.resolved.sizes[0] / FWHM_PER_SIGMA) ** 2
    typical = np.log(MINOR_SHARES[0] * squared + MINOR_SHARES[1] * least)
    log_minor = at.rng.normal(typical, LOG_MINOR_SD)
    log_minor[OPTIONS * np.flatnonzero(holds)] = held
    minor = np.exp(log_minor)
    shape = ellipses.shape_of(ellipses.of_offsets(shared.q.real, shared.q.imag) + np.outer(minor, [1, 0, 1]))
    sources = Shaped(
        shared.centroid.real, shared.centroid.imag, shared.flux * _growth(at, minor), shared.identity, shape
    )
    log_jacobian = np.log(2 * squared * minor) - ellipses.log_volume(shape)
    return sources, log_jacobian - colors.log_usual(
        (log_minor - typical)[:, None], np.array([[LOG_MINOR_SD]])
    )


def _growth(at: Round, minor: Floats) -> Floats:
    """(source, band): its flux over that of the pair that fits it best."""
    beams = np.array([band.reference_fwhm for band in at.problem.bands]) / FWHM_PER_SIGMA
    return np.asarray(1 + minor[:, None] / (2 * beams**2))
