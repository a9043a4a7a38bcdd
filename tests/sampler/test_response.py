"""A chain that changes a band's beam or offset."""

from dataclasses import replace

import numpy as np
import pytest

from pcatde_dist.model.band import PixelMapping
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.posterior import log_likelihood
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse.update import choose_scheme
from tests.sampler.toys.pointing import Pointing
from verification.problems import blank_problem, crowded_problem, observe, with_fourier

OPTICS = {"beam_scale": np.array([1.4, 1, 0.8]), "offset": np.array([[0, 0], [0.7, -0.2], [-0.1, 0.4]])}


@pytest.mark.parametrize("order", [2, 18])
def test_all_that_is_derived_follows_the_state(order):
    problem = with_fourier(crowded_problem(3, (24, 30)), order=order)
    used, start = Sampler(problem), Sampler(problem).start(0, 0)
    plain = used.advance(start, 2)[1].values["chi2"]
    state, draws = used.advance(start | OPTICS, 2)
    np.testing.assert_array_equal(
        draws.values["chi2"], Sampler(problem).advance(start | OPTICS, 2)[1].values["chi2"]
    )
    of_errors = sum(np.log(band.error[band.usable]).sum() for band in problem.bands)
    assert draws.values["chi2"][-1].sum() == pytest.approx(
        -2 * (log_likelihood(problem, state) + of_errors), rel=2e-3
    )
    np.testing.assert_array_equal(used.advance(start, 2)[1].values["chi2"], plain)


def test_a_rejected_change_builds_nothing_again():
    sampler = Sampler(crowded_problem(3, (10, 12)))
    state, workspace = sampler.start(0, 0), sampler.workspace
    scheme = workspace.derived(choose_scheme)
    for factor in (1.0, 1.1, 1.2):
        workspace.rebuild(state | {"beam_scale": factor * OPTICS["beam_scale"]})
        assert workspace.derived(choose_scheme) is not scheme
        workspace.rebuild(state)
        assert workspace.derived(choose_scheme) is scheme


def test_an_update_finds_an_offset():
    problem, rng = blank_problem(3, (16, 16), penalty=3.0), np.random.default_rng(0)
    coefficients = problem.bands[2].from_reference.coefficients.copy()
    coefficients[0, 0, 0] += 0.3
    true = replace(
        problem,
        bands=(*problem.bands[:2], replace(problem.bands[2], from_reference=PixelMapping(coefficients))),
    )
    image = observe(true, Catalog(np.array([7.3]), np.array([8.1]), np.array([[60.0, 48, 30]])), rng).bands
    sampler = Sampler(replace(problem, bands=(*image[:2], replace(problem.bands[2], image=image[2].image))))
    sampler.updates.append(toy := Pointing(sampler.problem))
    sampler.variables |= toy.variables()
    found = sampler.advance(sampler.start(0, 0) | toy.first(), 80)[1].values["pointing"][30:]
    assert abs(found.mean() - 0.3) < 3 * found.std() < 0.25
