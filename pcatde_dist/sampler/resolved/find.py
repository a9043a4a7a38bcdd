"""Matched filters find resolved sources whole, before points fill them in. Only the start may do this."""

import numpy as np
from scipy.ndimage import maximum_filter

from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import Shaped
from pcatde_dist.render.fields.ellipses import ADDED_VARIANCE
from pcatde_dist.sampler.resolved.fit import fitted, in_place_of_prior
from pcatde_dist.sampler.resolved.offer import Offer, Round

SIGMAS = 5.0
STRIDE = 7  # of the sites that give the scatter
# In FWHM, and from one filter to the next. What the smallest filter shows best is left to the points.
SMALLEST, RATIO = 0.7, 1.5


def offer(at: Round, present: Shaped) -> Offer | None:
    problem, marginal = at.problem, at.marginal
    assert problem.resolved
    maps, lattice = marginal.ellipses.maps, marginal.ellipses.lattice
    sizes = np.exp(np.arange(np.log(SMALLEST * problem.fwhm), problem.resolved.log_sizes[-1], np.log(RATIO)))
    if len(sizes) < 2 or (problem.known and problem.known.complete):
        return None
    colors, variances = np.exp([0, *at.state["color_mean"]]), (sizes / FWHM_PER_SIGMA / lattice.spacing) ** 2
    gradient = maps.spectra(np.tensordot(colors, marginal.gradient(at.state), 1)[None, :, : lattice.shape[1]])
    exponent = -2 * np.pi**2 * np.square(lattice.frequencies()).sum(0).ravel()
    sums = maps.images(gradient * np.exp(np.outer(variances + ADDED_VARIANCE, exponent), dtype=np.float32))
    information = marginal.curvature.everywhere(colors, variances, band_factors(at.state).weight) + 1e-30
    seen = maps.fields.views[0].seen
    sigmas = seen * sums / np.sqrt(information)
    # Sources that have yet to be found add to the noise.
    scatter = np.percentile(sigmas[:, seen][:, ::STRIDE], [16, 84], 1)
    sigmas /= np.maximum(np.diff(scatter, axis=0).reshape(-1, 1, 1) / 2, 1)
    if sigmas[1:].max() < SIGMAS:
        return None
    peaks = np.nonzero((sigmas > SIGMAS) & (sigmas == maximum_filter(sigmas, 3)))
    size, row, column = peaks
    x, y = lattice.to_reference(column.astype(float), row.astype(float))
    shape = np.log(sizes[size, None]) * [1, 0, 0]
    found = Shaped(
        x, y, np.outer(sums[peaks] / information[peaks], colors), np.zeros(len(x), np.int32), shape
    )
    if not len(kept := at.pick(found, 1.0 * (size > 0) * problem.resolved.domain.contains(x, y))):
        return None
    found, actors = fitted(at, found.take(kept), found.take(kept[:0]), kept[:0]), np.arange(len(kept))
    return Offer(
        found, 2 * actors + 1, in_place_of_prior(at, found, 2 * actors + 1, np.zeros(len(kept))), kept[:0]
    )
