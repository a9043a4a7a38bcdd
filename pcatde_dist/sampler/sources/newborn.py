"""The colours of a source that a move adds: the proposals' Gaussian, and now and then the rare ones'."""

import math
from typing import Any

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store
from pcatde_dist.kernels.lane_random import normal_pair, uniform
from pcatde_dist.kernels.lanes import Lanes, spread, where
from pcatde_dist.model.colors import RARE_SD
from pcatde_dist.sampler.sources import color_prior, color_proposal
from pcatde_dist.sampler.sources.batch import Batch
from pcatde_dist.sampler.sources.prior import brightness

RARE_BIRTHS = 0.5  # their `rare_share`


@inline
def _rare_share(batch: Batch) -> float:
    return RARE_BIRTHS if batch.prior.rare.share > 0 else 0.0


@inline
def draw_fluxes(batch: Batch, source: Any, excess: Lanes) -> None:
    """`excess` is ln of its brightness over the floor."""
    tiles, colors, rare_share = batch.tiles, batch.prior.bands - 1, _rare_share(batch)
    for b in range(colors):
        store(tiles.data_precision, spread(0.0), b)
    color_proposal.factor(batch, spread(1.0))
    color_proposal.draw(batch)
    drift = color_prior.drifted(batch, math.log(batch.prior.min_flux) + excess)
    for b in range(colors):
        store(tiles.colors, color_prior.usual_mean(batch.scales.colors, b, drift) + load(tiles.colors, b), b)
    if rare_share:
        is_rare = uniform(tiles.stream) < rare_share * color_prior.rarity(drift)
        shared = normal_pair(tiles.stream)[0]
        for b in range(colors):
            rare = batch.prior.rare.mean[b] + RARE_SD * (normal_pair(tiles.stream)[0] - shared)
            store(tiles.colors, where(is_rare, rare, load(tiles.colors, b)), b)
    store(source.flux, spread(1.0))
    for b in range(colors):
        store(source.flux, exp(load(tiles.colors, b)), b + 1)
    scale = batch.prior.min_flux * exp(excess) / brightness(batch, source)
    for b in range(colors + 1):
        store(source.flux, scale * load(source.flux, b), b)


@inline
def excess_of(batch: Batch, source: Any) -> Lanes:
    return log(brightness(batch, source) / batch.prior.min_flux)


@inline
def log_colors(batch: Batch, source: Any, excess: Lanes) -> Lanes:
    """The density with which `draw_fluxes` gives its colours."""
    drift, log_flux = (
        color_prior.drifted(batch, math.log(batch.prior.min_flux) + excess),
        log(load(source.flux)),
    )
    return color_prior.log_mixture(batch, batch.scales.colors, _rare_share(batch), source, log_flux, drift)
