"""Moves a source at the edge of the data, with the flux that keeps it as visible.

Only the wing of such a source is seen, so its posterior is a long ridge in flux and distance. The position
takes a symmetric step. ln flux loses what the log visibility gains, and takes a symmetric step too. That is a
shear, whose Jacobian is 1, and the test for the edge treats both ends alike. So the ratio is 1.
"""

import math
from typing import Any

import numpy as np

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, store
from pcatde_dist.kernels.lane_random import normal_pair, uniform
from pcatde_dist.kernels.lanes import WIDTH, Lanes, where
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.sources.batch import Batch, inherit, place, position
from pcatde_dist.sampler.sources.choose import fetch_any
from pcatde_dist.sampler.sources.domain import log_visibility
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place

HIDDEN = -0.2  # the log visibility under which a source is at the edge


@inline
def _log_visibility(batch: Batch, source: Any) -> Lanes:
    tiles = batch.tiles
    for lane in range(WIDTH):
        x, y = tiles.center_x[lane] + source.x[lane], tiles.center_y[lane] + source.y[lane]
        tiles.gathered[lane] = log_visibility(batch.domain, x, y)
    return load(tiles.gathered)


@inline
def propose(batch: Batch, step: float) -> Proposal:
    stream, old, new = batch.tiles.stream, fetch_any(batch), batch.terms[1]

    # The step has every scale, since the ridge's width depends on what little the data show.
    scale = step * exp(-4.5 * uniform(stream))
    (x, y), (z_x, z_y), (z_flux, _) = position(old), normal_pair(stream), normal_pair(stream)
    place(new, x + scale * batch.scales.effective_sigma * z_x, y + scale * batch.scales.effective_sigma * z_y)
    before, after = _log_visibility(batch, old), _log_visibility(batch, new)
    growth = exp(before - after + 0.5 * scale * z_flux)
    for b in range(batch.prior.bands):
        store(new.flux, load(old.flux, b) * growth, b)
    inherit(old, new)
    return in_place(1, where(before + after < 2 * HIDDEN, 0.0, math.nan), 0)


def turns(problem: Problem) -> int:
    """Only a margin lets sources lie off the data."""
    return int(problem.domain.area != np.count_nonzero(problem.bands[0].usable))


MOVE = Move(propose, turns)
