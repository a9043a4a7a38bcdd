"""The sources' colours, ln(flux in a band / flux in the reference band).

The usual ones are jointly normal, about a mean that drifts with the brightness. Their covariance is held as
the logarithms of the widths and artanh of the partial correlations, row by row. Any such numbers give a valid
covariance. In a rare source, each band's ln flux scatters widely and on its own about the stated colours.
"""

import math

import numpy as np

from pcatde_dist.arrays import Floats

RARE_SD = 1.5  # of each band's ln flux
DRIFT_POWER = 0.5
FAINT_RARITY = 0.02  # the share of rare sources at the floor, over that among the brightest


def covariance_root(log_width: Floats, partial: Floats) -> Floats:
    """The lower Cholesky factor."""
    root, partials = np.zeros((len(log_width),) * 2), iter(partial.tolist())
    for i, unexplained in enumerate(np.exp(log_width).tolist()):
        for j, angle in zip(range(i), partials, strict=False):
            root[i, j], unexplained = unexplained * math.tanh(angle), unexplained / math.cosh(angle)
        root[i, i] = unexplained
    return root


def widths_and_partials(covariance: Floats) -> tuple[Floats, Floats]:
    root = np.linalg.cholesky(covariance)
    below = np.tri(len(root), k=-1, dtype=bool)
    return np.log(covariance.diagonal()) / 2, np.arctanh(root[below] / unexplained_widths(root))


def unexplained_widths(root: Floats) -> Floats:
    """For each partial correlation: what the earlier columns leave of its colour's width."""
    widths = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1))[:, ::-1]
    return np.asarray(widths[np.tri(len(root), k=-1, dtype=bool)])


def precision(root: Floats) -> Floats:
    whitening = np.linalg.inv(root)
    return np.asarray(whitening.T @ whitening)


def log_norm(root: Floats) -> float:
    return -sum(math.log(math.sqrt(2 * math.pi) * width) for width in root.diagonal().tolist())


def of_fluxes(flux: Floats) -> Floats:
    """`flux` is (source, band)."""
    return np.log(flux[:, 1:] / flux[:, :1])


def drifted(over_floor: Floats) -> Floats:
    """The share of the drift at that many times the floor. It levels off, since bright sources are few."""
    return np.asarray(1 - np.maximum(over_floor, 1) ** -DRIFT_POWER)


def rarity(drift: Floats) -> Floats:
    """The share of rare sources where the drift has that share, over theirs among the brightest.

    With one share for all, the many faint sources would hold it low, and a few red galaxies would rather
    widen the usual colours.
    """
    return np.asarray(FAINT_RARITY + (1 - FAINT_RARITY) * drift**3)


def log_usual(offsets: Floats, root: Floats) -> Floats:
    """The density of each source's colours, given as offsets from their mean."""
    return np.asarray(log_norm(root) - np.square(np.linalg.inv(root) @ offsets.T).sum(0) / 2)


def log_rare_norm(bands: int) -> float:
    return -(bands - 1) * math.log(math.sqrt(2 * math.pi) * RARE_SD) - math.log(bands) / 2


def log_rare(offsets: Floats) -> Floats:
    """Likewise, from the stated colours."""
    bands = offsets.shape[1] + 1
    by_color = np.ascontiguousarray(offsets.T)  # which sums far sooner
    squares = np.square(by_color).sum(0) - by_color.sum(0) ** 2 / bands
    return np.asarray(log_rare_norm(bands) - squares / (2 * RARE_SD**2))
