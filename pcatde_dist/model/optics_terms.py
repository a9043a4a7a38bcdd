"""The maps through which the chains sample each band's beam and offset.

The band holds values that are already close, so a change enters to first order: it is a sum of fixed maps,
which are the changes in the band's bright peaks. A state's `optics` holds their amplitudes, band after band.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model import optics
from pcatde_dist.model.band import Band
from pcatde_dist.model.optics import Optics
from pcatde_dist.model.problem import Problem


class Design(NamedTuple):
    pixels: Ints  # flat indices, of those near a peak
    maps: Floats  # (term, pixel)


_DESIGNS: WeakKeyDictionary[Optics, Design] = WeakKeyDictionary()


class OpticsTerms:
    def __init__(self, problem: Problem) -> None:
        self._bands = problem.bands
        edges = list(accumulate((band.optics.terms if band.optics else 0 for band in self._bands), initial=0))
        self.size, self.places = edges[-1], [slice(*ends) for ends in pairwise(edges)]
        self.bands = [b for b, place in enumerate(self.places) if place.stop > place.start]  # that have any
        # The priors are unit normals about the stated values.
        self.prior_mean, self.is_lobe = np.zeros(self.size), np.ones(self.size, bool)
        for band, place in zip(self._bands, self.places, strict=True):
            if band.optics:
                found, sd = (values[band.optics.sd > 0] for values in (band.optics.found, band.optics.sd))
                self.prior_mean[place][: len(sd)], self.is_lobe[place][: len(sd)] = -found / sd, False

    def log_prior(self, values: Floats) -> float:
        return -float(np.square(values - self.prior_mean).sum()) / 2

    def parameters(self, values: Floats) -> Floats:
        """(..., band, parameter): from the stated ones."""
        none = np.zeros((*values.shape[:-1], len(optics.PARAMETERS)))
        each = zip(self._bands, self.places, strict=True)
        return np.stack([b.optics.parameters(values[..., at]) if b.optics else none for b, at in each], -2)

    def design(self, b: int) -> Design:
        band = self._bands[b]
        assert band.optics
        if band.optics not in _DESIGNS:
            _DESIGNS[band.optics] = _design(band, band.optics)
        return _DESIGNS[band.optics]

    def render(self, b: int, values: Floats) -> Floats:
        image = np.zeros(self._bands[b].image.shape, np.float32)
        if b in self.bands:
            pixels, maps = self.design(b)
            image.ravel()[pixels] = values[self.places[b]].astype(np.float32) @ maps
        return image

    def project(self, images: list[Floats]) -> Floats:
        """The transpose of `render`, over all the bands."""
        sums = np.zeros(self.size)
        for b in self.bands:
            pixels, maps = self.design(b)
            sums[self.places[b]] = maps @ images[b].ravel()[pixels]
        return sums


def _design(band: Band, fitted: Optics) -> Design:
    beam, (rows, columns) = band.beam, band.image.shape
    reach = np.ceil(optics.WING_REACH * beam.fwhm)
    step_y, step_x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    is_near = np.hypot(*optics.in_fwhms(beam, step_x, step_y)) < optics.WING_REACH
    steps = step_x[is_near], step_y[is_near]
    column, row = np.rint(fitted.x)[:, None] + steps[0], np.rint(fitted.y)[:, None] + steps[1]
    inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    pixels, places = np.unique((row * columns + column)[inside].astype(int), return_inverse=True)
    peak = np.nonzero(inside)[0]
    dx, dy = column[inside] - fitted.x[peak], row[inside] - fitted.y[peak]

    tangents = optics.tangents(beam, beam, dx, dy)
    changes = tangents[1:] - fitted.keeps_sum * np.outer(optics.growths(beam), tangents[0])
    changes[optics.SHAPE] *= fitted.is_point[peak]
    # A lobe loses whatever a change of flux, place or shape could make, so those keep their meaning.
    samples = np.linspace(-1, 1, 41) * optics.WING_REACH * beam.fwhm
    grid = [axis.ravel() for axis in np.meshgrid(samples, samples)]
    shares = np.linalg.lstsq(optics.tangents(beam, beam, *grid).T, _lobes(band, fitted, *grid).T)
    lobes = _lobes(band, fitted, dx, dy) - shares[0].T @ tangents
    terms = np.vstack([(fitted.sd[:, None] * changes)[fitted.sd > 0], lobes]) * fitted.flux[peak]
    maps: list[Floats] = [np.bincount(places, term).astype(float) for term in terms]
    if band.transfer:
        maps = _filtered(band, pixels, maps, int(reach))
    return Design(pixels, np.array(maps, np.float32))


def _filtered(band: Band, pixels: Ints, maps: list[Floats], padding: int) -> list[Floats]:
    shape = [side + 2 * padding for side in band.image.shape]
    transmission = band.transmission(np.fft.rfftfreq(shape[1]), np.fft.fftfreq(shape[0])[:, None])
    image, at = np.zeros(shape), np.unravel_index(pixels, band.image.shape)
    filtered: list[Floats] = []
    for values in maps:
        image[at] = values
        filtered.append(np.fft.irfft2(transmission * np.fft.rfft2(image), shape)[at])
    return filtered


def _lobes(band: Band, fitted: Optics, dx: Floats, dy: Floats) -> Floats:
    x, y = optics.in_fwhms(band.beam, dx, dy)[:, None] - fitted.lobes.T[..., None]
    heights = band.beam.peak * optics.lobe_sd(np.hypot(*fitted.lobes.T))
    return np.asarray(heights[:, None] * 2 ** (-4 * (x**2 + y**2) / optics.LOBE_FWHM**2))
