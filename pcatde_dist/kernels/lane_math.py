"""Elementary functions of lanes, good to float32 rounding."""

import math
from typing import Any

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lanes import (
    WIDTH,
    Lanes,
    bits_of,
    floor,
    from_bits,
    load_at,
    store_at,
    to_float,
    truncate,
    where,
)

LN2 = math.log(2)
MANTISSA_BITS, EXPONENT_BIAS = 23, 127
SQRT_HALF_BITS = 0x3F3504F3


@inline
def load(array: Any, row: int = 0) -> Lanes:
    return load_at(array, row * WIDTH)


@inline
def store(array: Any, value: Lanes, row: int = 0) -> None:
    store_at(array, row * WIDTH, value)


@inline
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


@inline
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@inline
def exp(x: Lanes) -> Lanes:
    """Saturates at exp(-80) and exp(80)."""
    x = minimum(maximum(x, -80.0), 80.0)
    power = floor(x * (1 / LN2) + 0.5)
    r = x - power * LN2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * from_bits((truncate(power) + EXPONENT_BIAS) << MANTISSA_BITS)


@inline
def log(x: Lanes) -> Lanes:
    """NaN unless x is positive and finite."""
    shifted = bits_of(x) + ((EXPONENT_BIAS << MANTISSA_BITS) - SQRT_HALF_BITS)
    power = to_float((shifted >> MANTISSA_BITS) - EXPONENT_BIAS)
    mantissa = from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + SQRT_HALF_BITS)
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    value = power * LN2 + s * (2 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7))))
    return where((x > 0) & (x < math.inf), value, math.nan)


@inline
def unit_vector(turns: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine of an angle between -1/2 and 1/2 of a turn."""
    a = turns * math.pi
    a2 = a * a
    sine = a * (1 - a2 * (1 / 6 - a2 * (1 / 120 - a2 * (1 / 5040 - a2 * (1 / 362880 - a2 * (1 / 39916800))))))
    cosine = 1 - a2 * (1 / 2 - a2 * (1 / 24 - a2 * (1 / 720 - a2 * (1 / 40320 - a2 * (1 / 3690000)))))
    return cosine * cosine - sine * sine, 2 * sine * cosine
