"""The shapes of resolved sources, which are elliptical Gaussians.

A *spread* holds the variances xx, xy and yy. A *shape* holds the logarithm of the size, which is the
geometric mean of the two FWHM, and then `plus` and `cross`: half of ln(axis ratio), along the x axis and at
45 degrees.
"""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.beam import FWHM_PER_SIGMA

POINT = np.array([-np.inf, 0, 0])  # its shape


def spread_of(shape: Floats) -> Floats:
    log_size, plus, cross = np.moveaxis(shape, -1, 0)
    log_ratio, variance = 2 * np.hypot(plus, cross) + 1e-12, np.exp(2 * log_size) / FWHM_PER_SIGMA**2
    mean, tilt = variance * np.cosh(log_ratio), 2 * variance * np.sinh(log_ratio) / log_ratio
    return np.stack([mean + tilt * plus, tilt * cross, mean - tilt * plus], -1)


def shape_of(spread: Floats) -> Floats:
    """NaN unless the spread is that of an ellipse."""
    with np.errstate(divide="ignore", invalid="ignore"):
        major, minor, angle = axes_of(spread)
        log_size, stretch = np.log(major * minor) / 2, np.log(major / minor) / 2
        shape = np.stack([log_size, stretch * np.cos(2 * angle), stretch * np.sin(2 * angle)], -1)
    return np.where(minor[..., None] > 0, shape, np.nan)


def log_volume(shape: Floats) -> Floats:
    """Of the Jacobian of the spread by the shape."""
    log_ratio = 2 * np.hypot(shape[..., 1], shape[..., 2]) + 1e-12
    return np.asarray(6 * shape[..., 0] + np.log(16 / FWHM_PER_SIGMA**6 * np.sinh(log_ratio) / log_ratio))


def of_offsets(dx: Floats, dy: Floats) -> Floats:
    """What light at those offsets adds to a spread."""
    return np.stack([dx * dx, dx * dy, dy * dy], -1)


def from_axes(major: Floats, minor: Floats, angle: Floats) -> Floats:
    """The spread, from the two FWHM and the major axis' angle from x towards y, in radians."""
    mean, tilt = ((major**2 + sign * minor**2) / (2 * FWHM_PER_SIGMA**2) for sign in (1, -1))
    plus, cross = tilt * np.cos(2 * angle), tilt * np.sin(2 * angle)
    return np.stack([mean + plus, cross, mean - plus], -1)


def axes_of(spread: Floats) -> tuple[Floats, Floats, Floats]:
    """The inverse of `from_axes`."""
    xx, xy, yy = np.moveaxis(spread, -1, 0)
    mean, tilt = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    major, minor = FWHM_PER_SIGMA * np.sqrt([mean + tilt, np.maximum(mean - tilt, 0)])
    return major, minor, np.arctan2(2 * xy, xx - yy) / 2


def as_matrix(spread: Floats) -> Floats:
    return np.asarray(spread[..., [[0, 1], [1, 2]]])


def transformed(spread: Floats, jacobian: Floats) -> Floats:
    """In other coordinates, whose derivatives by x and y are the `jacobian`."""
    matrix = jacobian @ as_matrix(spread) @ jacobian.swapaxes(-1, -2)
    return np.asarray(matrix[..., [0, 0, 1], [0, 1, 1]])


def squared_sigmas(spread: Floats, dx: Floats, dy: Floats) -> Floats:
    """How far out on the ellipse those offsets from its centre lie."""
    xx, xy, yy = np.moveaxis(spread, -1, 0)
    return np.asarray((yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / (xx * yy - xy**2))
