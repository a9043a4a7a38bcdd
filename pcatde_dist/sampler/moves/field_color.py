"""The diffuse field's factor in each band."""

import numpy as np

from pcatde_dist.model import hyperpriors
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.state import ChainState


def update_colors(problem: Problem, residual: Residual, state: ChainState, rng: np.random.Generator) -> None:
    """Draws each band's factor together with its background, which the field's mean would otherwise pin."""
    for b, band in enumerate(problem.bands):
        if not problem.fourier or band.name not in problem.inferred.fourier_color:
            continue
        field = residual.field(b, state["linear"])
        maps = np.array([field.ravel(), np.ones(field.size)])
        center, scale = problem.fourier.colors[b], state["error_scale"][b] ** -2
        prior = np.array([hyperpriors.FOURIER_COLOR_SHARE * center, problem.background_sd]) ** -2.0
        off = np.array([state["fourier_color"][b] - center, state["linear"][b]])
        root = np.linalg.cholesky(scale * (maps * residual.weights[b].ravel()) @ maps.T + np.diag(prior))
        gradient = scale * maps @ residual.pulls[b].ravel() - prior * off
        change = np.linalg.solve(root.T, np.linalg.solve(root, gradient) + rng.standard_normal(2))
        residual.subtract(b, change[0] * field + change[1])
        state["fourier_color"][b] += change[0]
        state["linear"][b] += change[1]
