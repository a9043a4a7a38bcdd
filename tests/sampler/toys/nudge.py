"""Shifts one source along x by a symmetric step, so the ratio is 1."""

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import spread
from pcatde_dist.sampler.sources.batch import copy, place, position
from pcatde_dist.sampler.sources.choose import fetch_any
from pcatde_dist.sampler.sources.move import Move, in_place


@inline
def propose(batch, step):
    old, new = fetch_any(batch), batch.terms[1]
    copy(batch, old, new)
    x, y = position(old)
    place(new, x + step * (2 * uniform(batch.tiles.stream) - 1), y)
    return in_place(1, spread(0.0), 0)


MOVE = Move(propose, lambda problem: 2, first_step=0.2, target_acceptance=0.4)
