"""The working memory of sixteen tiles, one to a lane, that take their proposals in step.

A proposal has two sides, such as a parent and its two children. Its `terms` are the sources of the first
side and then those of the second. A lane that goes `forward` holds the first and is offered the second.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.sampler.accelerate import inline
from pcatde_dist.sampler.canvas import Canvas, aligned_zeros
from pcatde_dist.sampler.lane_math import load, store
from pcatde_dist.sampler.lanes import WIDTH, Lanes, Mask, spread, where

MAX_TERMS = 8


def _lanes(kind: str, *leading: int) -> np.dtype[Any]:
    return np.dtype((kind, (*leading, WIDTH)))


# Positions count from the tile's centre, so float32 serves on any map. The row after the last
# band's flux is the identity: 0, or the number of a known source.
SOURCE = np.dtype(
    [
        ("x", _lanes("f4")),
        ("y", _lanes("f4")),
        ("running_weight", _lanes("f4")),
        ("flux", _lanes("f4", MAX_BANDS + 1)),
    ]
)

# Where a proposal falls in one band.
PATCH = np.dtype(
    [
        *((name, _lanes("i8")) for name in ("anchor_x", "anchor_y")),  # a pixel near the tile's centre
        ("mapping", _lanes("f4", 12)),  # to pixels from the anchor: 1, x, y, xx, xy, yy for each axis
        *((name, _lanes("i4")) for name in ("left", "top", "columns", "rows")),
        *((name, _lanes("i4", MAX_TERMS)) for name in ("x_profile", "y_profile", "rank")),
        *((name, _lanes("f4", MAX_TERMS)) for name in ("x_between", "y_between", "amplitude")),
        ("filled", "i8"),  # how much of the scratch products the lane in hand takes
        ("padding", "i8", 7),  # to a whole cache line
    ]
)

TILES = np.dtype(
    [
        ("stream", _lanes("i4", 4)),
        *((name, _lanes("f8")) for name in ("center_x", "center_y")),
        *((name, _lanes("f4")) for name in ("half_width", "half_height", "count", "depth")),
        *((name, _lanes("f4")) for name in ("direction", "log_ratio", "log_uniform", "gathered")),
        ("replaced", _lanes("f4", MAX_TERMS)),  # the slots of the sources that a proposal takes away
        ("matrix", _lanes("f4", MAX_BANDS * MAX_BANDS)),
        ("vector", _lanes("f4", MAX_BANDS + 1)),
        ("pull", _lanes("f4", MAX_BANDS)),
        ("fullest", "i8"),  # no lane holds more sources
    ]
)


class Batch(NamedTuple):
    tiles: Any  # a TILES record
    rules: Any  # a RULES record
    slots: NDArray[Any]  # SOURCE: each lane's catalogue
    terms: NDArray[Any]  # SOURCE
    known: Floats  # the priors of the known sources, by identity


class Scratch(NamedTuple):
    tiles: NDArray[Any]  # one TILES
    terms: NDArray[Any]  # SOURCE
    patches: NDArray[Any]  # PATCH, one a band
    products: Floats  # (band, product, axis, pixel): the profiles of one lane's proposal


def make_scratch(canvas: Canvas) -> Scratch:
    bands = len(canvas.frames)
    pixels = WIDTH * (int(canvas.frames["max_window"].max()) // WIDTH + 2)
    shape = (bands, MAX_TERMS * int(canvas.frames["rank"].max()), 2, pixels)
    products = aligned_zeros(int(np.prod(shape)), np.float32).reshape(shape)
    return Scratch(
        aligned_zeros(1, TILES), aligned_zeros(MAX_TERMS, SOURCE), aligned_zeros(bands, PATCH), products
    )


class Proposal(NamedTuple):
    first_side: int  # how many terms each side has
    second_side: int
    forward: Mask
    # Of the moves' densities and the Jacobian, from the first side to the second, with fluxes counted by
    # their logarithms. NaN where there is nothing to propose.
    log_ratio: Lanes
    first_band: int  # the bands before it do not change


@inline
def position(source: Any) -> tuple[Lanes, Lanes]:
    return load(source.x), load(source.y)


@inline
def place(source: Any, x: Lanes, y: Lanes) -> None:
    store(source.x, x)
    store(source.y, y)


@inline
def blend(batch: Batch, mask: Mask, source: Any, to: Any) -> None:
    """Copies a source, in some lanes."""
    place(to, where(mask, load(source.x), load(to.x)), where(mask, load(source.y), load(to.y)))
    for b in range(batch.rules.rows):
        store(to.flux, where(mask, load(source.flux, b), load(to.flux, b)), b)


@inline
def copy(batch: Batch, source: Any, to: Any) -> None:
    blend(batch, spread(1.0) > 0, source, to)


@inline
def has_known(batch: Batch) -> bool:
    return bool(batch.rules.rows > batch.rules.bands)


@inline
def identity(batch: Batch, source: Any) -> Lanes:
    return load(source.flux, batch.rules.bands)


@inline
def inherit(batch: Batch, source: Any, heir: Any) -> None:
    store(heir.flux, identity(batch, source), batch.rules.bands)


@inline
def in_place(sources: int, log_ratio: Lanes, first_band: int) -> Proposal:
    """A proposal that keeps the number of sources, and so always goes forward."""
    return Proposal(sources, sources, spread(1.0) > 0, log_ratio, first_band)
