"""Turns a point into a resolved source, or back.

The options are the point and a few shapes, drawn with the density q. Each shape has the fluxes for which the
point is about its best fit, and that is a shear in ln flux. From the point, all the shapes must be drawn.
From one of the n shapes, all but itself, so its density is that of the point over n q.
"""

import numpy as np

from pcatde_dist.model import ellipses
from pcatde_dist.model.source_prior import ELLIPTICITY_SD, log_ellipticity
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round

SHAPES, TRIES = 4, 16
MEAN_EXCESS = 0.6  # of ln size over the least
GROWTH_POWERS = (1.0, 2.0)  # right in white noise, and under a cloud


def offer(at: Round, present: Shaped, floors: float = 1.0) -> Offer | None:
    """To the sources that are so many times as bright as the resolved floor."""
    assert at.problem.resolved
    brightness, least = at.problem.sources.brightness, floors * at.problem.resolved.floor
    if not (count := len(picked := at.pick(present, 1.0 * (brightness(present.flux) > least)))):
        return None
    active = present.take(picked)
    smallest, rng, is_resolved = at.problem.resolved.log_sizes[0], at.rng, active.is_resolved
    shapes = rng.normal(0, ELLIPTICITY_SD, (count, 1 + SHAPES, 3))
    shapes[..., 0] = smallest + rng.exponential(MEAN_EXCESS, shapes.shape[:2])
    shapes[:, 0], shapes[is_resolved, 1] = active.shape, ellipses.POINT

    beams = np.array([band.reference_fwhm for band in at.problem.bands])
    growth = (1 + np.exp(2 * shapes[..., :1]) / (2 * beams**2)) ** rng.uniform(*GROWTH_POWERS)
    flux = (active.flux[:, None] * growth / growth[:, :1]).reshape(-1, len(beams))
    sources = active.take(np.arange(count).repeat(1 + SHAPES))._replace(
        flux=flux, shape=shapes.reshape(-1, 3)
    )
    log_q = (
        log_ellipticity(sources.shape) - (sources.shape[:, 0] - smallest) / MEAN_EXCESS - np.log(MEAN_EXCESS)
    )
    log_density = np.where(sources.is_resolved, -log_q - np.log(SHAPES), 0)
    log_density[brightness(sources.flux) <= least] = -np.inf
    return Offer(sources, np.arange(len(flux)), log_density.reshape(count, -1), picked, tries=TRIES)
