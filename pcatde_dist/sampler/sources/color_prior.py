"""`model.colors` for the kernels. Index 0 is the second band."""

from typing import Any

import numpy as np

from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, maximum, store
from pcatde_dist.kernels.lanes import Lanes, spread
from pcatde_dist.model import colors
from pcatde_dist.model.colors import DRIFT_POWER, FAINT_RARITY, RARE_SD
from pcatde_dist.model.state import State
from pcatde_dist.sampler.sources.batch import Batch

GAUSSIAN = np.dtype(
    [
        *((name, "f4", MAX_BANDS) for name in ("mean", "drift")),
        ("precision", "f4", (MAX_BANDS,) * 2),
        ("log_norm", "f4"),
    ]
)
RARE = np.dtype([("mean", "f4", MAX_BANDS), ("log_norm", "f4"), ("share", "f4")])


def write_gaussian(gaussian: Any, state: State) -> None:
    root = colors.covariance_root(state["color_log_width"], state["color_partial"])
    n = len(root)
    gaussian["mean"][:n], gaussian["drift"][:n] = state["color_mean"], state["color_drift"]
    gaussian["precision"][:n, :n], gaussian["log_norm"] = colors.precision(root), colors.log_norm(root)


@inline
def drifted(batch: Batch, log_brightness: Lanes) -> Lanes:
    if not batch.prior.drifts:
        return spread(0.0)
    return 1 - exp(maximum(log_brightness - batch.prior.log_floor, 0.0) * -DRIFT_POWER)


@inline
def rarity(drift: Lanes) -> Lanes:
    return FAINT_RARITY + (1 - FAINT_RARITY) * drift * drift * drift


@inline
def usual_mean(gaussian: Any, b: int, drift: Lanes) -> Lanes:
    return gaussian.mean[b] + gaussian.drift[b] * drift


@inline
def log_usual(batch: Batch, gaussian: Any, source: Any, log_flux: Lanes, drift: Lanes) -> Lanes:
    """The density of the source's colours. `log_flux` is of its reference flux.

    It leaves their offsets from the mean in `tiles.color_offsets`.
    """
    offsets, value = batch.tiles.color_offsets, spread(gaussian.log_norm)
    for b in range(batch.prior.bands - 1):
        offset = log(load(source.flux, b + 1)) - log_flux - usual_mean(gaussian, b, drift)
        store(offsets, offset, b)
        weighted = 0.5 * gaussian.precision[b, b] * offset
        for c in range(b):
            weighted += gaussian.precision[b, c] * load(offsets, c)
        value -= offset * weighted
    return value


@inline
def log_mixture(
    batch: Batch, gaussian: Any, rare_share: float, source: Any, log_flux: Lanes, drift: Lanes
) -> Lanes:
    """Of the usual colours and the rare ones."""
    usual, rare = log_usual(batch, gaussian, source, log_flux, drift), batch.prior.rare
    if not rare_share:
        return usual
    sums, squares = spread(0.0), spread(0.0)
    for b in range(batch.prior.bands - 1):
        offset = load(batch.tiles.color_offsets, b) + usual_mean(gaussian, b, drift) - rare.mean[b]
        sums, squares = sums + offset, squares + offset * offset
    unusual = rare.log_norm - (squares - sums * sums * (1 / batch.prior.bands)) * (0.5 / RARE_SD**2)
    greater, share = maximum(usual, unusual), rare_share * rarity(drift)
    return greater + log((1 - share) * exp(usual - greater) + share * exp(unusual - greater))
