"""The definition, against densities written out with SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from pcatde_dist.model import colors
from pcatde_dist.model.band import PixelMapping
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.linear import count_terms
from pcatde_dist.model.posterior import log_posterior
from pcatde_dist.model.render import render_sources
from verification.integration import linear_model
from verification.problems import crowded_problem, prior_sources

PROBLEM = crowded_problem(3, (8, 9))


def some_state(count, seed):
    rng = np.random.default_rng(seed)
    linear, identity = rng.standard_normal(count_terms(PROBLEM)), np.zeros(count, int)
    return prior_sources(PROBLEM, count, rng)._asdict() | {
        "identity": identity,
        "linear": linear,
        "mean_count": 2.0,
    }


def labelled_density(state):
    """Of a labelled list, as docs/priors.md states it."""
    prior, flux, (design, means, variances) = PROBLEM.sources, state["flux"], linear_model(PROBLEM)
    sources = render_sources(PROBLEM, Catalog(state["x"], state["y"], flux))
    rest = [(band.image - image)[band.usable] for band, image in zip(PROBLEM.bands, sources, strict=True)]
    noise = np.concatenate([band.error[band.usable] for band in PROBLEM.bands])
    of_colors = stats.multivariate_normal(prior.color_mean, prior.color_covariance)
    return (
        stats.norm.logpdf(np.concatenate(rest), design @ state["linear"], noise).sum()
        + stats.norm.logpdf(state["linear"], means, np.sqrt(variances)).sum()
        + stats.pareto.logpdf(flux[:, 0], prior.slope - 1, scale=prior.min_flux).sum()
        + np.sum(of_colors.logpdf(np.log(flux[:, 1:] / flux[:, :1])) - np.log(flux[:, 1:]).sum(1))
        - len(flux) * (prior.penalty + np.log(PROBLEM.domain.area))
    )


def test_with_the_mean_count_integrated_out_it_is_the_stated_density():
    differences = []
    for count in (1, 2, 5):
        state = some_state(count, count)
        stated = labelled_density(state) + np.log(np.arange(1, count + 1)).sum()  # a set has N! labellings
        at_two = log_posterior(PROBLEM, state)

        def relative(mean, state=state, at_two=at_two):
            return np.exp(log_posterior(PROBLEM, state | {"mean_count": mean}) - at_two)

        differences.append(
            at_two + np.log(integrate.fixed_quad(np.vectorize(relative), 0, 16, n=30)[0]) - stated
        )
    assert np.ptp(differences) < 1e-5


@pytest.mark.parametrize(
    "change",
    [{"x": np.array([-3.0])}, {"flux": np.full((1, 3), 0.9)}, {"slope": np.array([0.9])}],
    ids=["outside the domain", "under the floor", "endless counts"],
)
def test_what_the_prior_forbids(change):
    assert log_posterior(PROBLEM, some_state(1, 0) | change) == -np.inf


def test_any_covariance_comes_back_from_its_widths_and_partial_correlations():
    covariance = np.cov(np.random.default_rng(0).standard_normal((5, 8)))
    root = colors.covariance_root(*colors.widths_and_partials(covariance))
    np.testing.assert_allclose(root, np.linalg.cholesky(covariance), atol=1e-12)


def test_an_offset_moves_the_sky_in_the_bands_own_pixels_under_any_mapping():
    rng = np.random.default_rng(0)
    curved = {name: PixelMapping(rng.normal(size=(2, 4, 4))) for name in ("from_reference", "to_reference")}
    band, (x, y) = replace(PROBLEM.bands[0], **curved).shifted(np.array([0.5, -2])), rng.random((2, 5))
    np.testing.assert_allclose(
        band.from_reference(x, y), np.add(curved["from_reference"](x, y), [[0.5], [-2]])
    )
    np.testing.assert_allclose(band.to_reference(x + 0.5, y - 2), curved["to_reference"](x, y))
