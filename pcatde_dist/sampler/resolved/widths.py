"""Roughly how well a resolved source is held, by the data and by its prior. It only steers proposals."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import colors
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.source_prior import ELLIPTICITY_SD, squared_offset_scale
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Round

LOG_SIZE_SD, LOG_FLUX_SD = 0.4, 0.8  # the most that are allowed for
USUAL_COLORS = 0.75  # the share of the rounds that keep to them


class Widths:
    def __init__(self, at: Round) -> None:
        self._at, problem, bands = at, at.problem, len(at.problem.bands)
        sds = [problem.fwhm] * 2 + [LOG_SIZE_SD] + [ELLIPTICITY_SD] * 2 + [LOG_FLUX_SD * bands**0.5] * bands
        self._of_prior = np.diag(np.power(sds, -2.0))
        if at.rng.random() < USUAL_COLORS:
            root = colors.covariance_root(at.state["color_log_width"], at.state["color_partial"])
            to_colors = np.eye(bands)[1:] - np.eye(bands)[0]
            self._of_prior[5:, 5:] += to_colors.T @ colors.precision(root) @ to_colors

    def roots(self, sources: Shaped) -> Floats:
        """For each, the upper Cholesky factor of the precision on its `Shaped.vectors`."""
        at = self._at
        precision = at.marginal.curvature.information(sources, band_factors(at.state).weight)
        precision *= 1 + 1e-4 * np.eye(len(self._of_prior))  # against its rounding
        precision[:, [0, 1], [0, 1]] += 1 / squared_offset_scale(at.problem, sources)[:, None]
        return np.asarray(np.linalg.cholesky(precision + self._of_prior, upper=True))


def log_normal(roots: Floats, offsets: Floats) -> Floats:
    """The density of those offsets from a Gaussian's mean."""
    log_norm = np.log(roots.diagonal(0, -2, -1) / np.sqrt(2 * np.pi)).sum(-1)
    return np.asarray(log_norm - np.square(roots @ offsets[..., None]).sum((-2, -1)) / 2)
