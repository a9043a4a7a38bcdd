"""Changes one flux of one source. A source of rare colours needs it, since `recolor` pulls to the usual ones.

The step is symmetric in ln flux, which suits a band that sees nothing, or else in the flux itself. Counted by
ln S, the ratio is 1 for the first kind, and S before over S after for the second.
"""

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store
from pcatde_dist.kernels.lane_random import normal_pair, uniform
from pcatde_dist.kernels.lanes import floor, spread, where
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.sources.batch import Batch, copy
from pcatde_dist.sampler.sources.choose import fetch_any
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place

IN_LOGARITHM = 0.3  # the share of the first kind


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, old, new = batch.tiles, fetch_any(batch), batch.terms[1]
    chosen, length = floor(uniform(tiles.stream) * batch.prior.bands), step * normal_pair(tiles.stream)[0]
    is_factor, factor, growth = uniform(tiles.stream) < IN_LOGARITHM, exp(0.5 * length), spread(1.0)
    copy(batch, old, new)
    for b in range(batch.prior.bands):
        flux, noise = load(old.flux, b), batch.scales.flux_noise[b] * load(tiles.relative_noise)
        growth = where(chosen == b, where(is_factor, factor, 1 + length * noise / flux), growth)
        store(new.flux, where(chosen == b, flux * growth, flux), b)
    return in_place(1, where(is_factor, 0.0, -log(growth)), 0)


def turns(problem: Problem) -> int:
    return 0 if problem.sources.band_weights is None else 2


MOVE = Move(propose, turns, first_step=2.0)
