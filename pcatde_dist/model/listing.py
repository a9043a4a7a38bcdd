"""How a list of positions comes about.

A real source is listed with a chance that rises with its brightness, at about its own place. The list also
has a Poisson number of empty places. So each row is either empty, or holds one of the field's own sources.
Those go on under the floor, since a listed place can show a fainter source than a search can.

A state's `listing` is that chance's ceiling, as log odds; ln of the brightness at which it is half of that;
and ln of the power of the brightness as which it first rises.
"""

import math

import numpy as np

from pcatde_dist.arrays import Floats

FAINTEST = 1 / 8  # of the floor. A place with less is empty
FAINT_SLOPE = 2.0  # of the counts under the floor
FREEDOM = 4  # of Student's t for a source's offset from its listed place
# These shares of the beam's FWHM and of a resolved source's add to that offset's scale, in quadrature.
OF_BEAM, OF_SIZE = 0.03, 0.1
NODES = 48  # of the integrals under the floor


def log_listed(listing: Floats, log_brightness: Floats) -> Floats:
    rise = np.exp(listing[2]) * (log_brightness - listing[1])
    return np.asarray(-np.logaddexp(0, -listing[0]) - np.logaddexp(0, -rise))


def log_unlisted(listing: Floats, log_brightness: Floats) -> Floats:
    return np.log1p(-np.exp(log_listed(listing, log_brightness)))


def faint_moment(listing: Floats, log_floor: float, power: float) -> float:
    """The sum of (brightness / floor)^power over the listed sources under the floor.

    Its unit is the number of all sources in a unit of ln brightness at the floor. The sampler compiles this.
    """
    step, total, sharpness = math.log(FAINTEST) / NODES, 0.0, math.exp(listing[2])
    for node in range(NODES):
        excess = (node + 0.5) * step
        shortfall = min(sharpness * (listing[1] - log_floor - excess), 700.0)
        total += math.exp((power + 1 - FAINT_SLOPE) * excess) / (1 + math.exp(shortfall))
    return -step * total / (1 + math.exp(-listing[0]))


def log_offset(squared_distance: Floats, squared_scale: Floats) -> Floats:
    """By area. Its tails keep a bright source, whose place the map knows better than the list, on its row."""
    tail = np.log1p(squared_distance / (FREEDOM * squared_scale))
    return np.asarray(-np.log(2 * np.pi * squared_scale) - (FREEDOM / 2 + 1) * tail)
