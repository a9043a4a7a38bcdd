"""One sweep over a block of tiles.

Given their mean number the sources are a Poisson process, so each tile can take its proposals alone, as
long as none crosses its edge.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.variables import MOVES
from pcatde_dist.sampler.accelerate import inline, kernel, routine
from pcatde_dist.sampler.accept import clear, settle
from pcatde_dist.sampler.batch import SOURCE, Batch, Scratch
from pcatde_dist.sampler.canvas import Canvas
from pcatde_dist.sampler.lanes import WIDTH
from pcatde_dist.sampler.moves.birth_death import propose_birth_death
from pcatde_dist.sampler.moves.exchange import propose_exchange
from pcatde_dist.sampler.moves.pair import propose_pair
from pcatde_dist.sampler.moves.recolor import propose_recolor
from pcatde_dist.sampler.moves.recolor_pair import propose_recolor_pair
from pcatde_dist.sampler.moves.single import propose_single
from pcatde_dist.sampler.moves.slide import propose_slide
from pcatde_dist.sampler.moves.split_merge import propose_split_merge
from pcatde_dist.sampler.patch import anchor, warm
from pcatde_dist.sampler.state import FLUX, X, Y
from pcatde_dist.sampler.terrain import EFFORT, Terrain, depth, layer_sum

SINGLE, PAIR, SPLIT_MERGE, BIRTH_DEATH, RECOLOR, RECOLOR_PAIR, EXCHANGE, SLIDE = range(len(MOVES))
SEED_WORDS = 4 * WIDTH + 2
CACHED_PIXELS = 2**17  # a canvas up to this size stays in a core's own cache
SOURCE_BYTES = SOURCE.itemsize


class Block(NamedTuple):
    """Square tiles from a corner on the domain's grid. Those at its edge are cut off there."""

    left: int
    top: int
    side: int
    across: int
    down: int


class Setting(NamedTuple):
    """What all the blocks of a sweep share."""

    canvas: Canvas
    terrain: Terrain
    rules: NDArray[Any]
    known: Floats
    moves: Ints  # taken in turn


class Members(NamedTuple):
    """The sources of each tile, as linked lists."""

    size: Ints
    first: Ints
    following: Ints


@inline
def _bounds(block: Block, terrain: Terrain, tile: int) -> tuple[int, int, int, int]:
    left, top = block.left + tile % block.across * block.side, block.top + tile // block.across * block.side
    rows, columns = terrain.mask.shape
    return max(left, 0), max(top, 0), min(left + block.side, columns), min(top + block.side, rows)


@inline
def _within(offset: float, half_side: float) -> float:
    """Keeps rounding to float32 from putting a source on its tile's edge."""
    limit = half_side * (1 - 2e-7)
    return min(max(offset, -limit), limit)


@routine
def _load(
    batch: Batch,
    setting: Setting,
    scratch: Scratch,
    block: Block,
    chosen: Ints,
    members: Members,
    sources: Floats,
) -> None:
    tiles, terrain, rows = batch.tiles, setting.terrain, batch.rules.rows
    tiles.fullest = 1
    for tile in chosen:
        tiles.fullest = max(tiles.fullest, members.size[tile])
    for s in range(tiles.fullest):
        clear(batch.slots[s], rows)
    for lane in range(len(chosen), WIDTH):
        tiles.count[lane] = 0
    for lane, tile in enumerate(chosen):
        left, top, right, bottom = _bounds(block, terrain, tile)
        x, y = (left + right - 1) / 2 - terrain.border, (top + bottom - 1) / 2 - terrain.border
        tiles.center_x[lane], tiles.center_y[lane] = x, y
        tiles.half_width[lane], tiles.half_height[lane] = (right - left) / 2, (bottom - top) / 2
        tiles.depth[lane], tiles.count[lane] = depth(terrain, left, top, right, bottom), members.size[tile]
        for b in range(batch.rules.bands):
            anchor(scratch.patches[b], setting.canvas.mappings[b], lane, x, y)
            if len(setting.canvas.pull) > CACHED_PIXELS:
                warm(setting.canvas, scratch.patches[b], setting.canvas.frames[b], lane, block.side / 2)
        i = members.first[tile]
        for s in range(members.size[tile]):
            slot = batch.slots[s]
            slot.x[lane] = _within(sources[i, X] - x, tiles.half_width[lane])
            slot.y[lane] = _within(sources[i, Y] - y, tiles.half_height[lane])
            for row in range(rows):
                slot.flux[row, lane] = sources[i, FLUX + row]
            i = members.following[i]


@routine
def _unload(batch: Batch, lanes: int, sources: Floats, filled: int) -> int:
    for lane in range(lanes):
        for s in range(int(batch.tiles.count[lane])):
            slot = batch.slots[s]
            sources[filled, X] = batch.tiles.center_x[lane] + slot.x[lane]
            sources[filled, Y] = batch.tiles.center_y[lane] + slot.y[lane]
            for row in range(batch.rules.rows):
                sources[filled, FLUX + row] = slot.flux[row, lane]
            filled += 1
    return filled


@routine
def _run(
    batch: Batch, setting: Setting, scratch: Scratch, turn: int, steps: int, lanes: int, tally: Ints
) -> None:
    for n in range(turn, turn + steps):
        move = setting.moves[n % len(setting.moves)]
        step = batch.rules.step[move]
        if move == SINGLE:
            proposal = propose_single(batch, step)
        elif move == PAIR:
            proposal = propose_pair(batch, step)
        elif move == SPLIT_MERGE:
            proposal = propose_split_merge(batch)
        elif move == BIRTH_DEATH:
            proposal = propose_birth_death(batch)
        elif move == RECOLOR:
            proposal = propose_recolor(batch, step)
        elif move == RECOLOR_PAIR:
            proposal = propose_recolor_pair(batch, step)
        elif move == EXCHANGE:
            proposal = propose_exchange(batch, step)
        else:
            proposal = propose_slide(batch, setting.terrain, step)
        weighed, accepted = settle(
            batch, proposal, setting.canvas, setting.terrain, scratch, (1 << lanes) - 1
        )
        tally[move, 0] += weighed
        tally[move, 1] += accepted


@kernel
def sweep(
    sources: Floats, block: Block, seeds: Ints, setting: Setting, scratch: Scratch, tally: Ints
) -> Floats:
    """Returns the block's sources afterwards. `tally` counts [move, weighed or accepted]."""
    tiles, terrain, n_tiles = scratch.tiles[0], setting.terrain, block.across * block.down
    for n in range(4 * WIDTH):
        tiles.stream[n // WIDTH, n % WIDTH] = seeds[n]
    turn = int(seeds[4 * WIDTH]) % len(setting.moves)

    members = Members(
        np.zeros(n_tiles, np.int64), np.zeros(n_tiles, np.int64), np.zeros(len(sources), np.int64)
    )
    for i in range(len(sources)):
        column = (int(sources[i, X] + 0.5 + terrain.border) - block.left) // block.side
        row = (int(sources[i, Y] + 0.5 + terrain.border) - block.top) // block.side
        tile = row * block.across + column
        members.first[tile], members.following[i] = i, members.first[tile]
        members.size[tile] += 1

    # Tiles of like effort share a batch. Effort must not depend on the sources.
    effort, order = np.empty(n_tiles), np.empty(n_tiles, np.int64)
    for tile in range(n_tiles):
        effort[tile] = layer_sum(terrain, EFFORT, *_bounds(block, terrain, tile))
        at = tile
        while at and effort[order[at - 1]] < effort[tile]:
            order[at], at = order[at - 1], at - 1
        order[at] = tile

    # There is room for every step to be a birth, so the count has no cap. Little of it is ever touched.
    most_steps = int(effort[order[0]]) + 2
    room = np.empty((members.size.max() + most_steps + 2) * SOURCE_BYTES, np.uint8)
    slots = room[-np.int64(room.ctypes.data) % 64 :][: len(room) - SOURCE_BYTES].view(SOURCE)
    after = np.empty((len(sources) + n_tiles * most_steps, sources.shape[1]))

    batch, filled = Batch(tiles, setting.rules[0], slots, scratch.terms, setting.known), 0
    for start in range(0, n_tiles, WIDTH):
        chosen, wanted = order[start : start + WIDTH], 0.0
        for tile in chosen:
            wanted += effort[tile] / len(chosen)
        _load(batch, setting, scratch, block, chosen, members, sources)
        _run(batch, setting, scratch, turn, math.ceil(wanted), len(chosen), tally)
        turn += math.ceil(wanted)
        filled = _unload(batch, len(chosen), after, filled)
    return after[:filled].copy()
