"""The bits of a condensed catalogue's `flags` column."""

from collections.abc import Sequence
from enum import IntFlag

import numpy as np
from scipy.ndimage import gaussian_filter

from pcatde_dist.analysis.crowds import HALF_BOX, find_crowds
from pcatde_dist.analysis.sky import at_nearest_pixels, on_map
from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem


class Flag(IntFlag):
    BLEND = 1
    EDGE = 2
    POOR_FIT = 4
    CHAINS_DISAGREE = 8
    SPLIT = 16
    OUTSIDE = 32
    CONFUSED = 64
    CROWD = 128
    KNOT = 256


MEANINGS = {
    Flag.BLEND: "trades flux with a neighbour; the group's summed flux is better known",
    Flag.EDGE: "over 5% of the beam falls off the usable pixels in some band",
    Flag.POOR_FIT: "the residual around it is well above the errors in some band",
    Flag.CHAINS_DISAGREE: "its R-hat is high",
    Flag.SPLIT: "over a quarter of its draws hold it in pieces, which are summed",
    Flag.OUTSIDE: "its centre is off the reference map, or in a wide gap of it",
    Flag.CONFUSED: "sources this faint are so common that chance could give much of its prevalence",
    Flag.CROWD: "it lies in a crowd of sources, which may be one resolved object",
    Flag.KNOT: "it lies on a larger object, its parent, whose flux includes it",
}


def flag_names(flags: int) -> str:
    return ", ".join(str(flag.name).lower().replace("_", " ") for flag in Flag(int(flags)))


def outside(problem: Problem, x: Floats, y: Floats) -> Bools:
    """In the margin."""
    return ~problem.domain.without_margin(problem.bands[0].usable).contains(x, y)


def near_edge(problem: Problem, x: Floats, y: Floats) -> Bools:
    near = np.zeros(len(x), bool)
    for band in problem.bands:
        covered = gaussian_filter(band.usable.astype(float), band.beam.fwhm / FWHM_PER_SIGMA, mode="constant")
        near |= (at_nearest_pixels(band, covered, x, y) < 0.95) | ~on_map(band, *band.from_reference(x, y))
    return near


def in_crowd(reference: Band, draws: Sequence[Catalog], x: Floats, y: Floats) -> Bools:
    inside = np.zeros(len(x), bool)
    for crowd in find_crowds(reference, draws):
        inside |= np.hypot(x - crowd.x, y - crowd.y) < 2 * HALF_BOX * reference.beam.fwhm
    return inside
