"""Passes flux between two neighbours, in the bands after the first.

Each band's summed flux is kept, and its log odds take a Gaussian step. The step's widths come from what
stays: the sums, the reference fluxes and the separation. So it is symmetric, the Jacobian is 1, and so is the
ratio.
"""

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, store
from pcatde_dist.sampler.sources import color_proposal
from pcatde_dist.sampler.sources.batch import Batch, copy
from pcatde_dist.sampler.sources.merging import factor_color_difference, fetch_pair, pass_flux, separation
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place


@inline
def propose(batch: Batch, step: float) -> Proposal:
    terms, bands = batch.terms, batch.prior.bands
    a, b, both = terms[0], terms[1], terms[4]
    _, _, chance = fetch_pair(batch)
    for band in range(1, bands):
        store(both.flux, load(a.flux, band) + load(b.flux, band), band)

    dx, dy = separation(a, b)
    factor_color_difference(batch, both, load(a.flux) / load(b.flux), dx * dx + dy * dy)
    color_proposal.draw(batch)
    copy(batch, a, terms[2])
    copy(batch, b, terms[3])
    for band in range(1, bands):
        pass_flux(batch, band, exp(step * load(batch.tiles.colors, band - 1)))
    return in_place(2, 0 * chance, 1)


MOVE = Move(propose, lambda problem: 2 if problem.bands[1:] else 0, first_step=1.6, target_acceptance=0.35)
