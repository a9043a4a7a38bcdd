"""Posterior predictive checks: does each draw's residual look like the noise that the errors promise?"""

from collections.abc import Iterable, Sequence

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter

from pcatde_dist.analysis.tables import column
from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.problem import Problem

STATISTICS = ("chi2 a pixel", "variance at the beam's scale", "skewness", "highest peak, sigma")


def _statistics(band: Band, pull: Floats) -> list[float]:
    sigma = band.beam.fwhm / FWHM_PER_SIGMA
    filtered = gaussian_filter(pull, sigma, mode="constant")[band.usable] * np.sqrt(4 * np.pi) * sigma
    used = pull[band.usable]
    chi2 = float(np.mean(used * used))
    return [chi2, np.mean(filtered**2), np.mean(used * used * used) / (chi2**1.5 or 1), filtered.max()]


def predictive_checks(problem: Problem, models: Iterable[Sequence[Floats]], seed: int = 0) -> Table:
    """One row for each band and statistic. `models` holds, for each draw, one map a band."""
    rng = np.random.default_rng(seed)
    seen, replicated = [], []
    for model in models:
        for band, image in zip(problem.bands, model, strict=True):
            seen.append(_statistics(band, np.nan_to_num((band.image - image) / band.error)))
            replicated.append(_statistics(band, rng.normal(size=image.shape) * band.usable))
    data, noise = (np.reshape(v, (-1, len(problem.bands) * len(STATISTICS))) for v in (seen, replicated))
    return Table(
        [
            column("band", np.repeat(problem.band_names, len(STATISTICS)), "", "Band"),
            column("statistic", STATISTICS * len(problem.bands), "", "Of the residual over its error"),
            column("observed", data.mean(0), "", "Mean over the draws, for the data"),
            column("replicated", noise.mean(0), "", "Mean over the draws, for data made from the model"),
            column("replicated_sd", noise.std(0), "", "Its standard deviation"),
            column("p", (noise >= data).mean(0), "", "Share of the draws where made data score as high"),
        ]
    )
