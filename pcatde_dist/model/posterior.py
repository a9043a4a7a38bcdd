"""The density that the sampler keeps invariant. Equation numbers are those of Feder et al. 2023.

It is a density over the state's own numbers, up to a constant, with the sources as an unordered set.
"""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import colors, counts
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.hyperpriors import log_hyperprior
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import KnownSources, Problem
from pcatde_dist.model.render import render_sources
from pcatde_dist.model.response import fields_of
from pcatde_dist.model.state import Sources, State, stated_values


def log_posterior(problem: Problem, state: State) -> float:
    """A hyperparameter that the state leaves out has its stated value."""
    state = stated_values(problem) | state
    if (hyperprior := log_hyperprior(problem, state)) == -np.inf:
        return -np.inf
    priors = log_source_prior(problem, state) + log_linear_prior(problem, state)
    priors += OpticsTerms(problem).log_prior(state["optics"])
    if fields := fields_of(problem, state):
        priors += fields.log_prior(state["field"])
    return log_likelihood(problem, state) + priors + hyperprior


def log_likelihood(problem: Problem, state: State) -> float:
    """Equations 1 to 4: sources, backgrounds, templates and the diffuse fields, in white noise."""
    fields = fields_of(problem, state)
    problem = fields.problem if fields else problem
    terms, value = LinearTerms(problem), 0.0
    for b, of_sources in enumerate(render_sources(problem, Catalog(state["x"], state["y"], state["flux"]))):
        band = problem.bands[b]
        model = of_sources + terms.render(b, state["linear"], state["fourier_color"][b])
        model += OpticsTerms(problem).render(b, state["optics"])
        if fields:
            model += fields.render(b, state["field"])
        error = state["error_scale"][b] * band.error
        value -= np.sum(((band.image - model) / error) ** 2 / 2 + np.log(error), where=band.usable)
    return float(value)


def log_source_prior(problem: Problem, state: State) -> float:
    sources = Sources.of(state)
    if not problem.domain.contains(sources.x, sources.y).all():
        return -np.inf
    value = _log_blind_prior(problem, state, np.log(sources.flux[sources.identity == 0, 0]))
    if problem.known:
        value += _log_known_prior(problem.known, state, sources)
    root = colors.covariance_root(state["color_log_width"], state["color_partial"])
    value += colors.log_density(sources.flux, state["color_mean"], root).sum()
    return float(value - np.log(sources.flux).sum())  # those densities were by ln flux


def _log_blind_prior(problem: Problem, state: State, log_flux: Floats) -> float:
    """A Poisson process. With its mean integrated out, each source costs the penalty of equation 7."""
    prior, slope, mean = problem.sources, state["slope"], float(state["mean_count"])
    log_knots = prior.log_knots
    if (log_flux < log_knots[0]).any() or (problem.known and problem.known.complete and len(log_flux)):
        return -np.inf
    log_intensity = counts.log_density(problem, slope, mean) + counts.log_height(log_flux, log_knots, slope)
    below, above = counts.areas(log_knots, slope, prior.first_counted)
    expected = mean * (below + above) / above
    return float(log_intensity.sum() - expected - np.expm1(prior.penalty) * mean)


def _log_known_prior(known: KnownSources, state: State, sources: Sources) -> float:
    rows = sources.known_rows
    distance = np.hypot(sources.x[rows] - known.x, sources.y[rows] - known.y) / known.position_sd
    mean = np.where(known.shares_flux_prior, state["known_log_median"], known.log_flux_mean)
    sd = np.where(known.shares_flux_prior, np.exp(state["known_log_width"]), known.log_flux_sd)
    return float(np.sum(counts.log_logistic(np.log(sources.flux[rows, 0]), mean, sd) - distance**2 / 2))


def log_linear_prior(problem: Problem, state: State) -> float:
    """Independent normals, or flat where the precision is zero."""
    mean, precision = LinearTerms(problem).prior(*spectrum_of(state))
    return float(np.log(precision[precision > 0]).sum() - precision @ (state["linear"] - mean) ** 2) / 2
