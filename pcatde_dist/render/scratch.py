"""The working memory of sixteen patches, one to a lane. A patch is the sum of a few sources, its `terms`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.lanes import WIDTH
from pcatde_dist.kernels.records import aligned_zeros, by_lane
from pcatde_dist.render.flat_maps import MAX_BEAMS, FlatMaps

MAX_TERMS = 8

# Positions count from a place that each lane chooses, so float32 serves on any map.
POINT = np.dtype([("x", by_lane("f4")), ("y", by_lane("f4")), ("flux", by_lane("f4", MAX_BANDS))])

# Where the terms fall in one plane.
PATCH = np.dtype(
    [
        *((name, by_lane("i8")) for name in ("anchor_x", "anchor_y")),  # a pixel near the lane's place
        ("mapping", by_lane("f4", 12)),  # to pixels from the anchor: 1, x, y, xx, xy, yy for each axis
        *((name, by_lane("i4")) for name in ("left", "top", "columns", "rows")),
        *((name, by_lane("i4", MAX_BEAMS * MAX_TERMS)) for name in ("x_profile", "y_profile", "rank")),
        *((name, by_lane("f4", MAX_BEAMS * MAX_TERMS)) for name in ("x_between", "y_between", "amplitude")),
        ("mixing", by_lane("f4", MAX_BEAMS * MAX_BANDS)),  # `Mixing.weights`, at the lane's place
        ("filled", "i8"),  # how much of the products the lane in hand takes
        ("padding", "i8", 7),  # to a whole cache line
    ]
)


class Scratch(NamedTuple):
    terms: NDArray[Any]  # records with the fields of POINT
    patches: NDArray[Any]  # PATCH, one a plane
    products: Floats  # (plane, product, axis, pixel): the profiles of one lane's patch


def make_scratch(maps: FlatMaps, term: np.dtype[Any] = POINT) -> Scratch:
    bands = len(maps.layouts)
    pixels = WIDTH * (int(maps.layouts["max_window"].max()) // WIDTH + 2)
    shape = (bands, MAX_TERMS * int((maps.layouts["beams"] * maps.layouts["rank"].max(1)).max()), 2, pixels)
    products = aligned_zeros(int(np.prod(shape)), np.float32).reshape(shape)
    return Scratch(aligned_zeros(MAX_TERMS, term), aligned_zeros(bands, PATCH), products)
