"""Round profiles of clusters, as functions of the radius over their size, at peak 1."""

from functools import cache

import numpy as np

from pcatde_dist.arrays import Floats

# The universal pressure profile of Arnaud et al. 2010.
C500, GAMMA, ALPHA, BETA = 1.177, 0.3081, 1.0510, 5.4905
DEPTH = 5.0  # the gas ends at this many R500


def gaussian(radius: Floats) -> Floats:
    """The size is the FWHM."""
    return np.asarray(np.exp2(-4 * radius**2))


def beta_model(radius: Floats, beta: float = 1.0) -> Floats:
    """The SZ signal of isothermal gas. The size is the core radius."""
    return np.asarray((1 + radius**2) ** ((1 - 3 * beta) / 2))


def gnfw(radius: Floats) -> Floats:
    """Pressure summed along the line of sight. The size is R500."""
    return np.asarray(np.interp(radius, *_projected_pressure()))


@cache
def _projected_pressure() -> tuple[Floats, Floats]:
    radii = np.concatenate([[0], np.geomspace(1e-5, DEPTH, 500)])
    fraction = np.geomspace(1e-10, 1, 400)
    depths = np.sqrt(np.maximum(DEPTH**2 - radii**2, 1e-20))[:, None] * fraction
    scaled = C500 * np.hypot(radii[:, None], depths)
    pressure = scaled**-GAMMA * (1 + scaled**ALPHA) ** ((GAMMA - BETA) / ALPHA)
    column = np.trapezoid(pressure * depths, np.log(fraction))
    return radii, column / column[0]
