"""The prior of one source, as the intensity of a Poisson process, and the records that it reads."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.config.limits import MAX_BANDS, MAX_BREAKS
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, maximum, store
from pcatde_dist.kernels.lanes import WIDTH, Lanes, spread, where
from pcatde_dist.model import colors, counts
from pcatde_dist.model.counts import LOGISTIC_RATE
from pcatde_dist.model.lens import OCTAVE
from pcatde_dist.model.listing import FAINT_SLOPE, FAINTEST, FREEDOM
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import point_offset_scales
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.sources import color_prior
from pcatde_dist.sampler.sources.batch import Batch, is_known, position
from pcatde_dist.sampler.sources.domain import crowding
from pcatde_dist.sampler.start import Cooling

MAX_KNOTS = MAX_BREAKS + 2  # with min_flux and the confusion floor
OF_COLORS = ("color_mean", "color_drift", "color_log_width", "color_partial", "rare_share")
SHAPING = ("slope", *OF_COLORS, "known_log_median", "known_log_width")

PRIOR = np.dtype(
    [
        ("bands", "i8"),
        ("has_known", "?"),
        ("has_listing", "?"),
        ("has_lens", "?"),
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
        ("log_faintest_lensed", "f4"),
        # `model.listing`, with the empty places' density by pixel.
        *((name, "f4") for name in ("least_listed", "ceiling", "midpoint", "sharpness", "log_empty_density")),
        ("colors", color_prior.GAUSSIAN),
        ("rare", color_prior.RARE),
    ],
    align=True,
)
OF_KNOWN = ("x", "y", "position_sd", "log_flux_mean", "log_flux_sd")
# `log_flux_sd` is 0 for a row that may be empty. `is_filled` is as the sweep began.
KNOWN = np.dtype([*((name, "f8") for name in OF_KNOWN), ("is_filled", "?")], align=True)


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
        for name in OF_KNOWN if known else ():
            self.known[name][1:] = getattr(known, name)
        self.known["position_sd"][1:] = point_offset_scales(problem)[1:]
        self.known["log_flux_sd"][problem.may_be_empty] = 0
        self._shares = np.isnan(self.known["log_flux_sd"])
        record["has_listing"], record["least_listed"] = problem.infers_listing, FAINTEST * knots[0]
        if problem.lens:
            record["has_lens"], record["log_faintest_lensed"] = True, np.log(problem.lens.faintest)
        self._followed = b""

    def follow(self, state: State) -> None:
        record, slope = self._record, state["slope"]
        record["log_density"] = counts.log_density(self._problem, slope, float(state["mean_count"]))
        if self._problem.infers_listing:
            log_odds, record["midpoint"], log_sharpness = state["listing"]
            record["ceiling"], record["sharpness"] = 1 / (1 + np.exp(-log_odds)), np.exp(log_sharpness)
            record["log_empty_density"] = np.log(state["mean_empty"] / self._problem.domain.area)
            self.known["is_filled"] = False
            self.known["is_filled"][Shaped.of(state).identity] = True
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
        prior["least_listed"] = cooling.min_flux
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
def squared_offset(batch: Batch, source: Any) -> Lanes:
    """From the place that `gather_known` last found, in units of its error."""
    tiles = batch.tiles
    dx, dy = load(source.x) - load(tiles.known_x), load(source.y) - load(tiles.known_y)
    return (dx * dx + dy * dy) / (load(tiles.known_position_sd) * load(tiles.known_position_sd))


@inline
def log_offset(batch: Batch, squared: Lanes) -> Lanes:
    """`model.listing.log_offset`, of a `squared_offset`."""
    scale = load(batch.tiles.known_position_sd)
    return -log(2 * math.pi * scale * scale) - (FREEDOM / 2 + 1) * log(1 + squared / FREEDOM)


@inline
def _log_certain(batch: Batch, squared: Lanes, log_flux: Lanes) -> Lanes:
    """Normal in position and logistic in ln flux. Lighter tails would lose a bright one to a blind source."""
    off = log_flux - load(batch.tiles.known_mean)
    z = LOGISTIC_RATE * maximum(off, -off) / load(batch.tiles.known_sd)
    return -0.5 * squared - z - 2 * log(1 + exp(-z))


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
def _log_listed(batch: Batch, squared: Lanes, level: Lanes, chance: Lanes) -> Lanes:
    """Of a source on a row that may be empty, over the density of that. `level` is ln of its brightness."""
    prior = batch.prior
    shortfall = maximum(prior.log_knot[0] - level, 0.0)
    value = log_counts(batch, level + shortfall) + (FAINT_SLOPE - 1) * shortfall
    return value + log(chance) + log_offset(batch, squared) - prior.log_empty_density


@inline
def _log_crowding(batch: Batch, source: Any, level: Lanes) -> Lanes:
    tiles = batch.tiles
    store(tiles.gathered, (level - batch.prior.log_faintest_lensed) / OCTAVE)
    for lane in range(WIDTH):
        x, y = tiles.center_x[lane] + source.x[lane], tiles.center_y[lane] + source.y[lane]
        tiles.gathered[lane] = crowding(batch.domain, x, y, tiles.gathered[lane])
    return log(load(tiles.gathered))


@inline
def log_intensity(batch: Batch, source: Any) -> Lanes:
    """By area and by the logarithm of each flux. NaN under the floor and outside the tile.

    A source that is certain to exist is on both sides of any proposal, so its constant factors are left out.
    """
    prior, bright, log_flux = batch.prior, brightness(batch, source), log(load(source.flux))
    level = log(bright) if prior.weighted_bands > 1 else log_flux
    value = where(bright >= prior.min_flux, log_counts(batch, level), math.nan)
    of_lens = _log_crowding(batch, source, level) if prior.has_lens else spread(0.0)
    value += of_lens
    if prior.has_known:
        gather_known(batch, source)
        squared, is_certain = (
            squared_offset(batch, source),
            is_known(source) & (load(batch.tiles.known_sd) > 0),
        )
        if prior.has_listing:
            chance = prior.ceiling / (1 + exp(prior.sharpness * (prior.midpoint - level)))
            listed = where(bright >= prior.least_listed, _log_listed(batch, squared, level, chance), math.nan)
            value = where(is_known(source), listed + of_lens, value + log(1 - chance))
        value = where(is_certain, _log_certain(batch, squared, log_flux), value)
        level = where(is_certain, log_flux, level)
    drift = color_prior.drifted(batch, level)
    value += color_prior.log_mixture(batch, prior.colors, prior.rare.share, source, log_flux, drift)
    (x, y), tiles = position(source), batch.tiles
    inside = (maximum(x, -x) < load(tiles.half_width)) & (maximum(y, -y) < load(tiles.half_height))
    return where(inside, value, math.nan)
