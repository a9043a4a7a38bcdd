"""The prior of a source's colours, ln(flux / reference flux). Index 0 is the second band."""

from typing import Any

import numpy as np

from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load, log, store
from pcatde_dist.kernels.lanes import Lanes
from pcatde_dist.model import colors
from pcatde_dist.model.state import State
from pcatde_dist.sampler.sources.batch import Batch

GAUSSIAN = np.dtype([("mean", "f4", MAX_BANDS), ("precision", "f4", (MAX_BANDS,) * 2), ("log_norm", "f4")])


def write_gaussian(gaussian: Any, state: State) -> None:
    root = colors.covariance_root(state["color_log_width"], state["color_partial"])
    n = len(root)
    gaussian["mean"][:n], gaussian["precision"][:n, :n] = state["color_mean"], colors.precision(root)
    gaussian["log_norm"] = colors.log_norm(root)


@inline
def add_log_density(batch: Batch, gaussian: Any, source: Any, log_flux: Lanes, value: Lanes) -> Lanes:
    """`value` plus the log density of the source's colours. `log_flux` is of its reference flux."""
    offsets = batch.tiles.color_offsets
    for b in range(batch.prior.bands - 1):
        offset = log(load(source.flux, b + 1)) - log_flux - gaussian.mean[b]
        store(offsets, offset, b)
        weighted = 0.5 * gaussian.precision[b, b] * offset
        for c in range(b):
            weighted += gaussian.precision[b, c] * load(offsets, c)
        value -= offset * weighted
    return value + gaussian.log_norm
