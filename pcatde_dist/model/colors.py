"""The sources' colours, ln(flux in a band / flux in the reference band), are jointly normal.

Their covariance is held as the logarithms of the widths and artanh of the partial correlations, row by row.
Any such numbers give a valid covariance.
"""

import math

import numpy as np

from pcatde_dist.arrays import Floats


def covariance_root(log_width: Floats, partial: Floats) -> Floats:
    """The lower Cholesky factor."""
    root, partials = np.zeros((len(log_width),) * 2), iter(partial.tolist())
    # `unexplained` is what the earlier columns leave of a colour's width.
    for i, unexplained in enumerate(np.exp(log_width).tolist()):
        for j, angle in zip(range(i), partials, strict=False):
            root[i, j], unexplained = unexplained * math.tanh(angle), unexplained / math.cosh(angle)
        root[i, i] = unexplained
    return root


def widths_and_partials(covariance: Floats) -> tuple[Floats, Floats]:
    root = np.linalg.cholesky(covariance)
    unexplained = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1))[:, ::-1]
    below = np.tri(len(root), k=-1, dtype=bool)
    return np.log(covariance.diagonal()) / 2, np.arctanh(root[below] / unexplained[below])


def precision(root: Floats) -> Floats:
    whitening = np.linalg.inv(root)
    return np.asarray(whitening.T @ whitening)


def log_norm(root: Floats) -> float:
    return -sum(math.log(math.sqrt(2 * math.pi) * width) for width in root.diagonal().tolist())


def log_density(flux: Floats, mean: Floats, root: Floats) -> Floats:
    """Of each source's colours. `flux` is (source, band)."""
    whitened = np.linalg.solve(root, (np.log(flux[:, 1:] / flux[:, :1]) - mean).T)
    return np.asarray(log_norm(root) - (whitened**2).sum(0) / 2)
