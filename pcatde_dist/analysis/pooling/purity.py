"""The condensed catalogue's purity. Noise goes both ways, so the negated maps give as many false rows."""

import numpy as np
from astropy.table import Column

from pcatde_dist.analysis.tables import column
from pcatde_dist.arrays import Floats


def purity_columns(real: Floats, negative: Floats, edges: Floats) -> list[Column]:
    """From the fluxes of the rows that the untouched maps give, and of those that the negated maps give."""
    rows, false = (np.histogram(flux, edges)[0] for flux in (real, negative))
    each = np.where(rows > 0, 1 / np.maximum(rows, 1), np.nan)
    return [
        column("n_rows", rows, "", "Rows over 0.5 prevalence in the untouched maps, by measured flux"),
        column("n_negative", false, "", "The same in the negated maps"),
        column("purity", (1 - false * each).clip(0), "", "1 - n_negative / n_rows"),
        column("purity_err", np.sqrt(false + 1) * each, "", "Its Poisson error"),
    ]


def completeness_columns(found: Floats, injected: Floats) -> list[Column]:
    """From the counts in each bin. The error is that of a binomial share under a flat prior."""
    share = (found + 1) / (injected + 2)
    error = np.where(injected > 0, np.sqrt(share * (1 - share) / (injected + 3)), np.nan)
    plain = np.where(injected > 0, found / np.maximum(injected, 1), np.nan)
    return [
        column("row_completeness", plain, "", "Share of the injected sources with a row over 0.5 prevalence"),
        column("row_completeness_err", error, "", "Its binomial error"),
    ]
