"""Whole catalogues through the patch kernels."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.kernels.accelerate import inline, kernel
from pcatde_dist.kernels.lane_math import store
from pcatde_dist.kernels.lanes import WIDTH, spread
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem
from pcatde_dist.render.flat_maps import FlatMaps, Plane, band_views, flatten_planes
from pcatde_dist.render.patch import anchor, expand, locate, log_likelihood_change, subtract_patch
from pcatde_dist.render.scratch import Scratch, make_scratch


@kernel
def subtract_sources(x: Floats, y: Floats, flux: Floats, maps: FlatMaps, scratch: Scratch, b: int) -> None:
    """Takes them off band `b`'s residual. Different bands can share the scratch at the same time."""
    patch, layout, products = scratch.patches[b], maps.layouts[b], scratch.products[b]
    for start in range(0, len(x), WIDTH):
        for lane in range(_locate_from(start, x, y, flux, maps, scratch, b)):
            patch.filled = expand(maps, patch, layout, products, lane, 1)
            subtract_patch(maps, patch, layout, products, lane)


@kernel
def source_gains(x: Floats, y: Floats, flux: Floats, maps: FlatMaps, scratch: Scratch, b: int) -> Floats:
    """In band `b`'s log likelihood, if each alone joined the model."""
    patch, layout, products, gains = (
        scratch.patches[b],
        maps.layouts[b],
        scratch.products[b],
        np.empty(len(x)),
    )
    for start in range(0, len(x), WIDTH):
        for lane in range(_locate_from(start, x, y, flux, maps, scratch, b)):
            patch.filled = expand(maps, patch, layout, products, lane, 1)
            gains[start + lane] = log_likelihood_change(maps, patch, layout, products, lane)
    return gains


@inline
def _locate_from(
    start: int, x: Floats, y: Floats, flux: Floats, maps: FlatMaps, scratch: Scratch, b: int
) -> int:
    """A source for each lane. Returns how many there were."""
    term, patch, lanes = scratch.terms[0], scratch.patches[b], min(WIDTH, len(x) - start)
    store(term.x, spread(0.0))
    store(term.y, spread(0.0))
    for lane in range(lanes):
        anchor(patch, maps.mappings[b], lane, x[start + lane], y[start + lane])
        term.flux[b, lane] = flux[start + lane, b]
    locate(patch, maps.layouts[b], scratch.terms, b, 0, 0, 1, spread(1.0))
    return lanes


class Renderer:
    """`model.render.render_sources` for points, as fast and as exactly as the sampler does it."""

    def __init__(self, problem: Problem) -> None:
        self._maps = flatten_planes([Plane.of_band(band) for band in problem.bands])
        self._scratch = make_scratch(self._maps)
        for view in band_views(self._maps, self._maps.half_weight):
            view[:] = -0.5  # so that subtracting a source adds it, on every pixel

    def __call__(self, catalog: Catalog) -> list[Floats]:
        self._maps.weighted_residual[:] = 0
        x, y, flux = (np.array(column, float, order="C") for column in catalog[:3])
        for b in range(len(self._maps.layouts)):
            subtract_sources(x, y, flux, self._maps, self._scratch, b)
        return [view.astype(float) for view in band_views(self._maps, self._maps.weighted_residual)]
