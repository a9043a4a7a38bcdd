"""Whole catalogues through the patch kernels."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.accelerate import kernel
from pcatde_dist.sampler.batch import Scratch, make_scratch, place
from pcatde_dist.sampler.canvas import Canvas, band_views, make_canvas
from pcatde_dist.sampler.lanes import WIDTH, spread
from pcatde_dist.sampler.patch import anchor, expand, locate, visit
from pcatde_dist.sampler.state import FLUX, X, Y


@kernel
def subtract_sources(sources: Floats, canvas: Canvas, scratch: Scratch, b: int) -> None:
    """Takes them off band `b`'s residual. Different bands can share the scratch at the same time."""
    term, patch, frame, products = scratch.terms[0], scratch.patches[b], canvas.frames[b], scratch.products[b]
    place(term, spread(0.0), spread(0.0))
    for start in range(0, len(sources), WIDTH):
        lanes = min(WIDTH, len(sources) - start)
        for lane in range(lanes):
            anchor(patch, canvas.mappings[b], lane, sources[start + lane, X], sources[start + lane, Y])
            term.flux[b, lane] = sources[start + lane, FLUX + b]
        locate(patch, frame, scratch.terms, b, 0, 1, spread(1.0))
        for lane in range(lanes):
            patch.filled = expand(canvas, patch, frame, products, lane, 1)
            visit(canvas, patch, frame, products, lane, True)


class Renderer:
    """`model.render.render_sources`, as fast and as exactly as the sampler does it."""

    def __init__(self, problem: Problem) -> None:
        self._canvas = make_canvas(problem.bands)
        self._scratch = make_scratch(self._canvas)
        for view in band_views(self._canvas, self._canvas.half_weight):
            view[:] = -0.5  # so that subtracting a source adds it, on every pixel

    def __call__(self, catalog: Catalog) -> list[Floats]:
        self._canvas.pull[:] = 0
        sources = np.column_stack(catalog).astype(float)
        for b in range(len(self._canvas.frames)):
            subtract_sources(sources, self._canvas, self._scratch, b)
        return [view.astype(float) for view in band_views(self._canvas, self._canvas.pull)]
