"""The Metropolis-Hastings decision, written once for every move."""

import math
from typing import Any

from pcatde_dist.kernels.accelerate import inline, routine
from pcatde_dist.kernels.lane_math import log, store
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import lowest_lane, packed, where
from pcatde_dist.render.flat_maps import FlatMaps
from pcatde_dist.render.patch import expand, locate, log_likelihood_change, subtract_patch
from pcatde_dist.render.scratch import Scratch
from pcatde_dist.sampler.sources.batch import FAR_AWAY, Batch, clear
from pcatde_dist.sampler.sources.domain import in_domain
from pcatde_dist.sampler.sources.move import Proposal
from pcatde_dist.sampler.sources.prior import log_intensity


@inline
def _copy(source: Any, to: Any, lane: int, bands: int) -> None:
    to.x[lane], to.y[lane] = source.x[lane], source.y[lane]
    to.identity[lane] = source.identity[lane]
    for b in range(bands):
        to.flux[b, lane] = source.flux[b, lane]


@inline
def _replace(batch: Batch, lane: int, removed: int, first_added: int, added: int) -> None:
    """The two counts differ by at most one."""
    tiles, slots, bands = batch.tiles, batch.slots, batch.prior.bands
    count = int(tiles.count[lane])
    if added > removed and count == tiles.fullest:
        clear(batch, slots[count])
        tiles.fullest += 1
    for n in range(added):
        slot = int(tiles.replaced[n, lane]) if n < removed else count
        _copy(batch.terms[first_added + n], slots[slot], lane, bands)
    if added < removed:
        _copy(slots[count - 1], slots[int(tiles.replaced[added, lane])], lane, bands)
        slots[count - 1].x[lane] = FAR_AWAY
    tiles.count[lane] = count + added - removed


@routine
def accept_or_reject(
    batch: Batch, proposal: Proposal, maps: FlatMaps, scratch: Scratch, active: int
) -> tuple[int, int]:
    """Decides in each of the `active` lanes. Returns how many were weighed, and accepted."""
    tiles, terms, bands = batch.tiles, batch.terms, batch.prior.bands
    first_side, planes, order = proposal.first_side, len(maps.layouts), batch.scales.plane_order
    first_plane = proposal.first_band if planes == bands else 0
    count = first_side + proposal.second_side
    direction, log_ratio = where(proposal.forward, 1.0, -1.0), proposal.log_ratio
    for t in range(count):
        log_ratio += log_intensity(batch, terms[t]) * (-1.0 if t < first_side else 1.0)
    valid = (log_ratio > -math.inf) & (log_ratio < math.inf)
    for p in range(first_plane, planes):
        valid &= locate(scratch.patches[p], maps.layouts[p], terms, p, bands, first_side, count, direction)
    store(tiles.direction, direction)
    store(tiles.log_ratio, direction * log_ratio)
    store(tiles.log_proposal_ratio, direction * proposal.log_ratio)
    store(tiles.log_uniform, log(uniform(tiles.stream)))

    # Patches of different lanes may overlap, so from here on the lanes take turns.
    waiting, weighed, accepted = packed(valid) & active, 0, 0
    while waiting:
        lane = lowest_lane(waiting)
        waiting &= waiting - 1
        weighed += 1
        rest, threshold = float(tiles.log_ratio[lane]), float(tiles.log_uniform[lane])
        of_likelihood = 0.0
        for n in range(first_plane, planes):
            p = order[n]
            patch, layout, products = scratch.patches[p], maps.layouts[p], scratch.products[p]
            patch.filled = expand(maps, patch, layout, products, lane, count * layout.beams)
            change = log_likelihood_change(maps, patch, layout, products, lane)
            rest, of_likelihood = rest + change, of_likelihood + change
            if n < planes - 1:
                # Delayed acceptance: what the later planes are unlikely to make up for is tested now. That
                # excess changes sign with the move's direction, as the rest does, so balance holds.
                excess = rest - min(max(rest, -batch.scales.slack[n]), batch.scales.slack[n])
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
                batch.domain, tiles.center_x[lane] + terms[t].x[lane], tiles.center_y[lane] + terms[t].y[lane]
            )
        if allowed:
            for p in range(first_plane, planes):
                subtract_patch(maps, scratch.patches[p], maps.layouts[p], scratch.products[p], lane)
            _replace(batch, lane, count - added, first_added, added)
            tiles.log_likelihood_ratio[lane] = of_likelihood
            accepted += 1
    return weighed, accepted
