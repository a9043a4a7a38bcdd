"""Lays a shifted grid of tiles over the domain, and sweeps it block by block.

Blocks are coloured like a board of four colours, and those of one colour are too far apart to touch the
same pixel. A block waits only for its neighbours of earlier colours, so any number of threads gives the
same result.
"""

from functools import cache
from itertools import pairwise, product
from queue import SimpleQueue

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.accelerate import kernel
from pcatde_dist.sampler.batch import Scratch, make_scratch
from pcatde_dist.sampler.canvas import Canvas
from pcatde_dist.sampler.lanes import WIDTH
from pcatde_dist.sampler.state import X, Y
from pcatde_dist.sampler.sweep import SEED_WORDS, Block, Setting, sweep
from pcatde_dist.sampler.threads import Threads

BLOCK_TILES = 6  # a side, at the least
MOST_BLOCKS = 24  # a side, since each costs a turn with the interpreter's lock


class Sweeper:
    def __init__(self, problem: Problem, canvas: Canvas, threads: Threads) -> None:
        self._threads = threads
        self._scratches: SimpleQueue[Scratch] = SimpleQueue()
        for _ in range(threads.count):
            self._scratches.put(make_scratch(canvas))
        # A patch is written a whole vector at a time, so it reaches that much past the beam.
        pixels = canvas.frames["width"].max(axis=1) + WIDTH + 2
        stretches = [
            np.abs(band.to_reference.jacobian(*np.divide(band.image.shape[::-1], 2)))
            for band in problem.bands
        ]
        self._gap = 1.1 * max(n * stretch.sum(1).max() for n, stretch in zip(pixels, stretches, strict=True))

    def __call__(
        self, sources: Floats, side: int, setting: Setting, rng: np.random.Generator, tally: Ints
    ) -> Floats:
        left, top = (-int(side * shift) for shift in rng.random(2))
        rows, columns = setting.terrain.mask.shape
        x_edges, y_edges = self._edges(left, columns, side), self._edges(top, rows, side)
        blocks = [
            Block(x, y, side, (next_x - x) // side, (next_y - y) // side)
            for (y, next_y), (x, next_x) in product(pairwise(y_edges), pairwise(x_edges))
        ]
        seeds = rng.bit_generator.random_raw((len(blocks), SEED_WORDS // 2)).view(np.int32)
        if len(blocks) == 1:
            return self._visit(sources, blocks[0], seeds[0], setting, tally)

        column_of, row_of = (
            np.arange(len(edges) - 1).repeat(np.diff(edges))[-edges[0] :] for edges in (x_edges, y_edges)
        )
        ordered, starts = _by_block(sources, setting.terrain.border, column_of, row_of * (len(x_edges) - 1))
        parts = [ordered[start:stop] for start, stop in pairwise(starts.tolist())]
        tallies = np.zeros((len(blocks), *tally.shape), tally.dtype)

        def visit(n: int) -> None:
            parts[n] = self._visit(parts[n], blocks[n], seeds[n], setting, tallies[n])

        self._threads.in_order(visit, _precedence(len(y_edges) - 1, len(x_edges) - 1))
        tally += tallies.sum(0)
        return np.concatenate(parts)

    def _edges(self, start: int, length: int, side: int) -> list[int]:
        """Of the blocks along one axis. Their number does not vary with the shift."""
        tiles = -((start - length) // side)
        count = length // side // max(BLOCK_TILES, int(np.ceil(self._gap / side)))
        count = min(max(count - count % 2, 1), MOST_BLOCKS)
        return [start + side * (tiles * n // count) for n in range(count + 1)]

    def _visit(self, sources: Floats, block: Block, seeds: Ints, setting: Setting, tally: Ints) -> Floats:
        scratch = self._scratches.get()
        try:
            return sweep(sources, block, seeds, setting, scratch, tally)
        finally:
            self._scratches.put(scratch)


@cache
def _precedence(down: int, across: int) -> dict[int, list[int]]:
    """The blocks colour by colour, each with its neighbours that come before it."""
    after: dict[int, list[int]] = {}
    for row, column in sorted(product(range(down), range(across)), key=lambda at: (at[0] % 2, at[1] % 2)):
        around = product(range(row - 1, row + 2), range(max(column - 1, 0), min(column + 2, across)))
        after[row * across + column] = [n for i, j in around if (n := i * across + j) in after]
    return after


@kernel
def _by_block(sources: Floats, border: int, by_column: Ints, by_row: Ints) -> tuple[Floats, Ints]:
    """Sorts the sources by block, whose number is its row's plus its column's, and says where each begins."""
    block_of, starts = np.empty(len(sources), np.int64), np.zeros(by_row[-1] + by_column[-1] + 3, np.int64)
    for i in range(len(sources)):
        column, row = int(sources[i, X] + 0.5 + border), int(sources[i, Y] + 0.5 + border)
        block_of[i] = by_row[row] + by_column[column]
        starts[block_of[i] + 2] += 1
    for n in range(1, len(starts)):
        starts[n] += starts[n - 1]
    ordered = np.empty_like(sources)
    for i in range(len(sources)):
        for j in range(sources.shape[1]):
            ordered[starts[block_of[i] + 1], j] = sources[i, j]
        starts[block_of[i] + 1] += 1
    return ordered, starts[:-1]
