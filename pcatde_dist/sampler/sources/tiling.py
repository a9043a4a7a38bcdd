"""Lays a shifted grid of tiles over the domain, and sweeps it block by block.

Blocks are coloured like a board of four colours, and those of one colour are too far apart to touch the
same pixel. A block waits only for its neighbours of earlier colours, so any number of threads gives the
same result.
"""

import math
from functools import cache, lru_cache
from itertools import pairwise, product
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Ints
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.kernels.lanes import WIDTH
from pcatde_dist.kernels.records import aligned_zeros
from pcatde_dist.model.state import Sources
from pcatde_dist.render.scratch import Scratch, make_scratch
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.sources.batch import SOURCE, TILES
from pcatde_dist.sampler.sources.sweep import (
    SEED_WORDS,
    Block,
    SweepTables,
    room_for_sources,
    sweep_block,
)

BLOCK_TILES = 6  # a side, at the least
MOST_BLOCKS = 24  # a side, since each costs a turn with the interpreter's lock


class Tiling:
    def __init__(self, residual: Residual) -> None:
        self._threads, maps = residual.threads, residual.flat
        self.scratches: SimpleQueue[tuple[NDArray[Any], Scratch]] = SimpleQueue()
        for _ in range(self._threads.count):
            self.scratches.put((aligned_zeros(1, TILES), make_scratch(maps, SOURCE)))
        # A patch is written a whole vector at a time, so it reaches that much past the beam.
        pixels = maps.layouts["width"].max(axis=1) + WIDTH + 2
        stretches = [
            np.abs(band.to_reference.jacobian(*np.divide(band.image.shape[::-1], 2)))
            for band in (plane.band for plane in residual.planes)
        ]
        reaches = (n * stretch.sum(1).max() for n, stretch in zip(pixels, stretches, strict=True))
        self._gap = 1.1 * float(max(reaches))

    def sweep(
        self, sources: Sources, side: int, tables: SweepTables, rng: np.random.Generator, tally: Ints
    ) -> Sources:
        (rows, columns), (x_shift, y_shift) = tables.domain.mask.shape, rng.random(2).tolist()
        left, top = -int(side * x_shift), -int(side * y_shift)
        whole = Block(left, top, side, -((left - columns) // side), -((top - rows) // side))
        across, down = _block_counts(columns, rows, side, self._gap)
        seeds = rng.bit_generator.random_raw((across * down, SEED_WORDS // 2)).view(np.int32)
        if across * down == 1:
            return self._visit(sources, whole, seeds[0], tables, tally)

        x_edges = [left + side * (whole.across * n // across) for n in range(across + 1)]
        y_edges = [top + side * (whole.down * n // down) for n in range(down + 1)]
        blocks = [
            Block(left, top, side, (right - left) // side, (bottom - top) // side)
            for (top, bottom), (left, right) in product(pairwise(y_edges), pairwise(x_edges))
        ]
        column_of, row_of = (
            np.arange(len(edges) - 1).repeat(np.diff(edges))[-edges[0] :] for edges in (x_edges, y_edges)
        )
        (x, y, flux, identity), starts = _by_block(sources, tables.domain.border, column_of, row_of * across)
        parts = [Sources(x[a:b], y[a:b], flux[a:b], identity[a:b]) for a, b in pairwise(starts.tolist())]
        tallies = np.zeros((len(blocks), *tally.shape), tally.dtype)

        def visit(n: int) -> None:
            parts[n] = self._visit(parts[n], blocks[n], seeds[n], tables, tallies[n])

        self._threads.in_order(visit, _precedence(down, across))
        tally += tallies.sum(0)
        return Sources(*map(np.concatenate, zip(*parts, strict=True)))

    def _visit(
        self, sources: Sources, block: Block, seeds: Ints, tables: SweepTables, tally: Ints
    ) -> Sources:
        scratch = self.scratches.get()
        try:
            return Sources(*sweep_block(sources, block, seeds, tables, *scratch, tally))
        finally:
            self.scratches.put(scratch)


@lru_cache
def _block_counts(columns: int, rows: int, side: int, gap: float) -> list[int]:
    """Across and down. They do not vary with the grid's shift."""
    counts = (length // side // max(BLOCK_TILES, math.ceil(gap / side)) for length in (columns, rows))
    return [min(max(count - count % 2, 1), MOST_BLOCKS) for count in counts]


@cache
def _precedence(down: int, across: int) -> dict[int, list[int]]:
    """The blocks colour by colour, each with its neighbours that come before it."""
    after: dict[int, list[int]] = {}
    for row, column in sorted(product(range(down), range(across)), key=lambda at: (at[0] % 2, at[1] % 2)):
        around = product(range(row - 1, row + 2), range(max(column - 1, 0), min(column + 2, across)))
        after[row * across + column] = [n for i, j in around if (n := i * across + j) in after]
    return after


@kernel
def _by_block(sources: Sources, border: int, by_column: Ints, by_row: Ints) -> tuple[Sources, Ints]:
    """Sorts the sources by block, whose number is its row's plus its column's, and says where each begins."""
    block_of, starts = np.empty(len(sources.x), np.int64), np.zeros(by_row[-1] + by_column[-1] + 3, np.int64)
    for i in range(len(sources.x)):
        column, row = int(sources.x[i] + 0.5 + border), int(sources.y[i] + 0.5 + border)
        block_of[i] = by_row[row] + by_column[column]
        starts[block_of[i] + 2] += 1
    for n in range(1, len(starts)):
        starts[n] += starts[n - 1]
    ordered = room_for_sources(len(sources.x), sources.flux.shape[1])
    for i in range(len(sources.x)):
        at = starts[block_of[i] + 1]
        ordered.x[at], ordered.y[at], ordered.identity[at] = sources.x[i], sources.y[i], sources.identity[i]
        for b in range(sources.flux.shape[1]):
            ordered.flux[at, b] = sources.flux[i, b]
        starts[block_of[i] + 1] += 1
    return ordered, starts[:-1]
