"""A wide field with every kind of source, and exact draws of its sky."""

from functools import cache

import numpy as np

from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.chain import Sampler
from verification.gaussian_fields import strong_fields, with_fields
from verification.populations import (
    draw_fluxes,
    draw_known,
    draw_places,
    draw_resolved,
    points,
    with_known,
    with_rare_colors,
    with_resolved,
)
from verification.problems import COLOR_COVARIANCE, blank_problem

POPULATION = {
    "color_drift": np.array([-0.4, -0.7]),
    "rare_share": np.array(0.95),
    "resolved_tail": np.array(1.3),
    "known_resolved_share": np.array(0.6),
}


def draw_sky(problem, state, rng):
    prior = problem.sources
    level = prior.min_flux * (1 + rng.pareto(prior.slope - 1, rng.poisson(state["mean_count"])))
    flux = draw_fluxes(prior, state, COLOR_COVARIANCE, level, rng)
    parts = [points(*draw_places(problem.domain, len(level), rng), flux)]
    parts += [draw_known(problem, state, COLOR_COVARIANCE, rng)]
    parts += [draw_resolved(problem, state, COLOR_COVARIANCE, rng)] if problem.resolved else []
    return Shaped.joined(*parts)


@cache
def wide_field():
    problem = with_resolved(
        with_rare_colors(with_fields(blank_problem(3, (44, 48), noise=0.5))), counts=(25, 15)
    )
    sampler = Sampler(with_known(problem, 20))
    state = sampler.first_state(strong_fields(problem, contrast=3)) | POPULATION
    return sampler, state | {"mean_count": np.array(60.0)}
