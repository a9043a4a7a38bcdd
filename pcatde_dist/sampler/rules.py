"""The priors and proposal scales that the kernels read, as one record."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS, MAX_BREAKS
from pcatde_dist.maps.beam import FWHM_PER_SIGMA
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.variables import MOVES

MAX_KNOTS = MAX_BREAKS + 2  # with min_flux and the confusion floor
NEIGHBORHOOD = 3.3  # beam sigmas
SLACKS = (4.5, 1.5)  # where the later bands hold all the signal, and none of it
LOGISTIC_RATE = np.pi / 3**0.5  # of a logistic distribution whose standard deviation is 1

RULES = np.dtype(
    [
        ("bands", "i8"),
        ("rows", "i8"),  # of a source: its fluxes, and its identity if any source is known
        ("knots", "i8"),
        ("min_flux", "f4"),  # the lowest that is sampled
        # ln(sources a pixel and unit of ln flux) is `log_density` at the first knot, and bends at each.
        ("log_density", "f4"),
        ("log_knot", "f4", MAX_KNOTS),
        ("bend", "f4", MAX_KNOTS),
        # Colours are ln(flux / reference flux); index 0 is the second band.
        ("color_mean", "f4", MAX_BANDS),
        ("color_precision", "f4", (MAX_BANDS, MAX_BANDS)),
        ("color_log_norm", "f4"),
        # A source's mass is the blend of its fluxes that fixes its position best.
        ("mass_weight", "f4", MAX_BANDS),
        ("mass_noise", "f4"),
        ("mass_sigma", "f4"),  # the beam's, in reference pixels
        ("flux_noise", "f4", MAX_BANDS),
        ("sigma", "f4", MAX_BANDS),
        ("slack", "f4", MAX_BANDS),  # in the log ratio, that the bands after each may well make up for
        ("inverse_reach_squared", "f4"),  # of a source's neighbourhood
        ("step", "f4", len(MOVES)),
    ],
    align=True,
)

KNOWN_X, KNOWN_Y, POSITION_SD, LOG_FLUX_MEAN, LOG_FLUX_SD = range(5)  # the columns of `known_table`


def make_rules(problem: Problem) -> NDArray[Any]:
    """One RULES record, with all but the population and the steps."""
    rules = np.zeros(1, RULES)
    record, prior, bands = rules[0], problem.sources, len(problem.bands)
    record["bands"], record["rows"] = bands, bands + (problem.known is not None)
    record["knots"], record["min_flux"] = len(prior.knots), prior.knots[0]
    record["log_knot"][: len(prior.knots)] = np.log(prior.knots)

    ratio = np.exp([0, *prior.color_mean])
    noise = np.minimum([band.flux_noise for band in problem.bands], 1e6 * prior.min_flux * ratio)
    sigma = np.array([band.reference_fwhm for band in problem.bands]) / FWHM_PER_SIGMA
    information = (ratio / noise / sigma) ** 2
    record["mass_weight"][:bands] = information / ratio / information.sum()
    record["mass_noise"] = 1 / np.linalg.norm(ratio / noise)
    record["mass_sigma"] = 1 / (record["mass_noise"] * np.sqrt(information.sum()))
    record["flux_noise"][:bands], record["sigma"][:bands] = noise, sigma
    signal = (ratio / noise) ** 2
    record["slack"][:bands] = np.interp(signal.cumsum() / signal.sum(), [0, 1], SLACKS)
    record["inverse_reach_squared"] = (NEIGHBORHOOD * record["mass_sigma"]) ** -2
    return rules


def known_table(problem: Problem) -> Floats:
    """A row for each identity. Row 0, for the sources that are not known, is never used."""
    table = [np.ones(5)]
    if known := problem.known:
        table += list(
            np.column_stack([known.x, known.y, known.position_sd, known.log_flux_mean, known.log_flux_sd])
        )
    return np.array(table)
