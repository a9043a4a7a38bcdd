"""The prior of each source: by area, by the logarithm of each flux and, if it is resolved, by its shape."""

from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model import colors, counts, listing
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.problem import KnownSources, Problem, SourcePrior
from pcatde_dist.model.state import Shaped, Sources, State

CLOUD_SIGMAS = 5.0  # a cloud's own ridges and clumps are far from Gaussian, and reach nearly this high
ELLIPTICITY_SD = 0.3  # of `plus` and of `cross`, which makes the median axis ratio 2


def log_intensity(problem: Problem, state: State, sources: Shaped) -> Floats:
    """A certain source's lacks its constant factors. Any other listed one's is over that of an empty row."""
    value, is_resolved = np.empty(len(sources.x)), sources.is_resolved
    for which, of_kind in ((~is_resolved, _log_points), (is_resolved, _log_resolved)):
        if which.any():
            value[which] = of_kind(problem, state, sources.take(which))
    is_certain = problem.is_certain(sources.identity)
    if known := problem.known:
        value[is_certain] += _log_certain(known, state, sources.take(is_certain))
        value[(sources.identity == 0) & known.complete] = -np.inf
    if problem.infers_listing:
        value[~is_certain] += _log_listing(problem, state, sources.take(~is_certain))
    if len(problem.bands) > 1:
        value += color_kinds(problem.sources, state, sources.flux, is_certain).log_density
    return value


def is_counted(problem: Problem, sources: Shaped) -> Bools:
    """In `n_sources` and `total_flux`."""
    prior, is_bright = problem.sources, problem.sources.brightness(sources.flux) >= problem.sources.min_flux
    of_known = is_bright | problem.is_certain(sources.identity)
    return np.where(sources.identity > 0, of_known, prior.is_counted(sources.flux))


def uncounted_area(problem: Problem, state: State) -> float:
    """Of the listed sources under the floor, in the unit of `counts.areas`."""
    if not problem.infers_listing:
        return 0.0
    return listing.faint_moment(state["listing"], problem.sources.log_knots[0], 0)


def lens_crowding(problem: Problem, points: Sources | Shaped) -> Floats:
    """(lens, point): the lens's factor on each one's prior. Those that are certain to exist have none."""
    assert problem.lens
    brightness = problem.sources.brightness(points.flux)
    crowding = problem.lens.crowding_at(problem.domain.pixel(points.x, points.y), brightness)
    return np.where(problem.is_certain(points.identity), 1, crowding)


def point_offset_scales(problem: Problem) -> Floats:
    """Of a point from its listed place, by identity. No list and map agree exactly."""
    stated = np.append(np.inf, problem.known.position_sd if problem.known else ())
    return np.asarray(np.hypot(stated, listing.OF_BEAM * problem.fwhm * problem.may_be_empty))


def squared_offset_scale(problem: Problem, sources: Shaped) -> Floats:
    """It is infinite for a blind source."""
    of_size = listing.OF_SIZE * np.exp(sources.shape[:, 0]) * problem.may_be_empty[sources.identity]
    return np.asarray(point_offset_scales(problem)[sources.identity] ** 2 + of_size**2)


def resolved_floor(problem: Problem, state: State, x: Floats, y: Floats, log_size: Floats) -> Floats:
    """On the brightness. It is higher where the cloud is strong, and where the source runs off the map."""
    assert problem.resolved and problem.fields
    settled, edges = Settled.of(state), problem.resolved.log_sizes
    least, of_cloud = (
        np.interp(log_size, edges, np.sqrt(each)) ** 2
        for each in (problem.resolved.floors, settled.cloud_error)
    )
    of_cloud *= CLOUD_SIGMAS * problem.fields.lattice.at_nearest_sites(settled.envelope, x, y)
    return np.asarray(np.maximum(least, of_cloud) / problem.resolved.seen(x, y, log_size))


def log_over_floor(problem: Problem, state: State, resolved: Shaped) -> Floats:
    floor = resolved_floor(problem, state, resolved.x, resolved.y, resolved.shape[:, 0])
    return np.log(problem.sources.brightness(resolved.flux) / floor)


def log_ellipticity(shape: Floats) -> Floats:
    return np.asarray(
        -np.square(shape[:, 1:] / ELLIPTICITY_SD).sum(1) / 2 - np.log(2 * np.pi * ELLIPTICITY_SD**2)
    )


def _log_points(problem: Problem, state: State, points: Shaped) -> Floats:
    prior, slope = problem.sources, state["slope"]
    log_brightness = np.log(prior.brightness(points.flux))
    of_counts = counts.log_height(log_brightness, prior.log_knots, slope)
    of_counts += counts.log_density(problem, slope, float(state["mean_count"]))
    excess = log_brightness - prior.log_knots[0]
    of_counts += (1 - listing.FAINT_SLOPE) * np.minimum(excess, 0)
    of_counts[excess < np.log(listing.FAINTEST) * (points.identity > 0)] = -np.inf
    if problem.lens:
        of_counts += np.log(problem.lens.shares(state["lens"]) @ lens_crowding(problem, points))
    value = np.where(problem.is_certain(points.identity), np.log1p(-state["known_resolved_share"]), of_counts)
    return np.where(problem.domain.contains(points.x, points.y), value, -np.inf)


def _log_resolved(problem: Problem, state: State, resolved: Shaped) -> Floats:
    """Uniform in ln size within each bin, and a power law in the brightness over the floor."""
    assert problem.resolved
    domain, edges, tail = problem.resolved.domain, problem.resolved.log_sizes, state["resolved_tail"]
    log_size, excess = resolved.shape[:, 0], log_over_floor(problem, state, resolved)
    size_bin, usual = problem.resolved.size_bin(log_size), problem.resolved.counts
    of_counts = np.log(state["resolved_counts"][size_bin] * tail / domain.area) - tail * excess
    certain = np.log(state["known_resolved_share"] * usual[size_bin] / usual.sum())
    value = np.where(problem.is_certain(resolved.identity), certain, of_counts)
    value -= np.log(np.diff(edges)[size_bin])
    is_allowed = (excess >= 0) & (edges[0] <= log_size) & (log_size <= edges[-1])
    is_allowed &= domain.contains(resolved.x, resolved.y)
    return np.where(is_allowed, value + log_ellipticity(resolved.shape), -np.inf)


def _log_listing(problem: Problem, state: State, sources: Shaped) -> Floats:
    """The chance of being listed or not, as each is, and the density of a listed one's offset."""
    assert problem.known
    level, is_listed = np.log(problem.sources.brightness(sources.flux)), sources.identity > 0
    value, listed = listing.log_unlisted(state["listing"], level), sources.take(is_listed)
    dx, dy = listed.x - problem.known.x[listed.identity - 1], listed.y - problem.known.y[listed.identity - 1]
    value[is_listed] = (
        listing.log_listed(state["listing"], level[is_listed])
        + listing.log_offset(dx**2 + dy**2, squared_offset_scale(problem, listed))
        - np.log(state["mean_empty"] / problem.domain.area)
    )
    return value


def _log_certain(known: KnownSources, state: State, sources: Shaped) -> Floats:
    """Of the position and the reference flux."""
    n = sources.identity - 1
    distance = np.hypot(sources.x - known.x[n], sources.y - known.y[n]) / known.position_sd[n]
    shares = np.isnan(known.log_flux_mean[n])
    mean = np.where(shares, state["known_log_median"], known.log_flux_mean[n])
    sd = np.where(shares, np.exp(state["known_log_width"]), known.log_flux_sd[n])
    return np.asarray(counts.log_logistic(np.log(sources.flux[:, 0]), mean, sd) - distance**2 / 2)


def governing_flux(prior: SourcePrior, flux: Floats, is_certain: Bools) -> Floats:
    """Whichever one each source's prior is of."""
    return np.where(is_certain, flux[:, 0], prior.brightness(flux))


def drift_shares(prior: SourcePrior, flux: Floats, is_certain: Bools) -> Floats:
    return colors.drifted(governing_flux(prior, flux, is_certain) / prior.knots[0])


class ColorKinds(NamedTuple):
    """Of each source."""

    log_usual: Floats  # the density of its colours and of its being usual
    log_rare: Floats  # the same for its being rare
    drift: Floats  # its share of it
    offsets: Floats  # of its colours, from the usual ones at its brightness

    @property
    def log_density(self) -> Floats:
        return np.asarray(np.logaddexp(self.log_usual, self.log_rare))


def color_kinds(prior: SourcePrior, state: State, flux: Floats, is_certain: Bools) -> ColorKinds:
    given, drift = colors.of_fluxes(flux), drift_shares(prior, flux, is_certain)
    offsets = given - (state["color_mean"] + drift[:, None] * state["color_drift"])
    share = state["rare_share"] * colors.rarity(drift)
    root = colors.covariance_root(state["color_log_width"], state["color_partial"])
    usual = np.log1p(-share) + colors.log_usual(offsets, root)
    rare = (np.log(share) if state["rare_share"] else -np.inf) + colors.log_rare(given - prior.color_mean)
    return ColorKinds(usual, rare, drift, offsets)


def draw_fluxes(prior: SourcePrior, state: State, brightness: Floats, rng: np.random.Generator) -> Floats:
    """Of blind sources that are so bright, with colours from their prior."""
    normals = rng.standard_normal((len(brightness), len(prior.color_mean) + 1))
    drift = colors.drifted(brightness / prior.knots[0])[:, None]
    usual = state["color_mean"] + drift * state["color_drift"]
    usual += normals[:, 1:] @ colors.covariance_root(state["color_log_width"], state["color_partial"]).T
    rare = prior.color_mean + colors.RARE_SD * (normals[:, 1:] - normals[:, :1])
    is_rare = rng.random((len(brightness), 1)) < state["rare_share"] * colors.rarity(drift)
    flux = np.exp(np.column_stack([0 * brightness, np.where(is_rare, rare, usual)]))
    return np.asarray(flux * (brightness / prior.brightness(flux))[:, None])
