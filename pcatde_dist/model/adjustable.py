"""Terms that have an amplitude, and whose maps depend on other numbers too.

They are the templates whose shape is inferred, and then the light that a lens takes from under the floor.
A state's `adjustable` holds their amplitudes. What changes in their maps goes through the fields' lattice.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from pcatde_dist.arrays import Floats
from pcatde_dist.model import ellipses
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.shapes import tint_colors
from pcatde_dist.model.lens import DEFICIT_SD
from pcatde_dist.model.problem import Problem, Template
from pcatde_dist.model.state import State


class OnLattice(NamedTuple):
    """A sum of a few parts."""

    images: Floats  # (part, y, x)
    factors: Floats  # (part, band): the flux in each band of a site that holds 1


def amplitude_prior(problem: Problem) -> tuple[Floats, Floats]:
    """Each term's mean and precision."""
    priors = [(each.prior_mean, each.prior_sd**-2.0) for each in problem.shaped_templates]
    mean, precision = np.reshape(priors + [(1, DEFICIT_SD**-2)] * bool(problem.lens), (-1, 2)).T
    return mean, precision


def log_adjustable_prior(problem: Problem, state: State) -> float:
    if problem.lens and ((state["lens"] < 0) | (state["lens"] > problem.lens.last)).any():
        return -np.inf
    mean, precision = amplitude_prior(problem)
    value = precision @ (state["adjustable"] - mean) ** 2
    for shape, vector in zip(problem.shapes, state["template_shape"], strict=True):
        value += np.square((vector - shape.stated)[shape.sd > 0] / shape.sd[shape.sd > 0]).sum()
    return -float(value) / 2


class AdjustableTerms:
    def __init__(self, fields: Fields) -> None:
        self.fields, self.problem = fields, fields.stated
        rows, columns = np.indices(fields.lattice.shape, float)
        self._x, self._y = fields.lattice.to_reference(columns, rows)
        self._stated = [self._profile(n, shape.stated) for n, shape in enumerate(self.problem.shapes)]

    def reshaping(self, template: Template, vector: Floats) -> OnLattice:
        """What that shape adds to the template's own images."""
        assert template.shape is not None
        beams = [view.band.beam.integral / view.pixels_a_site for view in self.fields.views]
        change = self._profile(template.shape, vector) - self._stated[template.shape]
        return OnLattice(change[None], np.divide([template.factors], beams))

    def deficit(self, shares: Floats) -> OnLattice:
        """Of that mix of the tabulated lenses. Redness is the axis along which the colours scatter most."""
        lens, settled = self.problem.lens, self.fields.settled
        assert lens
        light = np.tensordot(shares, lens.light, 1)[
            :, lens.cells_at(self.problem.domain.pixel(self._x, self._y))
        ]
        (mean, scatter), redder = settled.faint_colors, tint_colors(self.fields.views)
        sign = np.sign(scatter @ (redder - redder[self.problem.sources.leading_band]))
        return OnLattice(
            light * settled.floor_density * self.fields.lattice.spacing**2, np.array([mean, sign * scatter])
        )

    def on_lattice(self, state: State) -> list[OnLattice]:
        """Each term at an amplitude of 1, but for the templates' own images."""
        shaped = self.problem.shaped_templates
        terms = [self.reshaping(each, state["template_shape"][each.shape]) for each in shaped]
        lens = self.problem.lens
        return [*terms, self.deficit(lens.shares(state["lens"]))] if lens else terms

    def stated_map(self, b: int, state: State) -> Floats:
        """Of the templates' own images."""
        band, terms = (
            self.problem.bands[b],
            zip(self.problem.shaped_templates, state["adjustable"], strict=False),
        )
        return np.zeros(band.image.shape) + sum(each.images.get(band.name, 0) * a for each, a in terms)

    def render(self, b: int, state: State) -> Floats:
        view, terms = self.fields.views[b], zip(self.on_lattice(state), state["adjustable"], strict=True)
        sky = np.zeros(self._x.shape) + sum(
            a * np.tensordot(term.factors[:, b], term.images, 1) for term, a in terms
        )
        return self.stated_map(b, state) + view.on_pixels(
            fft.irfft2(view.response * fft.rfft2(sky), sky.shape)
        )

    def _profile(self, n: int, vector: Floats) -> Floats:
        shape, spread = self.problem.shapes[n], ellipses.spread_of(vector[2:])
        sigmas = np.sqrt(ellipses.squared_sigmas(spread, self._x - vector[0], self._y - vector[1]))
        return np.asarray(np.interp(sigmas / FWHM_PER_SIGMA, shape.radii, shape.heights))
