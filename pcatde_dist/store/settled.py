"""The `settled` group: what the pilot chain found. It is written once, before any draw."""

from typing import Any

import numpy as np
import zarr

from pcatde_dist.arrays import Floats
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.fields.shapes import NOISE_SHAPES
from pcatde_dist.model.problem import Problem
from pcatde_dist.store.layout import add_values

GROUP = "settled"
# Dimensions, units and descriptions. {level} and {flux} stand for the maps' units.
ENTRIES = {
    "white": ("band", "1", "Variance of the white noise, over the square of the stated errors"),
    "rough": ("band", "({level})2", "Further variance of the white noise, where the envelope is 1"),
    "noise": ("band shape", "1", "Peak power of the correlated noise a site, over the square of the errors"),
    "stripe_angle": ("band direction", "rad", "Direction of the stripes, from the band's x axis"),
    "faint": ("", "({flux})2", "Summed squares of the brightness under the floor, for each site"),
    "faint_colors": (
        "moment band",
        "1",
        "Their mean fluxes over that, and the principal axis of their scatter",
    ),
    "floor_density": ("", "pixel-2", "Sources at the floor, in a unit of ln brightness"),
    "cloud": ("node", "({level})2", "Power of the cloud a site, from the longest wave to the beam's scale"),
    "cloud_colors": ("band", "1", "Level of the cloud in each band"),
    "tint": ("", "1", "Power of the changes in its colour, over its own"),
    "envelope": ("site_y site_x", "1", "Its strength on each site of the lattice"),
    "cloud_error": (
        "edge",
        "{flux}",
        "Error that it causes in a resolved source of each size, at an envelope of 1",
    ),
}


def write_settled(root: zarr.Group, problem: Problem, settled: Settled, field: Floats) -> None:
    group, first = root.create_group(GROUP), problem.bands[0]
    add_values(group, "band", ["band"], np.array(problem.band_names), "1", "Label of the band")
    add_values(group, "shape", ["shape"], np.array(NOISE_SHAPES), "1", "Shape of the noise's spectrum")
    for name, (dims, units, description) in ENTRIES.items():
        units = units.format(level=first.level_unit, flux=first.flux_unit)
        add_values(group, name, dims.split(), np.asarray(getattr(settled, name)), units, description)
    add_values(
        group, "field", ["layer", "site_y", "site_x"], field, "1", "The pilot's last draw of the fields"
    )


def read_settled(root: zarr.Group) -> Settled | None:
    if GROUP not in root:
        return None
    group: Any = root[GROUP]
    return Settled(**{name: np.asarray(group[name][...]) for name in ENTRIES})
