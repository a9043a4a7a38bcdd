"""Changes the colours of one source, and keeps its position and reference flux.

The present colours are blurred by about what the data allow. New ones are drawn from the proposals' Gaussian
g, given that blurred value. Those two are Gibbs steps on g and the blur, so together they are reversible
under g, and the ratio is g(old) / g(new). Where g is the prior, only the likelihood is left to decide. Where
the data say little this is a fresh draw, however narrow g is.
"""

import math

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store
from pcatde_dist.kernels.lane_random import normal_pair
from pcatde_dist.kernels.lanes import spread
from pcatde_dist.sampler.sources import color_prior, color_proposal
from pcatde_dist.sampler.sources.batch import Batch, copy
from pcatde_dist.sampler.sources.choose import fetch_any
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, old, new = batch.tiles, fetch_any(batch), batch.terms[1]

    # The blur's width comes from the reference flux, which stays. Many colours must each move less.
    step *= min(2 / (batch.prior.bands - 1), 1.0) ** 0.5
    gaussian, log_flux = batch.scales.colors, log(load(old.flux))
    drift = color_prior.drifted(batch, log_flux + math.log(batch.prior.usual_brightness))
    for b in range(1, batch.prior.bands):
        typical = load(old.flux) * exp(color_prior.usual_mean(gaussian, b - 1, drift))
        signal = typical / (step * batch.scales.flux_noise[b] * load(tiles.relative_noise))
        blurred = log(load(old.flux, b) / typical) + normal_pair(tiles.stream)[0] / signal
        store(tiles.data_precision, signal * signal, b - 1)
        store(tiles.data_gradient, signal * signal * blurred, b - 1)
    color_proposal.factor(batch, spread(1.0))
    color_proposal.draw(batch, True)
    copy(batch, old, new)
    for b in range(batch.prior.bands - 1):
        color = color_prior.usual_mean(gaussian, b, drift) + load(tiles.colors, b)
        store(new.flux, load(old.flux) * exp(color), b + 1)
    before = color_prior.log_usual(batch, gaussian, old, log_flux, drift)
    return in_place(1, before - color_prior.log_usual(batch, gaussian, new, log_flux, drift), 1)


MOVE = Move(
    propose, lambda problem: max(3, len(problem.bands) // 2) if problem.bands[1:] else 0, first_step=2.0
)
