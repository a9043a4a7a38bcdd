"""Changes the colours of one source, and keeps its position and reference flux.

The present colours are blurred by about what the data allow. New ones are drawn from the proposals' Gaussian
g, given that blurred value. Those two are Gibbs steps on g and the blur, so together they are reversible
under g, and the ratio is g(old) / g(new). Where g is the prior, only the likelihood is left to decide. Where
the data say little this is a fresh draw, however narrow g is.
"""

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store
from pcatde_dist.kernels.lane_random import normal_pair
from pcatde_dist.kernels.lanes import spread
from pcatde_dist.sampler.sources import color_prior, color_proposal
from pcatde_dist.sampler.sources.batch import Batch, copy
from pcatde_dist.sampler.sources.choose import fetch_any
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place
from pcatde_dist.sampler.sources.prior import log_reference_intensity


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, old, new = batch.tiles, fetch_any(batch), batch.terms[1]

    # The blur's width comes from the reference flux, which stays. Many colours must each move less.
    step *= min(2 / (batch.prior.bands - 1), 1.0) ** 0.5
    for b in range(1, batch.prior.bands):
        typical = load(old.flux) * exp(spread(batch.scales.colors.mean[b - 1]))
        signal = typical / (step * batch.scales.flux_noise[b] * load(tiles.relative_noise))
        blurred = log(load(old.flux, b) / typical) + normal_pair(tiles.stream)[0] / signal
        store(tiles.data_precision, signal * signal, b - 1)
        store(tiles.data_gradient, signal * signal * blurred, b - 1)
    color_proposal.factor(batch, spread(1.0))
    color_proposal.draw(batch, True)
    copy(batch, old, new)
    for b in range(1, batch.prior.bands):
        store(new.flux, load(old.flux) * exp(batch.scales.colors.mean[b - 1] + load(tiles.colors, b - 1)), b)
    # Summed as the prior is, from a term that both share, so that where g is the prior the two round alike.
    log_flux = log(load(old.flux))
    shared = log_reference_intensity(batch, old, log_flux)
    before = color_prior.add_log_density(batch, batch.scales.colors, old, log_flux, shared)
    after = color_prior.add_log_density(batch, batch.scales.colors, new, log_flux, shared)
    return in_place(1, before - after, 1)


MOVE = Move(
    propose, lambda problem: max(3, len(problem.bands) // 2) if problem.bands[1:] else 0, first_step=2.0
)
