"""The scales that proposals take from the stated beams and noise. They set the speed, and not the posterior.

A source's "effective flux" is the weighted sum of its fluxes that fixes its position best, scaled to the
reference band. It behaves like the flux in one band of `effective_noise` and `effective_sigma`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load
from pcatde_dist.kernels.lanes import Lanes, spread
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.render.flat_maps import MAX_PLANES
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.sources.batch import Batch
from pcatde_dist.sampler.sources.color_prior import GAUSSIAN

NEIGHBORHOOD = 3.3  # beam sigmas
SLACKS = (4.5, 1.5)  # where the later bands hold all the signal, and none of it

SCALES = np.dtype(
    [
        ("effective_weight", "f4", MAX_BANDS),
        ("effective_noise", "f4"),
        ("effective_sigma", "f4"),  # of the beam, in reference pixels
        ("flux_noise", "f4", MAX_BANDS),
        ("sigma", "f4", MAX_BANDS),
        ("plane_order", "i4", MAX_PLANES),  # in which a proposal is weighed
        ("slack", "f4", MAX_PLANES),  # in the log ratio, that the planes after each may well make up for
        ("inverse_reach_squared", "f4"),  # of a source's neighbourhood
        ("colors", GAUSSIAN),  # from which colours are proposed. Any is exact, and one near the prior is fast
    ],
    align=True,
)


def make_scales(residual: Residual) -> NDArray[Any]:
    """One SCALES record, with all but the colours."""
    scales, problem, compensation = np.zeros(1, SCALES), residual.problem, residual.compensation
    record, prior, bands = scales[0], problem.sources, len(problem.bands)
    ratio = np.exp([0, *prior.color_mean])
    noise = np.minimum(
        compensation.flux_noise() if compensation else problem.flux_noise, 1e6 * prior.min_flux * ratio
    )
    sigma = np.array([band.reference_fwhm for band in problem.bands]) / FWHM_PER_SIGMA
    information = (ratio / noise / sigma) ** 2  # on the position
    record["effective_weight"][:bands] = information / ratio / information.sum()
    record["effective_noise"] = 1 / np.linalg.norm(ratio / noise)
    record["effective_sigma"] = 1 / (record["effective_noise"] * np.sqrt(information.sum()))
    record["flux_noise"][:bands], record["sigma"][:bands] = noise, sigma
    _order_planes(record, compensation.signal_shares() if compensation else (ratio / noise) ** 2, bands)
    record["inverse_reach_squared"] = (NEIGHBORHOOD * record["effective_sigma"]) ** -2
    return scales


def _order_planes(record: Any, signal: Floats, bands: int) -> None:
    order = np.argsort(-signal, kind="stable") if len(signal) > bands else np.arange(bands)
    record["plane_order"][: len(order)] = order
    record["slack"][: len(order)] = np.interp(signal[order].cumsum() / signal.sum(), [0, 1], SLACKS)


def of_bands_alone(scales: NDArray[Any], bands: int) -> NDArray[Any]:
    """For a sweep that holds the fields, and so reads none of their planes."""
    alone = scales.copy()
    _order_planes(alone[0], alone[0]["effective_weight"][:bands].astype(float), bands)
    return alone


def while_cooling(scales: NDArray[Any], error_scale: float) -> NDArray[Any]:
    noisier = scales.copy()
    noisier["effective_noise"] *= error_scale
    noisier["flux_noise"] *= error_scale
    return noisier


@inline
def effective_flux(batch: Batch, source: Any) -> Lanes:
    value = spread(0.0)
    for b in range(batch.prior.bands):
        value += batch.scales.effective_weight[b] * load(source.flux, b)
    return value


@inline
def effective_noise(batch: Batch) -> Lanes:
    """In each lane's tile."""
    return batch.scales.effective_noise * load(batch.tiles.relative_noise)
