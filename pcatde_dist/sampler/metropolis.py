"""The random steps that the updates take in Python."""

import numpy as np
from scipy.linalg.blas import dtrsv

from pcatde_dist.arrays import Floats

OVERSHOOT = 0.9


def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    """A ratio that is NaN rejects."""
    return bool(np.log(rng.random()) < log_ratio)


def gaussian_step(
    precision: Floats, gradient: Floats, rng: np.random.Generator, overshoot: float = 0
) -> Floats:
    """From a point where a Gaussian's log has this gradient, to a draw. `overrelaxed` has the `overshoot`."""
    root = np.linalg.cholesky(precision)
    whitened = overrelaxed(
        dtrsv(root, np.asarray_chkfinite(gradient), lower=1), rng.standard_normal(len(root)), overshoot
    )
    return np.asarray(dtrsv(root, whitened, lower=1, trans=1))


def overrelaxed(to_mean: Floats, noise: Floats | float, overshoot: float) -> Floats:
    """A unit normal's step. With an `overshoot` near 1 it ends across the mean (Adler 1981)."""
    return np.asarray((1 + overshoot) * to_mean + (1 - overshoot**2) ** 0.5 * noise)
