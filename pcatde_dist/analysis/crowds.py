"""Resolved objects, found by the crowd of point sources that a fit puts on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import pdtrc

from pcatde_dist.analysis.sky import on_map
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog

HALF_BOX = 1.5  # FWHM
FEWEST = 4
EXCESS = 3.0  # times the mean density
CHANCE = 1e-3  # of one such crowd anywhere on the map
MOST_CROWDS = 20


class Crowd(NamedTuple):
    x: float
    y: float
    sources: float  # in a box three beams wide
    expected: float


def find_crowds(reference: Band, draws: Sequence[Catalog]) -> list[Crowd]:
    """Places with far more sources than chance allows, among all of them or among the brighter ones."""
    draws = draws[:: max(1, len(draws) // 20)]
    x, y, flux, _ = Catalog.joined(draws)
    seen = np.flatnonzero(on_map(reference, x, y) & (flux[:, 0] > 0))
    seen = seen[np.argsort(-flux[seen, 0])]
    shape = reference.image.shape
    pixel = np.ravel_multi_index([np.floor(v[seen] + 0.5).astype(int) for v in (y, x)], shape)
    half = max(1, round(HALF_BOX * reference.beam.fwhm))
    side = 2 * half + 1
    boxes = reference.usable.sum() / side**2
    crowds: list[Crowd] = []
    while len(pixel) >= FEWEST * len(draws):
        counts = np.bincount(pixel, minlength=reference.image.size).reshape(shape) / len(draws)
        found, expected = uniform_filter(counts, side, mode="constant") * side**2, counts.sum() / boxes
        for _ in range(MOST_CROWDS):
            row, column = (int(i) for i in np.unravel_index(found.argmax(), shape))
            number = float(found[row, column])
            chance = pdtrc(max(round(number) - 1, 0), expected) * 4 * boxes  # the boxes overlap
            if number < max(EXCESS * expected, FEWEST) or chance > CHANCE:
                break
            rows, columns = _box(row, column, half)
            inside = counts[rows, columns]
            at_y, at_x = (float(np.average(axis, weights=inside)) for axis in np.indices(inside.shape))
            crowd = Crowd(columns.start + at_x, rows.start + at_y, number, float(expected))
            if all(np.hypot(crowd.x - other.x, crowd.y - other.y) > side for other in crowds):
                crowds.append(crowd)
            found[_box(row, column, side)] = 0
        pixel = pixel[: len(pixel) // 3]
    return sorted(crowds, key=lambda crowd: -crowd.sources)


def _box(row: int, column: int, half: int) -> tuple[slice, slice]:
    return slice(max(row - half, 0), row + half + 1), slice(max(column - half, 0), column + half + 1)
