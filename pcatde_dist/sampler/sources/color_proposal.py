"""Proposals of colours: a Gaussian as wide as the proposals' own, `scales.colors`, and the data allow.

A move fills `tiles.data_precision` and calls `factor`. Then `draw` fills `tiles.colors`, and `log_density`
weighs whatever is there.
"""

import math

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load, log, store
from pcatde_dist.kernels.lane_random import normal_pair
from pcatde_dist.kernels.lanes import Lanes, spread, sqrt
from pcatde_dist.sampler.sources.batch import Batch


@inline
def factor(batch: Batch, share: Lanes) -> None:
    """Cholesky's, of `share` times the Gaussian's precision plus the data's. It inverts the diagonal."""
    tiles, n = batch.tiles, batch.prior.bands - 1
    for i in range(n):
        for j in range(i + 1):
            value = share * batch.scales.colors.precision[i, j]
            for k in range(j):
                value -= load(tiles.cholesky, i * n + k) * load(tiles.cholesky, j * n + k)
            if j < i:
                store(tiles.cholesky, value * load(tiles.cholesky, j * n + j), i * n + j)
            else:
                store(tiles.cholesky, 1 / sqrt(value + load(tiles.data_precision, i)), i * n + i)


@inline
def draw(batch: Batch, off_center: bool = False) -> None:
    """About zero or, if `off_center`, about the covariance times `tiles.data_gradient`."""
    tiles, n = batch.tiles, batch.prior.bands - 1
    for i in range(0, n, 2):
        first, second = normal_pair(tiles.stream)
        store(tiles.colors, first, i)
        store(tiles.colors, second, i + 1)
    for i in range(n if off_center else 0):
        value = load(tiles.data_gradient, i)
        for k in range(i):
            value -= load(tiles.cholesky, i * n + k) * load(tiles.data_gradient, k)
        store(tiles.data_gradient, value * load(tiles.cholesky, i * n + i), i)
        store(tiles.colors, load(tiles.colors, i) + load(tiles.data_gradient, i), i)
    for i in range(n - 1, -1, -1):
        value = load(tiles.colors, i)
        for k in range(i + 1, n):
            value -= load(tiles.cholesky, k * n + i) * load(tiles.colors, k)
        store(tiles.colors, value * load(tiles.cholesky, i * n + i), i)


@inline
def log_density(batch: Batch) -> Lanes:
    tiles, n = batch.tiles, batch.prior.bands - 1
    value = spread(-0.5 * n * math.log(2 * math.pi))
    for i in range(n):
        width = load(tiles.cholesky, i * n + i)
        whitened = load(tiles.colors, i) / width
        for k in range(i + 1, n):
            whitened += load(tiles.cholesky, k * n + i) * load(tiles.colors, k)
        value -= 0.5 * whitened * whitened + log(width)
    return value
