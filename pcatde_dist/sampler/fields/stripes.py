"""Finds the directions of a map's stripes, as lines through its spectrum that hold too much power."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.fields.shapes import FIRST_STRIPE
from pcatde_dist.model.fields.views import LatticeView

RINGS = 24
APART = 0.15  # radians between two directions, at the least


def likeliest_angles(fields: Fields, settled: Settled, data: Complexes, simulated: Complexes) -> Floats:
    """Only a direction that has no stripes yet may turn. The spectra are of whitened maps."""
    angles = settled.stripe_angle.copy()
    for b, view in enumerate(fields.views):
        tried, excess = _excess_by_angle(view, np.abs(data[b]) ** 2, np.abs(simulated[b]) ** 2)
        in_use = np.array(settled.noise[b, FIRST_STRIPE:].reshape(2, -1).any(1))
        for direction in np.flatnonzero(~in_use):
            is_near = (np.abs(np.sin(tried[:, None] - angles[b, in_use])) < APART).any(1)
            angles[b, direction] = tried[np.where(is_near, -np.inf, excess).argmax()]
            in_use[direction] = True
    return angles


def _excess_by_angle(view: LatticeView, data: Floats, simulated: Floats) -> tuple[Floats, Floats]:
    k_x, k_y, data, simulated = (
        values.ravel()[view.resolves.ravel()] for values in (*view.k, data, simulated)
    )
    ring = (np.hypot(k_x, k_y) * 2 * RINGS).astype(int)
    expected = (np.bincount(ring, simulated) / np.maximum(np.bincount(ring), 1))[ring] + 1e-30
    count = 4 * max(view.band.image.shape)  # of directions, which then hold both axes
    line = np.rint((np.arctan2(k_y, k_x) / np.pi + 0.5) * count).astype(int) % count
    excess, modes = (np.bincount(line, values, count) for values in (data / expected - 1, np.ones(len(line))))
    narrow, wide = (
        uniform_filter1d(excess, n, mode="wrap")
        * (n / (uniform_filter1d(modes, n, mode="wrap") + 4 / n)) ** 0.5
        for n in (1, 7)
    )
    return np.arange(count) * np.pi / count, narrow + wide
