"""The slower checks of the Gaussian fields."""

import numpy as np

from pcatde_dist.config.load import load_settings
from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.sampler.chain import Sampler
from verification.gaussian_fields import strong_fields, with_fields
from verification.problems import blank_problem


def test_a_cloud_is_stronger_where_it_is_bright():
    recipe = {
        "bands": "PSW",
        "size": "6 arcmin",
        "galaxies": {"min_flux": "30 mJy"},
        "cirrus": {"filaments": 150},
    }
    settings, _, truth = make_mock(load_settings({"mock": recipe}))
    problem = build_problem(settings).problem
    fields = Fields(problem, Sampler(problem).settle(1))
    envelope, cloud = fields.views[0].at_nearest_sites(fields.settled.envelope), truth.components["cirrus"][0]
    low, high = np.percentile(cloud, [20, 90])
    assert np.median(envelope[cloud > high]) > 1.5 * np.median(envelope[cloud < low])


def test_a_chain_keeps_the_prior_of_the_sources_where_the_noise_hides_them():
    """With compensated moves, the margin's sweeps, and births under the noise."""
    problem = with_fields(blank_problem(1, (7, 8), noise=300.0, penalty=0.3), cloud_colors=None)
    settled = strong_fields(problem)
    sampler = Sampler(problem)
    _, (values, _) = sampler.advance(sampler.start(0, 0, settled), 500)
    counts = values["n_sources"][None, 20:].astype(float)
    error = counts.std() / np.sqrt(mixing(counts).ess)
    assert abs(counts.mean() - 1 / np.expm1(0.3)) < 4 * error < 1
