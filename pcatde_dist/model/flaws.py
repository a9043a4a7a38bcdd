"""The pixels that were left out for what the map itself shows."""

from enum import IntEnum

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band

MOST_NAMED = 6


class Flaw(IntEnum):
    GLITCH = 1
    CLIPPED = 2
    NEGATIVE = 3


WORDS = {Flaw.GLITCH: "glitches", Flaw.CLIPPED: "clipped cores", Flaw.NEGATIVE: "negative sources"}


def places_of(band: Band, flaw: Flaw) -> Floats:
    """(patch, axis): x and y of the middle of each patch."""
    from scipy.ndimage import center_of_mass, label

    if band.flaws is None:
        return np.zeros((0, 2))
    patches, count = label(band.flaws == flaw, np.ones((3, 3)))
    return np.reshape(center_of_mass(patches > 0, patches, range(1, count + 1)), (-1, 2))[:, ::-1]


def describe_flaws(band: Band) -> list[str]:
    lines = []
    for flaw, words in WORDS.items():
        if len(places := places_of(band, flaw)):
            named = ", ".join(f"({x:.0f}, {y:.0f})" for x, y in places[:MOST_NAMED])
            more = ", and more" if len(places) > MOST_NAMED else ""
            pixels = np.count_nonzero(band.flaws == flaw)
            lines.append(f"{words}: {len(places):,}, at {named}{more}; pixels left out: {pixels:,}")
    return lines
