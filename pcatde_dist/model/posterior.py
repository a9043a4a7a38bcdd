"""The density that the sampler keeps invariant. Equation numbers are those of Feder et al. 2023.

It is a density over the state's own numbers, up to a constant, with the sources as an unordered set.
"""

import numpy as np

from pcatde_dist.model import counts
from pcatde_dist.model.adjustable import AdjustableTerms, log_adjustable_prior
from pcatde_dist.model.hyperpriors import log_hyperprior
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.render import render_sources
from pcatde_dist.model.response import fields_of
from pcatde_dist.model.source_prior import log_intensity, uncounted_area
from pcatde_dist.model.state import Shaped, State, stated_values


def log_posterior(problem: Problem, state: State) -> float:
    """A hyperparameter that the state leaves out has its stated value."""
    state = stated_values(problem) | state
    if (hyperprior := log_hyperprior(problem, state)) == -np.inf:
        return -np.inf
    priors = log_source_prior(problem, state) + log_linear_prior(problem, state)
    priors += OpticsTerms(problem).log_prior(state["optics"]) + log_adjustable_prior(problem, state)
    if fields := fields_of(problem, state):
        priors += fields.log_prior(state["field"])
    return log_likelihood(problem, state) + priors + hyperprior


def log_likelihood(problem: Problem, state: State) -> float:
    """Equations 1 to 4: sources, backgrounds, templates and the diffuse fields, in white noise."""
    fields = fields_of(problem, state)
    problem = fields.problem if fields else problem
    terms, value = LinearTerms(problem), 0.0
    for b, of_sources in enumerate(render_sources(problem, Shaped.of(state).catalog)):
        band = problem.bands[b]
        model = of_sources + terms.render(b, state["linear"], state["fourier_color"][b])
        model += OpticsTerms(problem).render(b, state["optics"])
        if fields:
            model += fields.render(b, state["field"]) + AdjustableTerms(fields).render(b, state)
        error = state["error_scale"][b] * band.error
        value -= np.sum(((band.image - model) / error) ** 2 / 2 + np.log(error), where=band.usable)
    return float(value)


def log_source_prior(problem: Problem, state: State) -> float:
    """Poisson processes. With their mean integrated out, each point costs the penalty of equation 7."""
    prior, sources, mean = problem.sources, Shaped.of(state), float(state["mean_count"])
    below, above = counts.areas(prior.log_knots, state["slope"], prior.first_counted)
    value = log_intensity(problem, state, sources).sum() - np.log(sources.flux).sum()
    value -= state["resolved_counts"].sum()
    if problem.infers_listing:  # each source on a row has taken one factor of these back
        below += uncounted_area(problem, state)
        value += np.count_nonzero(problem.may_be_empty) * np.log(state["mean_empty"]) - state["mean_empty"]
    return float(value - mean * (below + above) / above - np.expm1(prior.penalty) * mean)


def log_linear_prior(problem: Problem, state: State) -> float:
    """Independent normals, or flat where the precision is zero."""
    mean, precision = LinearTerms(problem).prior(*spectrum_of(state))
    return float(np.log(precision[precision > 0]).sum() - precision @ (state["linear"] - mean) ** 2) / 2
