"""What a cluster's lens does to the galaxies behind it, on average.

It moves the sources of each brightness about the domain, and keeps their number. So the inferred counts are
those of the field as it is lensed. The light that it lifts over the floor is then missing under the floor.
The galaxies in front of the cluster stay, and they are bluer, so what is missing is redder than the rest.

The effects are tabulated for a grid of lenses, by Einstein radius and by profile, and mix linearly between
them. A state's `lens` is a place on that grid, counted in its steps, and has a flat prior. The first and last
thirds of the way between two profiles are those profiles themselves.
"""

from dataclasses import dataclass

import numpy as np

from pcatde_dist.arrays import Floats, Ints

OCTAVE = float(np.log(2))
DEFICIT_SD = 0.2  # of the factor on the missing light, about 1. The faint counts are known about that well


@dataclass(frozen=True, eq=False)
class Lens:
    einstein_radii: Floats  # in arcsec; only one where it is given
    profiles: int  # 2 where it is between an isothermal and an NFW one, and else 1
    cells: Ints  # on the domain's grid: pixels that are lensed alike share one
    # (lens, cell, node): the density of sources over its mean in the domain. The nodes are octaves of
    # brightness from `faintest`, between which it is linear, and beyond which it is level.
    crowding: Floats
    faintest: float
    # (lens, moment, cell): the summed brightness under the floor, and then the summed brightness times the
    # redness, in standard deviations, of the galaxies whose colours the maps do not show. Each is less its
    # mean, and over the mean density of sources at the floor in a unit of ln brightness.
    light: Floats

    @property
    def last(self) -> Floats:
        """The place of the grid's far corner."""
        return np.array([len(self.einstein_radii) - 1, self.profiles - 1], float)

    def shares(self, place: Floats) -> Floats:
        """Of each tabulated lens."""
        of_radii = (1 - np.abs(np.arange(len(self.einstein_radii)) - place[0])).clip(0)
        nfw = self.nfw_share(place)
        return np.outer(of_radii, [1 - nfw, nfw][: self.profiles]).ravel()

    def nfw_share(self, place: Floats) -> float:
        return min(max(3 * float(place[1]) - 1, 0), 1)

    def radius_at(self, place: Floats) -> float:
        return float(np.interp(place[0], np.arange(len(self.einstein_radii)), self.einstein_radii))

    def place_of(self, einstein_radius: float | None, nfw_share: float) -> Floats:
        """The radius is None where it is given."""
        steps = np.arange(len(self.einstein_radii))
        step = 0 if einstein_radius is None else np.interp(einstein_radius, self.einstein_radii, steps)
        return np.array([step, (nfw_share + 1) / 3])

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
