"""What a cluster's lens does to the galaxies behind it, on average.

It moves the sources of each brightness about the domain, and keeps their number. So the inferred counts are
those of the field as it is lensed. The light that it lifts over the floor is then missing under the floor.

A state's `lens_strength` has a flat prior, and counts along the tabulated strengths, which mix linearly.
"""

from dataclasses import dataclass

import numpy as np

from pcatde_dist.arrays import Floats, Ints

OCTAVE = float(np.log(2))
DEFICIT_SD = 0.25  # of the factor on the missing light, about 1. The faint counts are known about that well


@dataclass(frozen=True, eq=False)
class Lens:
    einstein_radii: Floats  # (strength,), in arcsec; only one where the lens is given
    cells: Ints  # on the domain's grid: pixels that are lensed alike share one
    # (strength, cell, node): the density of sources over its mean in the domain. The nodes are octaves of
    # brightness from `faintest`, between which it is linear, and beyond which it is level.
    crowding: Floats
    faintest: float
    light: Floats  # (strength, cell): the summed brightness under the floor for each pixel, less its mean

    @property
    def is_inferred(self) -> bool:
        return len(self.einstein_radii) > 1

    def shares(self, strength: float) -> Floats:
        """Of each tabulated strength."""
        return np.asarray((1 - np.abs(np.arange(len(self.einstein_radii)) - strength)).clip(0))

    def strength_at(self, einstein_radius: float) -> float:
        return float(np.interp(einstein_radius, self.einstein_radii, np.arange(len(self.einstein_radii))))

    def cells_at(self, pixels: tuple[Ints, Ints]) -> Ints:
        """Past the domain's grid, those of its edge."""
        return self.cells.ravel()[np.ravel_multi_index(pixels, self.cells.shape, "clip")]

    def crowding_at(self, pixels: tuple[Ints, Ints], brightness: Floats) -> Floats:
        """(strength, source)"""
        cells, last = self.cells_at(pixels), self.crowding.shape[2] - 1
        node = np.nan_to_num(np.log(brightness / self.faintest) / OCTAVE).clip(0, last)
        low = np.minimum(node.astype(int), last - 1)
        below, above = self.crowding[:, cells, low], self.crowding[:, cells, low + 1]
        return np.asarray(below + (node - low) * (above - below))
