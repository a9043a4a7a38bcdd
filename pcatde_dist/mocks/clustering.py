"""Galaxies' places in a log-normal density field."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.mocks.streams import Streams

INDEX = -0.8  # of the angular correlation function
CELL, MOST_CELLS = 8.0, 1024  # arcsec, and along a side


def clustered_places(
    count: int, low: Floats, high: Floats, pixel: float, angle: float, streams: Streams
) -> Floats:
    """(galaxy, x or y) in a box of pixels, with w = (separation / angle)^INDEX. Angles are in arcsec."""
    cell = max(CELL, pixel * (high - low).max() / MOST_CELLS)
    columns, rows = np.ceil((high - low) * pixel / cell).astype(int)
    box = 2 * rows, 2 * columns  # so that opposite edges do not match
    dy, dx = (np.fft.fftfreq(side, 1 / side) * cell for side in box)
    correlation = (np.hypot(dx, dy[:, None]).clip(cell / 3) / angle) ** INDEX
    power = np.fft.rfft2(np.log1p(correlation)).real.clip(0)
    field = np.fft.irfft2(np.sqrt(power) * np.fft.rfft2(streams("density").normal(size=box)), box)
    density = np.exp(field[:rows, :columns]).ravel()
    row, column = np.divmod(streams("cell").choice(len(density), count, p=density / density.sum()), columns)
    within = streams("position").random((count, 2))
    return np.asarray(low + (high - low) * (np.column_stack([column, row]) + within) / [columns, rows])
