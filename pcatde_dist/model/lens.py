"""What a cluster's lens does to the galaxies behind it, on average.

It moves the sources of each brightness about the domain, and keeps their number. So the inferred counts are
those of the field as it is lensed. The light that it lifts over the floor is then missing under the floor.

The effects are tabulated for a grid of lenses, by Einstein radius and by core, and mix linearly between them.
A state's `lens` is a place on that grid, counted in its steps, and has a flat prior.
"""

from dataclasses import dataclass

import numpy as np

from pcatde_dist.arrays import Floats, Ints

OCTAVE = float(np.log(2))
DEFICIT_SD = 0.25  # of the factor on the missing light, about 1. The faint counts are known about that well


@dataclass(frozen=True, eq=False)
class Lens:
    einstein_radii: Floats  # in arcsec; only one where it is given
    cores: int  # 2 where the profile is between a singular and a cored one, and else 1
    cells: Ints  # on the domain's grid: pixels that are lensed alike share one
    # (lens, cell, node): the density of sources over its mean in the domain. The nodes are octaves of
    # brightness from `faintest`, between which it is linear, and beyond which it is level.
    crowding: Floats
    faintest: float
    light: Floats  # (lens, cell): the summed brightness under the floor for each pixel, less its mean

    @property
    def last(self) -> Floats:
        """The place of the grid's far corner."""
        return np.array([len(self.einstein_radii), self.cores]) - 1.0

    def shares(self, place: Floats) -> Floats:
        """Of each tabulated lens."""
        steps = np.indices((len(self.einstein_radii), self.cores)).reshape(2, -1)
        return np.asarray((1 - np.abs(steps - place[:, None])).clip(0).prod(0))

    def radius_at(self, place: Floats) -> float:
        return float(np.interp(place[0], np.arange(len(self.einstein_radii)), self.einstein_radii))

    def place_of(self, einstein_radius: float, core: float) -> Floats:
        return np.array(
            [np.interp(einstein_radius, self.einstein_radii, np.arange(len(self.einstein_radii))), core]
        )

    def cells_at(self, pixels: tuple[Ints, Ints]) -> Ints:
        """Past the domain's grid, those of its edge."""
        return self.cells.ravel()[np.ravel_multi_index(pixels, self.cells.shape, "clip")]

    def crowding_at(self, pixels: tuple[Ints, Ints], brightness: Floats) -> Floats:
        """(lens, source)"""
        cells, last = self.cells_at(pixels), self.crowding.shape[2] - 1
        node = np.nan_to_num(np.log(brightness / self.faintest) / OCTAVE).clip(0, last)
        low = np.minimum(node.astype(int), last - 1)
        below, above = self.crowding[:, cells, low], self.crowding[:, cells, low + 1]
        return np.asarray(below + (node - low) * (above - below))
