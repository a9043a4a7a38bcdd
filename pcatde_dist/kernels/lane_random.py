"""Sixteen independent random streams: Blackman and Vigna's xoshiro128+, one to a lane."""

from typing import Any

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load, log, store, unit_vector
from pcatde_dist.kernels.lanes import Lanes, sqrt, to_float


@inline
def uniform(stream: Any) -> Lanes:
    """Strictly between 0 and 1, and symmetric about 1/2."""
    a, b, c, d = load(stream, 0), load(stream, 1), load(stream, 2), load(stream, 3)
    word = a + d
    c, d = c ^ a, d ^ b
    store(stream, a ^ d, 0)
    store(stream, b ^ c, 1)
    store(stream, c ^ (b << 9), 2)
    store(stream, (d << 11) | (d >> 21), 3)
    return to_float((word >> 8) | 1) * 2.0**-24


@inline
def normal_pair(stream: Any) -> tuple[Lanes, Lanes]:
    radius = sqrt(-2 * log(uniform(stream)))
    cosine, sine = unit_vector(uniform(stream) - 0.5)
    return radius * cosine, radius * sine
