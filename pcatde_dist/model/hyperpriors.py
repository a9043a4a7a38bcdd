"""The weak priors on whatever a config leaves out."""

import math
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import RARE_SHARE, State, stated_values

# Standard deviations of normals, which are centred on the stated values unless it says otherwise.
SLOPE_SD = 1.0  # of the slope at min_flux
SLOPE_CHANGE_SD = 0.7  # from one segment to the next, about 0
LOG_RATIO_SD = 1.0  # of the mean of ln(flux / reference flux)
DRIFT_SD = 0.7  # of its change from the floor to the brightest sources
LOG_DEX_SD = 0.7  # of the logarithm of its scatter
PARTIAL_CORRELATION_SD = 1.5  # of artanh of each partial correlation, about 0
KNOWN_LOG_FLUX_SD = 3.0  # of the known sources' median ln flux
KNOWN_LOG_WIDTH_SD = 0.7  # of the logarithm of the width of their ln flux
LISTING_SDS = np.array([2.0, 2.0, 0.8])
LOG_RMS_SD = 2.0
INDEX_SD = 0.7
FOURIER_COLOR_SHARE = 0.5  # a colour factor's standard deviation over its stated value

MIN_LAST_SLOPE = 1.2  # of inferred counts, which keeps the number of bright sources finite
MAX_PARTIAL_CORRELATION = 0.99  # no real colours lie on a line, and chains crawl where they nearly do
ERROR_SHAPE = 2.0  # 1 / error_scale^2 has a gamma distribution of this shape, and mean 1
RESOLVED_COUNT_SHAPE, RESOLVED_TAIL_SHAPE = 0.5, 4.0  # likewise, with the stated values for their means
RARE_SHARE_BETA = (1.0, 1 / RARE_SHARE - 1)  # a beta distribution, with the stated value for its mean


class Normal(NamedTuple):
    """The elements of `weights @ values - offsets` are independent standard normals."""

    weights: Floats
    offsets: Floats

    @classmethod
    def about(cls, center: Floats, sd: Floats | float) -> "Normal":
        return cls(np.eye(center.size) / sd, center.ravel() / sd)

    def log_density(self, values: Floats) -> float:
        return -float(np.square(self.weights @ values.ravel() - self.offsets).sum()) / 2


def normal_hyperpriors(problem: Problem) -> dict[str, Normal]:
    """By the state's names. A fixed hyperparameter never moves, so its term is a constant."""
    stated = stated_values(problem)
    widths: dict[str, Floats | float] = {
        "color_mean": LOG_RATIO_SD,
        "color_drift": DRIFT_SD,
        "color_log_width": LOG_DEX_SD,
        "known_log_median": KNOWN_LOG_FLUX_SD,
        "known_log_width": KNOWN_LOG_WIDTH_SD,
        "listing": LISTING_SDS,
        "fourier_log_rms": LOG_RMS_SD,
        "fourier_index": INDEX_SD,
        "fourier_color": np.where(
            problem.infers_in_bands("fourier_color"), FOURIER_COLOR_SHARE * stated["fourier_color"], np.inf
        ),
    }
    return {name: Normal.about(stated[name], sd) for name, sd in widths.items()} | {
        "color_partial": Normal.about(0 * stated["color_partial"], _partial_correlation_sds(problem)),
        "slope": _slope_prior(problem),
    }


def log_hyperprior(problem: Problem, state: State) -> float:
    is_too_correlated = (np.abs(state["color_partial"]) > max_partial(problem)).any()
    if is_too_correlated or state["slope"][-1] < min_last_slope(problem):
        return -np.inf
    value = sum(prior.log_density(state[name]) for name, prior in normal_hyperpriors(problem).items())
    some, others = RARE_SHARE_BETA
    value += (some - 1) * math.log(state["rare_share"] or 1) + (others - 1) * math.log1p(-state["rare_share"])
    if problem.resolved:
        value += _log_gamma(state["resolved_counts"] / problem.resolved.counts, RESOLVED_COUNT_SHAPE)
        value += _log_gamma(state["resolved_tail"], RESOLVED_TAIL_SHAPE)
    scale = state["error_scale"]
    return float(value - np.sum((2 * ERROR_SHAPE + 1) * np.log(scale) + ERROR_SHAPE / scale**2))


def min_last_slope(problem: Problem) -> float:
    return MIN_LAST_SLOPE if "slope" in problem.inferred else 1.0


def max_partial(problem: Problem) -> float:
    """Of artanh of a partial correlation. The ideal model has no limit, and nor has a stated value."""
    is_limited = problem.fields and "color_correlation" in problem.inferred
    return float(np.arctanh(MAX_PARTIAL_CORRELATION)) if is_limited else np.inf


def _log_gamma(over_mean: Floats, shape: float) -> float:
    return float(np.sum((shape - 1) * np.log(over_mean) - shape * over_mean))


def _partial_correlation_sds(problem: Problem) -> Floats:
    """Each leaves less of a colour free, so with many bands, equal priors would leave the last ones none."""
    given = np.tril_indices(len(problem.bands) - 1, -1)[1]  # how many colours each is conditioned on
    return np.asarray(PARTIAL_CORRELATION_SD / (1 + problem.sources.tapers_correlations * given))


def _slope_prior(problem: Problem) -> Normal:
    prior = problem.sources
    each = np.eye(len(prior.knots))
    weights = np.vstack([each[prior.first_counted] / SLOPE_SD, np.diff(each, axis=0) / SLOPE_CHANGE_SD])
    return Normal(weights, each[0] * prior.slope / SLOPE_SD)
