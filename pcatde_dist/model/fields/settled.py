"""The strengths of the noise and of the fields. A pilot chain settles them, and they then stay fixed."""

from typing import NamedTuple

from pcatde_dist.arrays import Floats
from pcatde_dist.model.state import State

PREFIX = "settled."


class Settled(NamedTuple):
    white: Floats  # (band,): the white noise's variance, over the square of the stated errors
    rough: Floats  # (band,): more of it, over the square of the envelope
    noise: Floats  # (band, shape): the power of each of NOISE_SHAPES, over the square of the stated errors
    stripe_angle: Floats  # (band, direction): radians from the band's x axis
    faint: Floats  # (): the summed squares of the faint galaxies' brightness, for each site
    faint_colors: (
        Floats  # (2, band): their mean fluxes over that, and the scatter along which those vary most
    )
    floor_density: Floats  # (): the sources at the floor, for each pixel and unit of ln brightness
    cloud: Floats  # (node,): the cloud's power in the first band, where the envelope is 1
    cloud_colors: Floats  # (band,): its level in each band
    tint: Floats  # (): the power of the changes in its colour, over its own
    envelope: Floats  # (y, x): its strength on each site
    # (edge,): the error that it causes in a resolved source of each size, where the envelope is 1
    cloud_error: Floats

    @classmethod
    def of(cls, state: State) -> "Settled":
        return cls(*(state[PREFIX + name] for name in cls._fields))

    def as_state(self) -> State:
        return {PREFIX + name: value for name, value in self._asdict().items()}


SETTLED = tuple(PREFIX + name for name in Settled._fields)
