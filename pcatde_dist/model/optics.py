"""How a band's beam and astrometry may differ from the stated ones.

Four numbers reshape a beam: it is stretched by the exponential of [[width + plus, cross], [cross, width -
plus]], and `wings` of 1 turn a Gaussian into a Moffat profile of index 2.5. Two more move it, in pixels.
"""

from dataclasses import dataclass

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.beam import FWHM_PER_SIGMA, Beam, GaussianBeam, ImageBeam

PARAMETERS = ("width", "plus", "cross", "wings", "x", "y")
SHAPE, WINGS, OFFSET = slice(0, 4), 3, slice(4, 6)
WING_REACH = 5.0  # FWHMs
SAMPLES_A_FWHM = 10
LOBE_SPACING, LOBE_FWHM, LOBE_REACH = 0.65, 0.85, 3.0  # in FWHMs


@dataclass(frozen=True, eq=False)
class Optics:
    """What the band's bright peaks showed before the run, and what the chains may still change."""

    stated_core: Floats  # the covariance of the stated beam's core
    found: Floats  # (parameter,): from the stated values to those that the band's beam and mappings hold
    sd: Floats  # (parameter,): of the priors about the stated values; zero for those that are not sampled
    lobe_reach: float  # FWHMs; zero for no side lobes
    keeps_sum: bool  # of the beam, as it changes; or else its peak
    # The peaks, in the band's pixels. Those that are not points tell only of the offset and the side lobes.
    x: Floats
    y: Floats
    flux: Floats
    is_point: Bools

    @property
    def lobes(self) -> Floats:
        """(lobe, axis): their centres, in FWHMs."""
        most = int(LOBE_REACH / LOBE_SPACING)
        centers = LOBE_SPACING * (np.indices((2 * most + 1,) * 2).reshape(2, -1).T - most)
        radius = np.hypot(*centers.T)
        return np.asarray(centers[(radius > 0) & (radius <= self.lobe_reach)])

    @property
    def terms(self) -> int:
        return int(np.count_nonzero(self.sd)) + len(self.lobes)

    def parameters(self, terms: Floats) -> Floats:
        """From the stated values. The terms are changes from `found`, in units of `sd`."""
        free = np.flatnonzero(self.sd)
        values = np.tile(self.found, (*terms.shape[:-1], 1))
        values[..., free] += self.sd[free] * terms[..., : len(free)]
        return values


def lobe_sd(radius: Floats) -> Floats:
    """Of the prior on a side lobe's height over the peak, at a radius in FWHMs."""
    return 0.02 / (1 + radius**2)


def stretch(shape: Floats) -> Floats:
    width, plus, cross = shape[:WINGS]
    logs, axes = np.linalg.eigh([[width + plus, cross], [cross, width - plus]])
    return np.asarray(axes * np.exp(logs) @ axes.T)


def in_fwhms(beam: Beam, dx: Floats, dy: Floats) -> Floats:
    """Offsets in coordinates in which the beam's core is round, and 1 wide."""
    to_round = np.linalg.inv(np.linalg.cholesky(beam.core)) / FWHM_PER_SIGMA
    return np.tensordot(to_round, np.broadcast_arrays(dx, dy), 1)


def reshaped(beam: Beam, shape: Floats) -> Beam:
    """With the same peak."""
    if not shape.any():
        return beam
    matrix = stretch(shape)
    if isinstance(beam, GaussianBeam) and not shape[WINGS]:
        return GaussianBeam(matrix @ beam.covariance @ matrix, beam.peak)
    spacing = beam.minor_fwhm / SAMPLES_A_FWHM
    half = int(np.linalg.norm(matrix, 2) * max(beam.reach(1e-5), WING_REACH * beam.fwhm) / spacing) + 1
    offsets = np.arange(-half, half + 1) * spacing
    at = np.tensordot(np.linalg.inv(matrix), np.meshgrid(offsets, offsets), 1)
    return ImageBeam(beam(*at) + shape[WINGS] * _wings(beam, *at), spacing)


def tangents(beam: Beam, response: Beam, dx: Floats, dy: Floats) -> Floats:
    """A point's `response`, and then its derivative by each parameter, with the peak held."""
    step = 0.01 * beam.minor_fwhm
    steps = step * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]]).reshape(2, 5, *(1,) * dx.ndim)
    value, right, left, up, down = response(dx + steps[0], dy + steps[1])
    by_x, by_y = (left - right) / (2 * step), (down - up) / (2 * step)
    stretches = dx * by_x + dy * by_y, dx * by_x - dy * by_y, dy * by_x + dx * by_y
    return np.array([value, *stretches, _wings(beam, dx, dy), by_x, by_y])


def growths(beam: Beam) -> Floats:
    """The derivative of the logarithm of the beam's sum by each parameter."""
    offsets, step = np.linspace(-WING_REACH, WING_REACH, 201, retstep=True)
    wings = _wings(beam, offsets * beam.fwhm, offsets[:, None] * beam.fwhm).sum() * (step * beam.fwhm) ** 2
    return np.array([2, 0, 0, wings / beam.integral, 0, 0])


def _wings(beam: Beam, dx: Floats, dy: Floats) -> Floats:
    """The Moffat profile is the one whose best Gaussian is as wide as the core. It fades out at its reach."""
    squared = np.square(in_fwhms(beam, dx, dy)).sum(0)
    moffat = (1 + 1.6 * squared) ** -2.5 * (1 - (squared / WING_REACH**2) ** 2).clip(0) ** 2
    return np.asarray(beam.peak * (moffat - 2 ** (-4 * squared)))
