"""The Metropolis-Hastings decision, written once for every move."""

import math
from typing import Any

from pcatde_dist.sampler.accelerate import inline, routine
from pcatde_dist.sampler.batch import Batch, Proposal, Scratch
from pcatde_dist.sampler.canvas import Canvas
from pcatde_dist.sampler.choose import FAR_AWAY
from pcatde_dist.sampler.intensity import log_intensity
from pcatde_dist.sampler.lane_math import log, store
from pcatde_dist.sampler.lane_random import uniform
from pcatde_dist.sampler.lanes import lowest_lane, packed, spread, where
from pcatde_dist.sampler.patch import expand, locate, visit
from pcatde_dist.sampler.terrain import Terrain, in_domain


@inline
def _copy(source: Any, to: Any, lane: int, rows: int) -> None:
    to.x[lane], to.y[lane] = source.x[lane], source.y[lane]
    for b in range(rows):
        to.flux[b, lane] = source.flux[b, lane]


@inline
def _replace(batch: Batch, lane: int, removed: int, first_added: int, added: int) -> None:
    """The two counts differ by at most one."""
    tiles, slots, rows = batch.tiles, batch.slots, batch.rules.rows
    count = int(tiles.count[lane])
    if added > removed and count == tiles.fullest:
        clear(slots[count], rows)
        tiles.fullest += 1
    for n in range(added):
        slot = int(tiles.replaced[n, lane]) if n < removed else count
        _copy(batch.terms[first_added + n], slots[slot], lane, rows)
    if added < removed:
        _copy(slots[count - 1], slots[int(tiles.replaced[added, lane])], lane, rows)
        slots[count - 1].x[lane] = FAR_AWAY
    tiles.count[lane] = count + added - removed


@inline
def clear(slot: Any, rows: int) -> None:
    store(slot.x, spread(FAR_AWAY))
    store(slot.y, spread(0.0))
    for b in range(rows):
        store(slot.flux, spread(1.0), b)


@routine
def settle(
    batch: Batch, proposal: Proposal, canvas: Canvas, terrain: Terrain, scratch: Scratch, active: int
) -> tuple[int, int]:
    """Accepts or rejects in each of the `active` lanes. Returns how many were weighed, and accepted."""
    tiles, terms, bands = batch.tiles, batch.terms, batch.rules.bands
    first_side, count, first_band = (
        proposal.first_side,
        proposal.first_side + proposal.second_side,
        proposal.first_band,
    )
    direction, log_ratio = where(proposal.forward, 1.0, -1.0), proposal.log_ratio
    for t in range(count):
        log_ratio += log_intensity(batch, terms[t]) * (-1.0 if t < first_side else 1.0)
    valid = (log_ratio > -math.inf) & (log_ratio < math.inf)
    for b in range(first_band, bands):
        valid &= locate(scratch.patches[b], canvas.frames[b], terms, b, first_side, count, direction)
    store(tiles.direction, direction)
    store(tiles.log_ratio, direction * log_ratio)
    store(tiles.log_uniform, log(uniform(tiles.stream)))

    # Patches of different lanes may overlap, so from here on the lanes take turns.
    waiting, weighed, accepted = packed(valid) & active, 0, 0
    while waiting:
        lane = lowest_lane(waiting)
        waiting &= waiting - 1
        weighed += 1
        rest, threshold = float(tiles.log_ratio[lane]), float(tiles.log_uniform[lane])
        for b in range(first_band, bands):
            patch, frame, products = scratch.patches[b], canvas.frames[b], scratch.products[b]
            patch.filled = expand(canvas, patch, frame, products, lane, count)
            rest += visit(canvas, patch, frame, products, lane, False)
            if b < bands - 1:
                # Delayed acceptance: what the later bands are unlikely to make up for is tested now. That
                # excess changes sign with the move's direction, as the rest does, so balance holds.
                excess = rest - min(max(rest, -batch.rules.slack[b]), batch.rules.slack[b])
                rest, threshold = rest - excess, threshold - min(excess, 0.0)
                if threshold >= 0:
                    break
        if not (threshold < 0 and threshold < rest):
            continue
        first_added, added = (
            (first_side, count - first_side) if tiles.direction[lane] > 0 else (0, first_side)
        )
        allowed = True
        for t in range(first_added, first_added + added):
            allowed &= in_domain(
                terrain, tiles.center_x[lane] + terms[t].x[lane], tiles.center_y[lane] + terms[t].y[lane]
            )
        if allowed:
            for b in range(first_band, bands):
                visit(canvas, scratch.patches[b], canvas.frames[b], scratch.products[b], lane, True)
            _replace(batch, lane, count - added, first_added, added)
            accepted += 1
    return weighed, accepted
