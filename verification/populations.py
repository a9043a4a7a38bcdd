"""Rare colours and resolved sources, and draws from their priors that owe nothing to the sampler."""

from dataclasses import replace

import numpy as np

from pcatde_dist.model.colors import DRIFT_POWER, FAINT_RARITY, RARE_SD
from pcatde_dist.model.problem import KnownSources, ResolvedPrior
from pcatde_dist.model.source_prior import CLOUD_SIGMAS, ELLIPTICITY_SD
from pcatde_dist.model.state import Shaped


def with_rare_colors(problem):
    """Each band gives some sources their brightness."""
    weights = np.array([1.0, 1.1, 1.5])[: len(problem.bands)]
    inferred = problem.inferred | {"color_drift": tuple(problem.band_names[1:])}
    return replace(problem, sources=replace(problem.sources, band_weights=weights), inferred=inferred)


def with_resolved(problem, counts=(0.5, 0.3)):
    domain = problem.domain.without_margin(problem.bands[0].usable)
    prior = ResolvedPrior(
        domain,
        sizes := np.array([0.8, 2.0, 4.0]),
        np.array(counts),
        (1 + sizes / 4) * problem.sources.knots[0],
    )
    return replace(problem, resolved=prior)


def with_known(problem, count):
    """Well inside the map, each with a flux prior of its own."""
    rows, columns = problem.bands[0].image.shape
    x, y = np.random.default_rng(0).uniform(4, (columns - 5, rows - 5), (count, 2)).T
    each = np.array([[0.4], [np.log(2 * problem.sources.min_flux)], [0.8]]).repeat(count, 1)
    return replace(problem, known=KnownSources(tuple(map(str, range(count))), x, y, *each))


def draw_fluxes(prior, state, covariance, level, rng, is_known=False):
    """`level` is the brightness or, for known sources, the reference flux."""
    count, bands = len(level), len(covariance) + 1
    drift = 1 - (level[:, None] / prior.knots[0]).clip(1) ** -DRIFT_POWER
    colors = (
        state["color_mean"]
        + drift * state["color_drift"]
        + rng.standard_normal((count, bands - 1)) @ np.linalg.cholesky(covariance).T
    )
    rare = np.append(0, prior.color_mean) + rng.normal(0, RARE_SD, (count, bands))
    share = state["rare_share"] * np.interp(drift**3, (0, 1), (FAINT_RARITY, 1))
    flux = np.exp(np.where(rng.random((count, 1)) < share, rare, np.insert(colors, 0, 0, 1)))
    weights = np.eye(bands)[0] if is_known or prior.band_weights is None else prior.band_weights
    return flux * (level / (flux * weights).max(1))[:, None]


def draw_places(domain, count, rng):
    pixels = np.argwhere(domain.mask)[rng.integers(domain.area, size=count)]
    y, x = (pixels - domain.border + rng.uniform(-0.5, 0.5, (count, 2))).T
    return x.copy(), y.copy()


def draw_shapes(problem, state, x, y, size_bins, rng):
    """And the floor of each."""
    edges, lattice = np.log(problem.resolved.sizes), problem.fields.lattice
    log_size = rng.uniform(edges[size_bins], edges[size_bins + 1])
    shape = np.column_stack([log_size, rng.normal(0, ELLIPTICITY_SD, (len(size_bins), 2))])
    column, row = np.rint(lattice.from_reference(x, y)).astype(int)
    error = (
        np.interp(log_size, edges, state["settled.cloud_error"] ** 0.5) ** 2
        * state["settled.envelope"][row, column]
    )
    least = np.interp(log_size, edges, problem.resolved.floors**0.5) ** 2
    return shape, np.maximum(least, CLOUD_SIGMAS * error) / problem.resolved.seen(x, y, log_size)


def draw_resolved(problem, state, covariance, rng):
    counts = rng.poisson(state["resolved_counts"])
    x, y = draw_places(problem.resolved.domain, counts.sum(), rng)
    shape, floor = draw_shapes(problem, state, x, y, np.repeat(range(len(counts)), counts), rng)
    level = floor * (1 + rng.pareto(state["resolved_tail"], len(floor)))
    return Shaped(
        x, y, draw_fluxes(problem.sources, state, covariance, level, rng), np.zeros(len(x), np.int32), shape
    )


def draw_known(problem, state, covariance, rng):
    """Those of `with_known`. One that is resolved under its floor is drawn again."""
    known, prior, parts = problem.known, problem.sources, []
    left = np.arange(len(known.x))
    while count := len(left):
        x, y = rng.normal([known.x[left], known.y[left]], known.position_sd[left])
        level = np.exp(rng.logistic(known.log_flux_mean[left], known.log_flux_sd[left] * 3**0.5 / np.pi))
        drawn = points(x, y, draw_fluxes(prior, state, covariance, level, rng, is_known=True), left + 1)
        again = np.zeros(count, bool)
        if resolved := problem.resolved:
            size_bins = rng.choice(len(resolved.counts), count, p=resolved.counts / resolved.counts.sum())
            shapes, floors = draw_shapes(problem, state, x, y, size_bins, rng)
            is_wide = rng.random(count) < state["known_resolved_share"]
            drawn.shape[is_wide], again = shapes[is_wide], is_wide & (prior.brightness(drawn.flux) < floors)
        parts.append(drawn.take(~again))
        left = left[again]
    return Shaped.joined(*parts)


def points(x, y, flux, identity=0):
    return Shaped(x, y, flux, np.full(len(x), identity, np.int32), np.tile([-np.inf, 0, 0], (len(x), 1)))
