"""Draws of the optics' terms, along lines on which the Gaussian fields may make up for them.

Any lines are exact. With the fields held, a term would meet only the white noise, and would crawl.
"""

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.sampler.metropolis import overrelaxed
from pcatde_dist.sampler.residual import Residual

OVERSHOOT = 0.6  # since the bright sources' fluxes follow the width


class FieldsHeld:
    def __init__(self, residual: Residual) -> None:
        self.residual, self.terms, self._mean = residual, residual.optics, residual.optics.prior_mean
        self._factored_for, self._root = b"", np.zeros(0)

    def draw(self, state: State, rng: np.random.Generator, moving: Bools) -> None:
        scales, change = band_factors(state).weight, np.zeros(len(moving))
        if (key := scales.tobytes() + moving.tobytes()) != self._factored_for:
            precision = np.eye(len(moving)) + self.precision(scales)
            self._factored_for, self._root = key, cholesky(precision[np.ix_(moving, moving)])
        weighted = [
            scale * image for scale, image in zip(scales.tolist(), self.residual.weighted, strict=True)
        ]
        gradient = self.gradient(weighted, state.get("field", 0.0)) + self._mean - state["optics"]
        to_mean = solve_triangular(self._root, gradient[moving], "T")
        change[moving] = solve_triangular(
            self._root, overrelaxed(to_mean, rng.standard_normal(len(to_mean)), OVERSHOOT)
        )
        self.shift(state, change)

    def gradient(self, weighted: list[Floats], fields: Floats | float) -> Floats:
        """Of the log posterior along the lines, less that of the terms' own prior."""
        return self.terms.project(weighted)

    def precision(self, scales: Floats) -> Floats:
        """Likewise, with those factors on the bands' weights."""
        blocks = []
        for b in self.terms.bands:
            pixels, maps = self.terms.design(b)
            weighted = maps * (scales[b] * self.residual.weights[b].ravel()[pixels]) ** 0.5
            blocks.append(weighted @ weighted.T)
        return np.asarray(block_diag(*blocks))

    def shift(self, state: State, change: Floats) -> None:
        self.residual.subtract_optics(change)
        state["optics"] = state["optics"] + change


class FieldsFollow(FieldsHeld):
    """The fields take the step that would reach their mean if the noise were even."""

    def __init__(self, residual: Residual) -> None:
        super().__init__(residual)
        assert residual.field_maps
        self.conditional = conditional = residual.conditional
        even = np.sum([level.share * level.weights[:, None, None] for level in conditional.levels], 0)
        self._even = [
            (view.at_nearest_sites(weights) * view.band.usable / view.pixels_a_site).astype(np.float32)
            for view, weights in zip(residual.field_maps.fields.views, even, strict=True)
        ]
        ones = np.ones(len(self._even))
        self._plain, self._rescaled = self._columns(ones), residual.problem.infers_in_bands("error_scale")
        self._by_scale = [self._columns(ones + unit) - self._plain for unit in np.diag(ones)[self._rescaled]]

    def gradient(self, weighted: list[Floats], fields: Floats | float) -> Floats:
        conditional = self.conditional
        pulls = self.residual.render_fields(conditional.change(conditional.gradient(weighted, fields)))
        return self.terms.project([a - w * b for a, w, b in zip(weighted, self._even, pulls, strict=True)])

    def precision(self, scales: Floats) -> Floats:
        changes = zip(scales[self._rescaled] - 1, self._by_scale, strict=True)
        return np.asarray(self._plain + sum(change * part for change, part in changes))

    def shift(self, state: State, change: Floats) -> None:
        super().shift(state, change)
        self.residual.shift_fields(state, self.following(self.maps(change)))

    def maps(self, change: Floats) -> list[Floats]:
        return [self.terms.render(b, change) for b in range(len(self._even))]

    def following(self, maps: list[Floats]) -> Floats:
        weighted = [weights * image for weights, image in zip(self._even, maps, strict=True)]
        return -self.conditional.change(self.conditional.gradient(weighted, 0.0))

    def pull(self, maps: list[Floats], scales: Floats) -> Floats:
        """The precision between the terms and one more line, which adds those maps."""
        fields = self.following(maps)
        models = [a + b for a, b in zip(maps, self.residual.render_fields(fields), strict=True)]
        return self.gradient(self.conditional.weigh(models, scales.tolist()), -fields)

    def _columns(self, scales: Floats) -> Floats:
        columns = np.array([self.pull(self.maps(unit), scales) for unit in np.eye(self.terms.size)])
        return np.asarray((columns + columns.T) / 2)
