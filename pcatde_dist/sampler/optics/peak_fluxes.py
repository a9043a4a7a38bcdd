"""Scales the sources at a band's peaks, with the beam and the fields making up for them.

Where a beam keeps its sum, wings that the data barely see trade against those fluxes, so draws of either
alone would crawl. The terms and the fields change linearly with the fluxes, which is a shear. What is left is
one factor s on n fluxes, whose density is the posterior's times s^(n - 1). All of that but the sources' prior
is Gaussian in s, and is the proposal.
"""

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.posterior import log_source_prior
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.render.catalogs import Renderer
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.optics.lines import FieldsFollow
from pcatde_dist.sampler.residual import Residual

NEAR = 0.6  # FWHMs from a peak


class PeakFluxes:
    def __init__(self, residual: Residual) -> None:
        self._residual, self._render = residual, Renderer(residual.problem)

    def scale(self, state: State, lines: FieldsFollow, b: int, rng: np.random.Generator) -> None:
        residual, band, scales = self._residual, self._residual.problem.bands[b], band_factors(state).weight
        assert band.optics
        peaks = KDTree(np.transpose([band.optics.x, band.optics.y]))
        near = (
            peaks.query(np.transpose(band.from_reference(state["x"], state["y"])))[0] < NEAR * band.beam.fwhm
        )
        if not near.any():
            return
        flux = state["flux"] * near[:, None] * (np.arange(len(scales)) == b)
        light = [
            m.astype(np.float32)
            for m in self._render(Catalog(state["x"][near], state["y"][near], flux[near]))
        ]
        terms = -np.linalg.solve(
            np.eye(lines.terms.size) + lines.precision(scales), lines.pull(light, scales)
        )
        maps: list[Floats] = [a + b for a, b in zip(light, lines.maps(terms), strict=True)]
        fields = lines.following(maps)

        of_prior = lines.conditional.prior * fields
        precision = terms @ terms + np.sum(of_prior * fields, dtype=float)
        gradient = terms @ (lines.terms.prior_mean - state["optics"]) - np.sum(
            of_prior * state["field"], dtype=float
        )
        for n, of_fields in enumerate(residual.render_fields(fields)):
            model = maps[n] + of_fields
            precision += scales[n] * np.sum(residual.weights[n] * model**2, dtype=float)
            gradient += scales[n] * np.sum(residual.weighted[n] * model, dtype=float)
        step = float(gradient / precision + rng.standard_normal() / precision**0.5)
        if step <= -1:
            return
        moved = {"flux": state["flux"] + step * flux, "optics": state["optics"] + step * terms}
        log_ratio = log_source_prior(residual.problem, state | moved) - log_source_prior(
            residual.problem, state
        )
        if metropolis.accepts(log_ratio + (near.sum() - 1) * np.log1p(step), rng):
            state |= moved
            for n, image in enumerate(maps):
                residual.subtract(n, step * image)
            residual.shift_fields(state, step * fields)
