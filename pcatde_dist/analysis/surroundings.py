"""What each band's map is like at the rows of a catalogue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.signal import fftconvolve
from scipy.special import chdtrc

from pcatde_dist.analysis.sky import at_nearest_pixels
from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.problem import Problem

FAINTEST_WING = 1e-2  # of the beam's peak
RINGS_AN_OCTAVE, SECTORS = 3, 8  # in which modes of like frequency are averaged


class FittedMaps(NamedTuple):
    """Posterior means, with one map a band."""

    residuals: Sequence[Floats]
    backgrounds: Sequence[Floats]  # with the diffuse emission
    fields: Fields | None = None


class Surroundings(NamedTuple):
    """Each has one value a row."""

    noise: Floats  # the error of a lone point's flux, from this band alone
    background: Floats
    chi2: Floats  # of the residual, in a box two beams wide
    pixels: Floats  # the usable ones in that box

    @classmethod
    def of(cls, problem: Problem, b: int, maps: FittedMaps | None, x: Floats, y: Floats) -> "Surroundings":
        band, unknown = problem.bands[b], np.full(len(x), np.nan)
        information = _white_information(band, x, y)
        if maps and maps.fields:
            information = _amid_fields(maps.fields, b, information, x, y)
        if not maps:
            return cls(information**-0.5, unknown, unknown, unknown)
        side = 2 * round(band.beam.fwhm) + 1
        chi2, pixels = (
            at_nearest_pixels(band, uniform_filter(image, side, mode="constant") * side**2, x, y).clip(0)
            for image in (np.nan_to_num(maps.residuals[b] ** 2 * band.weight), band.usable.astype(float))
        )
        return cls(information**-0.5, at_nearest_pixels(band, maps.backgrounds[b], x, y), chi2, pixels)

    @property
    def reduced_chi2(self) -> Floats:
        return self.chi2 / np.where(self.pixels > 0.5, self.pixels, np.nan)

    @property
    def is_poorly_fitted(self) -> Bools:
        """Where chi-squared is both twice the pixel count and far beyond chance."""
        return np.asarray((self.reduced_chi2 > 2) & (chdtrc(self.pixels.clip(1), self.chi2) < 1e-4))


def _white_information(band: Band, x: Floats, y: Floats) -> Floats:
    """The inverse variance of a point's flux. It is tiny, but not zero, far from the data."""
    beam = band.point_response
    reach = int(min(np.ceil(beam.reach(FAINTEST_WING)), max(band.image.shape)))
    offsets = np.arange(reach, -reach - 1, -1.0)
    sums = np.pad(fftconvolve(band.weight, beam(offsets, offsets[:, None]) ** 2), 1)
    return at_nearest_pixels(band, sums, x, y, reach + 1).clip(1e-12 * sums.max())


def _amid_fields(fields: Fields, b: int, white: Floats, x: Floats, y: Floats) -> Floats:
    """As if the white noise and each field were everywhere as strong as they are at that place."""
    lattice = fields.lattice
    cell = lattice.polar_cells(RINGS_AN_OCTAVE, SECTORS)
    modes = np.tile(lattice.multiplicity(), (lattice.shape[0], 1))

    def summed(response: np.ndarray) -> Floats:
        return np.bincount(cell, (modes * np.abs(response) ** 2).ravel()).astype(float)

    counts, of_point = summed(np.ones(modes.shape)), summed(fields.views[b].response) / lattice.size
    powers = np.array([summed(fields.response(layer, b)) / counts for layer in fields.layers])
    sds = np.array([lattice.at_nearest_sites(sd, x, y) for sd in fields.sd])
    of_fields = np.square(sds).reshape(len(sds), len(x)).T @ powers.reshape(len(sds), len(counts))
    return np.asarray((of_point / (of_point.sum() / white[:, None] + of_fields)).sum(1))
