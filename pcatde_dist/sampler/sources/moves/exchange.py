"""Passes flux between two neighbours that stay where they are, as known sources must.

Each band's summed flux is kept. The log odds, ln(S_a / S_b), take the same symmetric step in every band, or
else change sign, which swaps the fluxes and undoes itself. (ln S_a, ln S_b) and (ln sum, log odds) have the
Jacobian 1, and nothing that chose the pair changes. So the ratio is 1.
"""

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import where
from pcatde_dist.sampler.sources.batch import Batch, copy
from pcatde_dist.sampler.sources.merging import fetch_pair, pass_flux
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place

SWAPS = 0.3  # the share that swap their fluxes outright, which frees a known source that a blind one sits on


@inline
def propose(batch: Batch, step: float) -> Proposal:
    stream = batch.tiles.stream
    _, _, chance = fetch_pair(batch)
    for t in range(2):
        copy(batch, batch.terms[t], batch.terms[t + 2])
    factor = exp(step * exp(-4 * uniform(stream)) * (2 * uniform(stream) - 1))
    swaps = uniform(stream) < SWAPS
    for band in range(batch.prior.bands):
        inverse_odds = load(batch.terms[1].flux, band) / load(batch.terms[0].flux, band)
        pass_flux(batch, band, where(swaps, inverse_odds * inverse_odds, factor))
    return in_place(2, 0 * chance, 0)


MOVE = Move(propose, lambda problem: 3 if problem.known else 0, first_step=3.0)
