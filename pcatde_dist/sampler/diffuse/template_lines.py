"""Draws the templates' amplitudes along lines on which the diffuse field makes up for them.

Given a field that can mimic it, a template seems far better measured than it is, and would barely move.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pcatde_dist.arrays import Floats
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.sampler.diffuse.curvature import Curvature, Sums
from pcatde_dist.sampler.metropolis import gaussian_step

MOST_ITERATIONS = 200


class TemplateLines:
    def __init__(self, terms: LinearTerms, sums: list[Sums]) -> None:
        """The lines are those of the prior's centre. Any others would be as exact."""
        fourier = terms.problem.fourier
        assert fourier
        self._terms, self._curvature = terms, Curvature(terms, sums, terms.order, float)
        factors = np.array(fourier.colors, float), np.ones(len(sums))
        prior = terms.prior(fourier.rms, fourier.index)[1]
        width = (prior + self._curvature.ceiling(*factors)) ** -0.5
        width[terms.templates] = 0

        def times(vector: Floats) -> Floats:
            return width * (self._curvature.times(width * vector, *factors) + prior * width * vector)

        self._lines = np.eye(len(terms.problem.linear_templates), terms.size, terms.templates.start)
        precision = LinearOperator((terms.size,) * 2, times, dtype=float)
        for line in self._lines:
            force = width * self._curvature.times(line, *factors)
            line -= width * cg(precision, force, maxiter=MOST_ITERATIONS)[0]

    def move(self, state: State, gradient: Floats, rng: np.random.Generator) -> None:
        """The state's terms and the log likelihood's `gradient` change in place."""
        lines, (mean, prior) = self._lines, self._terms.prior(*spectrum_of(state))
        from_data = np.array([self._curvature.times(line, *band_factors(state)) for line in lines])
        along_lines = lines @ (gradient + prior * (mean - state["linear"]))
        along = gaussian_step((from_data + prior * lines) @ lines.T, along_lines, rng)
        state["linear"] += along @ lines
        gradient -= along @ from_data
