"""Polynomials that stand in for a pair of WCS, so that the sampler needs no astropy."""

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyvander2d

from pcatde_dist.arrays import Floats
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import SAME_GRID_WITHIN, Grid
from pcatde_dist.model.band import PixelMapping

TOLERANCE = 1e-3  # pixels
MAX_DEGREE = 7


def fit_mapping(source: Grid, target: Grid, border: float, label: str) -> PixelMapping:
    """The lowest degree that holds over the source's frame and `border` pixels past it.

    No polynomial follows the kinks of a distortion table, so the best one may miss by a little more.
    """
    x, y = source.lattice(border, count=21)
    wanted = np.column_stack(source.to(target, x, y))
    if np.isfinite(wanted).all():
        for degree in range(1, MAX_DEGREE + 1):
            mapping = _fit(x, y, wanted, degree)
            miss = np.abs(np.column_stack(mapping(x, y)) - wanted).max()
            if miss < (TOLERANCE if degree < MAX_DEGREE else SAME_GRID_WITHIN):
                return mapping
    raise InputError(f"{label}: its projection bends too much against the first band's; cut out a [region]")


def _fit(x: Floats, y: Floats, wanted: Floats, degree: int) -> PixelMapping:
    powers = np.arange(degree + 1)
    kept = (powers[:, None] + powers <= degree).ravel()
    # Fit in coordinates from -1 to 1, where the least squares are well conditioned, and then expand.
    scaled = [Polynomial([-v.mean(), 1]) / (np.ptp(v) / 2) for v in (x, y)]
    design = polyvander2d(scaled[0](x), scaled[1](y), [degree, degree])
    solution = np.zeros((kept.size, 2))
    solution[kept] = np.linalg.lstsq(design[:, kept], wanted)[0]
    solution[np.abs(solution) < 1e-7] = 0  # rounding, which would hide that two grids are aligned
    along_x, along_y = (
        np.array([np.pad((line**n).coef, (0, degree - n)) for n in range(degree + 1)], float)
        for line in scaled
    )
    by_power = solution.T.reshape(2, degree + 1, degree + 1)
    return PixelMapping(np.einsum("aij,ik,jl->akl", by_power, along_x, along_y))
