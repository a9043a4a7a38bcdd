"""A broken power law for the blind sources' brightness, and a logistic in ln flux for the known ones.

The power law's "height" is dN / d ln S over its value at the first knot.
"""

import math

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.problem import Problem

LOGISTIC_RATE = np.pi / 3**0.5  # of a logistic distribution whose standard deviation is 1


def log_height(log_flux: Floats, log_knots: Floats, slope: Floats) -> Floats:
    """For fluxes from the first knot up."""
    spans = np.append(np.diff(log_knots), np.inf)
    return np.asarray(np.clip(log_flux[:, None] - log_knots, 0, spans) @ (1 - slope))


def areas(log_knots: Floats, slope: Floats, first_counted: int) -> tuple[float, float]:
    """The height's integrals over ln S, below `min_flux` and above it. The sampler compiles this too."""
    below = above = 0.0
    height, last = 1.0, len(log_knots) - 1
    for k in range(last):
        span = log_knots[k + 1] - log_knots[k]
        rise = (1 - slope[k]) * span
        area = height * span * (math.expm1(rise) / rise if rise else 1.0)
        below, above = (below + area, above) if k < first_counted else (below, above + area)
        height *= math.exp(rise)
    return below, above + height / (slope[last] - 1)


def log_density(problem: Problem, slope: Floats, mean_count: float) -> float:
    """Of the blind sources a pixel and unit of ln flux, at the first knot."""
    _, above = areas(problem.sources.log_knots, slope, problem.sources.first_counted)
    return math.log(mean_count / above / problem.domain.area)


def log_logistic(value: Floats, mean: Floats, sd: Floats) -> Floats:
    z = LOGISTIC_RATE * np.abs(value - mean) / sd
    return np.asarray(np.log(LOGISTIC_RATE / sd) - z - 2 * np.log1p(np.exp(-z)))
