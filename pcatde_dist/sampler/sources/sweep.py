"""One sweep over a block of tiles.

Given their mean number the sources are a Poisson process, so each tile can take its proposals alone, as
long as none crosses its edge.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.accelerate import inline, kernel, routine, subkernel
from pcatde_dist.kernels.lanes import WIDTH
from pcatde_dist.model.state import Sources
from pcatde_dist.render.flat_maps import FlatMaps, Mixing
from pcatde_dist.render.patch import anchor, prefetch_tile
from pcatde_dist.render.scratch import Scratch
from pcatde_dist.sampler.sources.accept import accept_or_reject
from pcatde_dist.sampler.sources.batch import SOURCE, Batch, clear
from pcatde_dist.sampler.sources.domain import PROPOSALS, DomainTables, layer_sum, relative_noise
from pcatde_dist.sampler.sources.move import any_of, registered_moves

MOVES = registered_moves()
_propose = any_of(MOVES)

SEED_WORDS = 4 * WIDTH + 2
CACHED_PIXELS = 2**17  # maps up to this size stay in a core's own cache
SOURCE_BYTES = SOURCE.itemsize


class Block(NamedTuple):
    """Square tiles from a corner on the domain's grid. Those at its edge are cut off there."""

    left: int
    top: int
    side: int
    across: int
    down: int


class SweepTables(NamedTuple):
    """What all the blocks of a sweep share."""

    maps: FlatMaps
    mixing: Mixing
    domain: DomainTables
    prior: NDArray[Any]  # one PRIOR
    known: NDArray[Any]  # KNOWN
    scales: NDArray[Any]  # one SCALES
    cycle: Ints  # places in MOVES, taken in turn
    steps: Floats  # by move


class Members(NamedTuple):
    """The sources of each tile, and then the listed places of each, as linked lists."""

    size: Ints
    first: Ints
    following: Ints


@inline
def _bounds(block: Block, domain: DomainTables, tile: int) -> tuple[int, int, int, int]:
    left, top = block.left + tile % block.across * block.side, block.top + tile // block.across * block.side
    rows, columns = domain.mask.shape
    return max(left, 0), max(top, 0), min(left + block.side, columns), min(top + block.side, rows)


@inline
def _within(offset: float, half_side: float) -> float:
    """Keeps rounding to float32 from putting a source on its tile's edge."""
    limit = half_side * (1 - 2e-7)
    return min(max(offset, -limit), limit)


@routine
def _load_places(batch: Batch, lane: int, members: Members, group: int, sources: Sources) -> None:
    """All but those whose source is in another tile."""
    i, count = members.first[group], 0
    for _ in range(members.size[group]):
        identity, i = -sources.identity[i], members.following[i]
        is_here = not batch.known[identity].is_filled
        for s in range(int(batch.tiles.count[lane])):
            is_here |= batch.slots[s].identity[lane] == identity
        batch.places[lane, count] = identity
        count += is_here
    batch.tiles.places[lane] = count


@routine
def _load(
    batch: Batch,
    tables: SweepTables,
    scratch: Scratch,
    block: Block,
    chosen: Ints,
    members: Members,
    sources: Sources,
) -> None:
    tiles, domain, maps, (weights, cell) = batch.tiles, batch.domain, tables.maps, tables.mixing
    tiles.fullest = 1
    for tile in chosen:
        tiles.fullest = max(tiles.fullest, members.size[tile])
    for s in range(tiles.fullest):
        clear(batch, batch.slots[s])
    for lane in range(len(chosen), WIDTH):
        tiles.count[lane] = tiles.places[lane] = 0
    for lane, tile in enumerate(chosen):
        left, top, right, bottom = _bounds(block, domain, tile)
        x, y = (left + right - 1) / 2 - domain.border, (top + bottom - 1) / 2 - domain.border
        tiles.center_x[lane], tiles.center_y[lane] = x, y
        tiles.half_width[lane], tiles.half_height[lane] = (right - left) / 2, (bottom - top) / 2
        tiles.relative_noise[lane] = relative_noise(domain, left, top, right, bottom)
        tiles.count[lane] = members.size[tile]
        row, column = (top + bottom - 1) // 2 // cell, (left + right - 1) // 2 // cell
        for p in range(len(maps.layouts)):
            patch, layout = scratch.patches[p], maps.layouts[p]
            anchor(patch, maps.mappings[p], lane, x, y)
            for beam in range(layout.own_beams, layout.beams):
                for b in range(batch.prior.bands):
                    patch.mixing[beam * MAX_BANDS + b, lane] = weights[row, column, p, beam, b]
            if len(maps.weighted_residual) > CACHED_PIXELS:
                prefetch_tile(maps, patch, layout, lane, block.side / 2)
        i = members.first[tile]
        for s in range(members.size[tile]):
            slot = batch.slots[s]
            slot.x[lane] = _within(sources.x[i] - x, tiles.half_width[lane])
            slot.y[lane] = _within(sources.y[i] - y, tiles.half_height[lane])
            slot.identity[lane] = sources.identity[i]
            for b in range(batch.prior.bands):
                slot.flux[b, lane] = sources.flux[i, b]
            i = members.following[i]
        _load_places(batch, lane, members, len(members.size) // 2 + tile, sources)


@routine
def _unload(batch: Batch, lanes: int, sources: Sources, filled: int) -> int:
    for lane in range(lanes):
        for s in range(int(batch.tiles.count[lane])):
            slot = batch.slots[s]
            sources.x[filled] = batch.tiles.center_x[lane] + slot.x[lane]
            sources.y[filled] = batch.tiles.center_y[lane] + slot.y[lane]
            sources.identity[filled] = slot.identity[lane]
            for b in range(batch.prior.bands):
                sources.flux[filled, b] = slot.flux[b, lane]
            filled += 1
    return filled


@routine
def _run(
    batch: Batch, tables: SweepTables, scratch: Scratch, turn: int, steps: int, lanes: int, tally: Ints
) -> None:
    for n in range(turn, turn + steps):
        move = tables.cycle[n % len(tables.cycle)]
        proposal = _propose(move, batch, tables.steps[move])
        weighed, accepted = accept_or_reject(batch, proposal, tables.maps, scratch, (1 << lanes) - 1)
        tally[move, 0] += weighed
        tally[move, 1] += accepted


@kernel
def sweep_block(
    sources: Sources,
    block: Block,
    seeds: Ints,
    tables: SweepTables,
    room_for_tiles: NDArray[Any],
    scratch: Scratch,
    tally: Ints,
) -> tuple[Floats, Floats, Floats, Ints]:
    """Returns the block's sources afterwards, as a plain tuple, which numba hands back far sooner.

    Among `sources` are the listed places that may be empty, with their identities negated. Those are not
    returned. `tally` counts [move, weighed or accepted].
    """
    tiles, domain = room_for_tiles[0], tables.domain
    n_tiles, count = block.across * block.down, len(sources.x)
    for n in range(4 * WIDTH):
        tiles.stream[n // WIDTH, n % WIDTH] = seeds[n]
    turn = int(seeds[4 * WIDTH]) % len(tables.cycle)

    members = Members(
        np.zeros(2 * n_tiles, np.int64), np.zeros(2 * n_tiles, np.int64), np.zeros(count, np.int64)
    )
    for i in range(count):
        column = (int(sources.x[i] + 0.5 + domain.border) - block.left) // block.side
        row = (int(sources.y[i] + 0.5 + domain.border) - block.top) // block.side
        group = row * block.across + column + n_tiles * (sources.identity[i] < 0)
        members.first[group], members.following[i] = i, members.first[group]
        members.size[group] += 1

    # Tiles that take about as many proposals share a batch. That number must not depend on the sources.
    proposals, order = np.empty(n_tiles), np.empty(n_tiles, np.int64)
    for tile in range(n_tiles):
        proposals[tile] = layer_sum(domain, PROPOSALS, *_bounds(block, domain, tile))
        at = tile
        while at and proposals[order[at - 1]] < proposals[tile]:
            order[at], at = order[at - 1], at - 1
        order[at] = tile

    # There is room for every step to be a birth, so the count has no cap. Little of it is ever touched.
    most_steps = int(proposals[order[0]]) + 2
    room = np.empty((members.size.max() + most_steps + 2) * SOURCE_BYTES, np.uint8)
    slots = room[-np.int64(room.ctypes.data) % 64 :][: len(room) - SOURCE_BYTES].view(SOURCE)
    after = room_for_sources(count + n_tiles * most_steps, sources.flux.shape[1])

    places = np.zeros((WIDTH, members.size.max() + 1), np.int32)
    batch = Batch(
        tiles, slots, scratch.terms, tables.prior[0], tables.known, places, tables.scales[0], domain
    )
    filled = 0
    for start in range(0, n_tiles, WIDTH):
        chosen, wanted = order[start : start + WIDTH], 0.0
        for tile in chosen:
            wanted += proposals[tile] / len(chosen)
        _load(batch, tables, scratch, block, chosen, members, sources)
        _run(batch, tables, scratch, turn, math.ceil(wanted), len(chosen), tally)
        turn += math.ceil(wanted)
        filled = _unload(batch, len(chosen), after, filled)
    x, y, flux, identity = after
    return x[:filled].copy(), y[:filled].copy(), flux[:filled].copy(), identity[:filled].copy()


@subkernel
def room_for_sources(count: int, bands: int) -> Sources:
    return Sources(np.empty(count), np.empty(count), np.empty((count, bands)), np.empty(count, np.int32))
