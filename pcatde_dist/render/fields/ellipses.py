"""Resolved sources through the fields' lattice, which serves any beam, filter and grid.

Each is laid on the sites with some more variance, so that even a point is well sampled. The bands' responses
take that off again.
"""

import math
from typing import Any

import numpy as np

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.kernels.accelerate import inline, kernel
from pcatde_dist.kernels.lane_math import exp
from pcatde_dist.kernels.lanes import WIDTH, Lanes, load_at, spread, store_at, total
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.render.fields.maps import FieldMaps

ADDED_VARIANCE = 1.0  # square sites
REACH = 5.5  # standard deviations
_RAMP = np.arange(WIDTH, dtype=np.float32)


class EllipseMaps:
    def __init__(self, maps: FieldMaps) -> None:
        self.maps, self.lattice = maps, maps.fields.lattice
        self.responses = maps.of_points
        sharpening = np.exp(2 * np.pi**2 * ADDED_VARIANCE * np.square(self.lattice.frequencies()).sum(0))
        self._sharpened = self.responses * sharpening.ravel().astype(np.float32)

    def on_sites(self, catalog: Catalog) -> Floats:
        """(source, 5): x, y and the spread."""
        (left, top), scale = self.lattice.origin, 1 / self.lattice.spacing
        return np.column_stack(
            [left + scale * catalog.x, top + scale * catalog.y, scale**2 * catalog.spreads]
        ).astype(float, copy=False)

    def in_bands(self, catalog: Catalog) -> Complexes:
        """The bands' spectra, for `FieldMaps.on_pixels`."""
        images = self._blank()
        _lay(images, self.on_sites(catalog), np.array(catalog.flux, float, order="C"), _RAMP)
        return np.asarray(self._sharpened * self.maps.spectra(images[..., :-WIDTH]))

    def transposed(self, band_spectra: Complexes) -> Floats:
        """Images on which `overlaps` gives the product of those spectra and a source's own."""
        images = self._blank()
        images[..., :-WIDTH] = self.maps.images(self._sharpened.conj() * band_spectra)
        return images

    def overlaps(self, images: Floats, catalog: Catalog) -> Floats:
        return _overlaps(images, self.on_sites(catalog), np.array(catalog.flux, float, order="C"), _RAMP)

    def _blank(self) -> Floats:
        """With room for a whole vector past the last column."""
        rows, columns = self.lattice.shape
        return np.zeros((len(self.responses), rows, columns + WIDTH), np.float32)


@inline
def _span(center: float, variance: float, length: int) -> tuple[int, int]:
    reach = REACH * math.sqrt(variance + ADDED_VARIANCE)
    return max(math.ceil(center - reach), 0), min(math.floor(center + reach) + 1, length)


@inline
def _profile(source: Any, row: int, column: int, ramp: Floats) -> Lanes:
    """From that site along its row, for a flux of 1."""
    xx, xy, yy = source[2] + ADDED_VARIANCE, source[3], source[4] + ADDED_VARIANCE
    dy, across = row - source[1], xx - xy * xy / yy
    dx = load_at(ramp, 0) + (column - source[0] - dy * xy / yy)
    return exp(dx * dx * (-0.5 / across) - 0.5 * dy * dy / yy) * (0.5 / math.pi / math.sqrt(across * yy))


@kernel
def _lay(images: Floats, sources: Floats, flux: Floats, ramp: Floats) -> None:
    (bands, rows, stride), flat = images.shape, images.reshape(-1)
    for n in range(len(sources)):
        source = sources[n]
        (left, right), (top, bottom) = (
            _span(source[0], source[2], stride - WIDTH),
            _span(source[1], source[4], rows),
        )
        for row in range(top, bottom):
            for column in range(left, right, WIDTH):
                profile = _profile(source, row, column, ramp)
                for b in range(bands):
                    at = (b * rows + row) * stride + column
                    store_at(flat, at, load_at(flat, at) + profile * flux[n, b])


@kernel
def _overlaps(images: Floats, sources: Floats, flux: Floats, ramp: Floats) -> Floats:
    (bands, rows, stride), flat, sums = images.shape, images.reshape(-1), np.zeros(len(sources))
    for n in range(len(sources)):
        source, value = sources[n], spread(0.0)
        (left, right), (top, bottom) = (
            _span(source[0], source[2], stride - WIDTH),
            _span(source[1], source[4], rows),
        )
        for row in range(top, bottom):
            for column in range(left, right, WIDTH):
                mixed = spread(0.0)
                for b in range(bands):
                    mixed += load_at(flat, (b * rows + row) * stride + column) * flux[n, b]
                value += mixed * _profile(source, row, column, ramp)
        sums[n] = total(value)
    return sums
