"""The prior of one source, as the intensity of a Poisson process, and the records that it reads."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.config.limits import MAX_BANDS, MAX_BREAKS
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, maximum
from pcatde_dist.kernels.lanes import WIDTH, Lanes, where
from pcatde_dist.model import colors, counts
from pcatde_dist.model.counts import LOGISTIC_RATE
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State
from pcatde_dist.sampler.sources import color_prior
from pcatde_dist.sampler.sources.batch import Batch, is_known, position
from pcatde_dist.sampler.start import Cooling

MAX_KNOTS = MAX_BREAKS + 2  # with min_flux and the confusion floor
OF_COLORS = ("color_mean", "color_drift", "color_log_width", "color_partial", "rare_share")
SHAPING = ("slope", *OF_COLORS, "known_log_median", "known_log_width")

PRIOR = np.dtype(
    [
        ("bands", "i8"),
        ("has_known", "?"),
        ("drifts", "?"),  # whether the colours' prior changes with the brightness
        ("weighted_bands", "i8"),  # those that may give the brightness
        ("band_weight", "f4", MAX_BANDS),
        ("usual_brightness", "f4"),  # over the reference flux, roughly
        ("knots", "i8"),
        ("min_flux", "f4"),  # the lowest brightness that is sampled
        ("log_floor", "f4"),  # from which the colours drift
        # ln(sources a pixel and unit of ln flux) is `log_density` at the first knot, and bends at each.
        ("log_density", "f4"),
        ("log_knot", "f4", MAX_KNOTS),
        ("bend", "f4", MAX_KNOTS),
        ("colors", color_prior.GAUSSIAN),
        ("rare", color_prior.RARE),
    ],
    align=True,
)
KNOWN = np.dtype([(name, "f8") for name in ("x", "y", "position_sd", "log_flux_mean", "log_flux_sd")])


class PriorTables:
    """The state's hyperparameters, as the kernels read them."""

    def __init__(self, problem: Problem) -> None:
        self._problem, knots, known = problem, problem.sources.knots, problem.known
        self.prior = np.zeros(1, PRIOR)
        record = self._record = self.prior[0]
        record["bands"], record["has_known"] = len(problem.bands), known is not None
        record["knots"], record["min_flux"] = len(knots), knots[0]
        record["log_knot"][: len(knots)] = problem.sources.log_knots
        record["drifts"] = "color_drift" in problem.inferred or problem.sources.band_weights is not None
        record["log_floor"] = np.log(knots[0])
        weights = np.ones(1) if problem.sources.band_weights is None else problem.sources.band_weights
        record["weighted_bands"], record["band_weight"][: len(weights)] = len(weights), weights
        record["usual_brightness"] = problem.sources.brightness(np.exp([0, *problem.sources.color_mean]))
        record["rare"]["mean"][: len(problem.bands) - 1] = problem.sources.color_mean
        record["rare"]["log_norm"] = colors.log_rare_norm(len(problem.bands))
        self.known = np.ones(1 + (len(known.names) if known else 0), KNOWN)  # blind sources ignore row 0
        if known:
            self.known[1:] = np.rec.fromarrays([getattr(known, name) for name in KNOWN.names or ()], KNOWN)
        self._shares = np.isnan(self.known["log_flux_mean"])
        self._followed = b""

    def follow(self, state: State) -> None:
        record, slope = self._record, state["slope"]
        record["log_density"] = counts.log_density(self._problem, slope, float(state["mean_count"]))
        if (values := b"".join([state[name].tobytes() for name in SHAPING])) == self._followed:
            return
        self._followed, bend = values, record["bend"]
        bend[0], bend[1 : len(slope)] = 1 - slope[0], slope[:-1] - slope[1:]
        if len(self._problem.bands) > 1:
            color_prior.write_gaussian(record["colors"], state)
            record["rare"]["share"] = state["rare_share"]
        if self._problem.known:
            self.known["log_flux_mean"][self._shares] = state["known_log_median"]
            self.known["log_flux_sd"][self._shares] = np.exp(state["known_log_width"])

    def while_cooling(self, cooling: Cooling) -> NDArray[Any]:
        prior = self.prior.copy()
        prior["min_flux"], prior["log_density"], prior["knots"] = cooling.min_flux, cooling.log_density, 1
        prior["log_knot"][0, 0], prior["bend"][0, 0] = np.log(cooling.min_flux), -1
        return prior


@inline
def gather_known(batch: Batch, source: Any) -> None:
    """Fills the tiles' `known_` fields for each lane's source. Positions count from the tile's centre."""
    tiles = batch.tiles
    for lane in range(WIDTH):
        known = batch.known[int(source.identity[lane])]
        tiles.known_x[lane] = known.x - tiles.center_x[lane]
        tiles.known_y[lane] = known.y - tiles.center_y[lane]
        tiles.known_position_sd[lane] = known.position_sd
        tiles.known_mean[lane], tiles.known_sd[lane] = known.log_flux_mean, known.log_flux_sd


@inline
def _log_known_prior(batch: Batch, source: Any, log_flux: Lanes) -> Lanes:
    """Normal in position and logistic in ln flux. Lighter tails would lose a bright one to a blind source."""
    gather_known(batch, source)
    tiles = batch.tiles
    dx, dy = load(source.x) - load(tiles.known_x), load(source.y) - load(tiles.known_y)
    width, off = load(tiles.known_position_sd), log_flux - load(tiles.known_mean)
    z = LOGISTIC_RATE * maximum(off, -off) / load(tiles.known_sd)
    return -0.5 * (dx * dx + dy * dy) / (width * width) - z - 2 * log(1 + exp(-z))


@inline
def brightness(batch: Batch, source: Any) -> Lanes:
    value = load(source.flux)
    for b in range(1, batch.prior.weighted_bands):
        value = maximum(value, batch.prior.band_weight[b] * load(source.flux, b))
    return value


@inline
def usual_floor(batch: Batch) -> float:
    """The least reference flux of a source of usual colours."""
    return float(batch.prior.min_flux / batch.prior.usual_brightness)


@inline
def log_counts(batch: Batch, log_brightness: Lanes) -> Lanes:
    """By area and ln brightness."""
    prior = batch.prior
    value = prior.log_density + prior.bend[0] * (log_brightness - prior.log_knot[0])
    for knot in range(1, prior.knots):
        value += prior.bend[knot] * maximum(log_brightness - prior.log_knot[knot], 0.0)
    return value


@inline
def log_intensity(batch: Batch, source: Any) -> Lanes:
    """By area and by the logarithm of each flux. NaN under the floor and outside the tile.

    A known source is on both sides of any proposal, so its constant factors are left out.
    """
    prior, bright, log_flux = batch.prior, brightness(batch, source), log(load(source.flux))
    level = log(bright) if prior.weighted_bands > 1 else log_flux
    value = where(bright >= prior.min_flux, log_counts(batch, level), math.nan)
    if prior.has_known:
        value = where(is_known(source), _log_known_prior(batch, source, log_flux), value)
        level = where(is_known(source), log_flux, level)
    drift = color_prior.drifted(batch, level)
    value += color_prior.log_mixture(batch, prior.colors, prior.rare.share, source, log_flux, drift)
    (x, y), tiles = position(source), batch.tiles
    inside = (maximum(x, -x) < load(tiles.half_width)) & (maximum(y, -y) < load(tiles.half_height))
    return where(inside, value, math.nan)
