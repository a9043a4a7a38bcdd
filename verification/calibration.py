"""Simulation-based calibration: every hyperparameter is inferred, on skies drawn from the prior.

usage: python -m verification.calibration [PROBLEMS] [--octaves] [--sources] [--list] [--fields]

If the sampler is exact, the truth's rank among posterior draws is uniform for every quantity.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from pcatde_dist.config.limits import MAX_SIGNAL_TO_NOISE
from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.model import hyperpriors as hyper
from pcatde_dist.model.ellipses import axes_of
from pcatde_dist.model.listing import log_listed
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import KnownSources, Problem
from pcatde_dist.model.state import KNOWN_RESOLVED_SHARE, Shaped, stated_values
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse import update as diffuse
from pcatde_dist.sampler.fields.strengths import first_settled
from verification.gaussian_fields import draw_maps, strong_fields, with_fields
from verification.integration import linear_model
from verification.lists import draw_faint, draw_short_list, with_listing
from verification.populations import (
    draw_fluxes,
    draw_places,
    draw_resolved,
    draw_shapes,
    points,
    with_rare_colors,
    with_resolved,
)
from verification.problems import blank_problem, observe, with_optics

SHORTEST, KEPT, FEWEST_EFFECTIVE = 80, 15, 8  # draws
LEVEL = 0.01  # family-wise
CERTAIN = 3  # known sources in every sky


def blank():
    problem = blank_problem(3, (10, 12), noise=0.8, penalty=0.25)
    sources = replace(problem.sources, breaks=(2.5,), later_slopes=(2.5,), confusion_flux=0.75)
    flux_priors = np.array([np.nan, np.nan, 1.0]), np.array([np.nan, np.nan, 0.5])
    known = KnownSources(
        tuple("pqr"),
        np.array([2.5, 8.2, 7.0]),
        np.array([3.0, 6.5, 5.0]),
        np.array([0.02, 0.3, 0.5]),
        *flux_priors,
    )
    others = ("b", "c")
    inferred = dict.fromkeys(("slope", "color_correlation", "fourier_rms", "fourier_index"), ())
    inferred |= dict.fromkeys(("color_ratio", "color_dex", "fourier_color"), others) | {
        "error_scale": ("a", "c")
    }
    return replace(problem, sources=sources, known=known, inferred=inferred)


def with_list(problem):
    """Its known sources become certain, and each sky adds a list to them."""
    priors = {"log_flux_mean": np.full(3, 1.0), "log_flux_sd": np.full(3, 0.5)}
    return with_listing(replace(problem, known=replace(problem.known, **priors)))


def draw_counts(prior, rng):
    """Slopes, dN/dS over the whole domain at the knots, and fluxes."""
    while True:
        middle = rng.normal(prior.slope, hyper.SLOPE_SD)
        slopes = middle + rng.normal(0, hyper.SLOPE_CHANGE_SD, 3) * [1, 0, 1]
        if slopes[-1] > hyper.MIN_LAST_SLOPE:
            break
    knots, power = prior.knots, 1 - slopes
    heights = np.cumprod([1, *(knots[1:] / knots[:-1]) ** -slopes[:-1]])
    ends = np.append((knots[1:] / knots[:-1]) ** power[:-1], 0)
    numbers = heights * knots * (ends - 1) / power
    scale = rng.exponential(1 / np.expm1(prior.penalty)) / numbers[1:].sum()
    segment = np.repeat(range(3), rng.poisson(scale * numbers))
    flux = knots[segment] * (1 + rng.random(len(segment)) * (ends[segment] - 1)) ** (1 / power[segment])
    return slopes, scale * heights, flux


class Drawn(NamedTuple):
    problem: Problem  # with the list that was drawn
    sources: Shaped
    state: dict  # of the colours and the resolved sources
    truth: dict


def draw_sources(problem, rng, settled=None):
    """The sources, and the truth of their priors. None if they must be drawn again."""
    prior, known, is_rare = problem.sources, problem.known, problem.sources.band_weights is not None
    slopes, counts, level = draw_counts(prior, rng)
    state = {
        "color_mean": rng.normal(prior.color_mean, hyper.LOG_RATIO_SD),
        "color_drift": rng.normal(0, hyper.DRIFT_SD * is_rare, 2),
        "rare_share": is_rare * rng.beta(*hyper.RARE_SHARE_BETA),
    }
    widths = np.sqrt(prior.color_covariance.diagonal()) * rng.lognormal(0, hyper.LOG_DEX_SD, 2)
    while abs(angle := rng.normal(0, hyper.PARTIAL_CORRELATION_SD)) > hyper.max_partial(problem):
        pass
    covariance = np.outer(widths, widths) * np.where(np.eye(2), 1, np.tanh(angle))
    known_mean = rng.normal(np.log(prior.min_flux), hyper.KNOWN_LOG_FLUX_SD)
    known_width = rng.lognormal(0, hyper.KNOWN_LOG_WIDTH_SD)
    scale = np.nan_to_num(known.log_flux_sd, nan=known_width) * np.sqrt(3) / np.pi
    known_flux = np.exp(rng.logistic(np.nan_to_num(known.log_flux_mean, nan=known_mean), scale))
    fluxes = draw_fluxes(prior, state, covariance, known_flux, rng, is_known=True)
    listed = points(*rng.normal([known.x, known.y], known.position_sd), fluxes, np.arange(1, 4))
    parts = [
        listed,
        points(
            *draw_places(problem.domain, len(level), rng), draw_fluxes(prior, state, covariance, level, rng)
        ),
    ]
    truth = {
        "counts": counts / problem.domain.area,
        "slope": slopes,
        "color_ratio": np.exp(state["color_mean"]),
        "color_dex": widths / np.log(10),
        "color_correlation": np.tanh(angle),
        "certain_flux": fluxes,
        "certain_x": listed.x,
    }
    if is_rare:
        truth |= {"color_drift": state["color_drift"] / np.log(10), "rare_share": state["rare_share"]}
    if resolved := problem.resolved:
        state |= settled.as_state()
        state["resolved_counts"] = rng.gamma(
            hyper.RESOLVED_COUNT_SHAPE, resolved.counts / hyper.RESOLVED_COUNT_SHAPE
        )
        state["resolved_tail"] = rng.gamma(hyper.RESOLVED_TAIL_SHAPE, 1 / hyper.RESOLVED_TAIL_SHAPE)
        parts.append(draw_resolved(problem, state, covariance, rng))
        shapes, floors = draw_shapes(
            problem,
            state,
            listed.x,
            listed.y,
            rng.choice(2, 3, p=resolved.counts / resolved.counts.sum()),
            rng,
        )
        is_wide, is_allowed = (
            rng.random(3) < KNOWN_RESOLVED_SHARE,
            resolved.domain.contains(listed.x, listed.y),
        )
        if (is_wide & ~(is_allowed & (prior.brightness(fluxes) > floors))).any():
            return None
        listed.shape[is_wide] = shapes[is_wide]
        truth |= {
            "n_resolved": is_wide.sum() + len(parts[-1].x),
            "resolved_counts": state["resolved_counts"],
            "resolved_slope": 1 + state["resolved_tail"],
        }
    sources = Shaped.joined(*parts)
    if known.follows_listing:
        state["listing"] = rng.normal(stated_values(problem)["listing"], hyper.LISTING_SDS)
        faint = draw_faint(problem, state, covariance, counts[0] * prior.knots[0], rng)
        if not (with_rows := draw_short_list(problem, state, Shaped.joined(sources, faint), rng)):
            return None
        problem, sources, truth["n_empty"] = with_rows
        truth["listed_share"] = np.exp(log_listed(state["listing"], prior.log_knots))
        truth["listed_flux"] = sources.flux[sources.identity > CERTAIN].sum(0)
    else:
        truth |= {"known_median_flux": np.exp(known_mean), "known_dex": known_width / np.log(10)}
    is_counted = problem.is_certain(sources.identity) | (prior.brightness(sources.flux) >= prior.min_flux)
    counted = sources.flux[is_counted]
    truth |= {"n_sources": len(counted), "total_flux": counted.sum(0)} | extremes(problem, sources.catalog)
    state |= {"color_log_width": np.log(widths), "color_partial": np.array([angle])}
    return Drawn(problem, sources, state, truth)


def extremes(problem, catalog):
    catalog = catalog.take(catalog.is_lit)
    found = {
        "brightest_flux": catalog.flux[:, 0].max(),
        "reddest": (catalog.flux[:, 2] / catalog.flux[:, 0]).max(),
    }
    if not problem.resolved:
        return found
    major, minor, _ = axes_of(catalog.spreads)
    return found | {
        "longest_axis": major.max(),
        "widest_axis": minor.max(),
        "resolved_flux": catalog.flux[catalog.is_resolved, 0].sum(),
    }


def draw_sky(problem, rng, settled=None):
    """The observed problem, and the truth under the store's names."""
    while not (drawn := draw_sources(problem, rng, settled)):
        pass
    problem = drawn.problem
    catalog, truth, fourier = drawn.sources.catalog, drawn.truth, problem.fourier
    rms, index = fourier.rms * rng.lognormal(0, hyper.LOG_RMS_SD), rng.normal(fourier.index, hyper.INDEX_SD)
    colors = fourier.colors * rng.normal(1, hyper.FOURIER_COLOR_SHARE * np.array([0, 1, 1]))
    design, means, variances = linear_model(
        replace(problem, fourier=replace(fourier, rms=rms, index=index, colors=colors))
    )
    values = rng.normal(means, np.sqrt(variances))
    scales = np.where([1, 0, 1], rng.gamma(hyper.ERROR_SHAPE, 1 / hyper.ERROR_SHAPE, 3) ** -0.5, 1)
    levels = np.split(design @ values, np.cumsum([band.usable.sum() for band in problem.bands]))
    extra = [np.zeros(band.image.shape) for band in problem.bands]
    for image, band, level in zip(extra, problem.bands, levels, strict=False):
        image[band.usable] = level
    background, white = values[:3], problem
    if settled:
        _, images, white = draw_maps(problem, settled, rng)
        extra = [image + more for image, more in zip(images, extra, strict=True)]
        background = background + [
            image[band.usable].mean() for image, band in zip(images, white.bands, strict=True)
        ]
    optics = OpticsTerms(problem)
    terms = rng.normal(optics.prior_mean)
    extra = [image + optics.render(b, terms) for b, image in enumerate(extra)]
    noisy = tuple(replace(band, error=band.error * s) for band, s in zip(white.bands, scales, strict=True))
    seen = observe(replace(problem, bands=noisy), catalog, rng, extra).bands
    bands = tuple(replace(band, image=other.image) for band, other in zip(problem.bands, seen, strict=True))
    return replace(problem, bands=bands), truth | {
        "background": background,
        "template_amplitude": values[3],
        "fourier_rms": rms,
        "fourier_index": index,
        "fourier_color": colors,
        "error_scale": scales,
    } | ({"optics_term": terms} if optics.size else {})


def is_accepted(problem):
    """The prior's tail reaches past the brightest map that a run takes. To refuse data biases no rank."""
    return all(np.nanmax(np.abs(band.image) / band.error) < MAX_SIGNAL_TO_NOISE for band in problem.bands)


def independent_draws(problem, names, seed, doublings, settled):
    """KEPT draws of each quantity. The chain is doubled while it mixes slowly, and its start dropped."""
    sampler = Sampler(problem)
    state, parts = sampler.start(seed, 0, settled), []
    for doubling in range(doublings + 1):
        state, (values, catalogs) = sampler.advance(state, SHORTEST << max(doubling - 1, 0))
        each = [extremes(problem, catalog) for catalog in catalogs]
        values |= {name: np.array([found[name] for found in each]) for name in each[0]}
        flux, x = values["known_flux"], values["known_x"]
        values |= {"certain_flux": flux[:, :CERTAIN], "certain_x": x[:, :CERTAIN]}
        values["listed_flux"] = flux[:, CERTAIN:].sum(1)
        parts.append(np.hstack([values[name].reshape(len(catalogs), -1) for name in names]))
        draws = np.vstack(parts)[(SHORTEST << doubling) // 4 :]
        if np.nanmin(mixing(draws.T[:, None]).ess) > FEWEST_EFFECTIVE:
            break
    return draws[:: len(draws) // KEPT]


def ranks(seed, assume=lambda problem: problem, doublings=3, fields=False, sources=False, listed=False):
    """Of the truth among the draws, with ties broken at random. `assume` may give the fit another prior."""
    rng = np.random.default_rng(seed)
    problem, settled = with_optics(blank()), None
    if fields:
        problem = with_optics(with_resolved(with_rare_colors(with_fields(blank()))))
        settled = strong_fields(problem)
    elif sources or listed:
        problem = with_fields(blank(), cloud_colors=None, correlated=(), rescaled=())
        problem = with_resolved(with_rare_colors(problem))
        settled = first_settled(problem)
    skies = (draw_sky(with_list(problem) if listed else problem, rng, settled) for _ in count())
    problem, truth = next(sky for sky in skies if is_accepted(sky[0]))
    with threadpool_limits(1):
        draws = independent_draws(assume(problem), truth, seed, doublings, settled)
    labelled = {
        f"{name}[{n}]": value for name, true in truth.items() for n, value in enumerate(np.ravel(true))
    }
    return {
        label: (column < value).sum() + rng.integers((column == value).sum() + 1)
        for (label, value), column in zip(labelled.items(), draws.T, strict=True)
    }


def p_values(rows, bins):
    """Of a chi-squared test of uniformity, for each quantity."""
    binned = {name: [row[name] * bins // (KEPT + 1) for row in rows] for name in rows[0]}
    return {name: stats.chisquare(np.bincount(b, minlength=bins)).pvalue for name, b in binned.items()}


def is_uniform(found):
    return min(found.values()) > LEVEL / len(found)


def use_octaves():
    diffuse.DENSE_ORDER = 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("problems", type=int, nargs="?", default=500)
    parser.add_argument("--octaves", action="store_true", help="move the diffuse field as on a large map")
    parser.add_argument(
        "--fields", action="store_true", help="add every Gaussian field too, at given strengths"
    )
    parser.add_argument("--sources", action="store_true", help="add rare colours and resolved sources")
    parser.add_argument("--list", action="store_true", help="add those, and a list with empty places")
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    with ProcessPoolExecutor(initializer=use_octaves if given.octaves else None) as pool:
        rank = partial(ranks, fields=given.fields, sources=given.sources, listed=given.list)
        rows = list(pool.map(rank, range(given.first_seed, given.first_seed + given.problems)))
    found = p_values(rows, KEPT + 1)
    for name, p in found.items():
        print(f"{name:24} p = {p:.4f}  {np.bincount([row[name] for row in rows], minlength=KEPT + 1)}")
    print(
        f"{len(rows)} problems, {len(found)} quantities: {'uniform' if is_uniform(found) else 'NOT uniform'}"
    )
    sys.exit(not is_uniform(found))
