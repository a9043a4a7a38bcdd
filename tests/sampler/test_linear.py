"""The fast operators on the linear terms, against the plain ones."""

from dataclasses import replace

import numpy as np
import pytest

from pcatde_dist.model.fourier import FourierBasis, View
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.render.gridding import GriddedBasis
from pcatde_dist.sampler.diffuse.curvature import Curvature, band_sums
from verification.problems import blank_band, blank_problem, lopsided_beam, with_fourier


@pytest.mark.parametrize("order", [1, 7, 30])
@pytest.mark.parametrize("degrees", [0, 40, 180])
def test_gridding_gives_the_direct_sums(order, degrees):
    rng = np.random.default_rng(order)
    view = View(blank_band("b", (41, 50), lopsided_beam(2.0), 1.0, 0.9, degrees, (30, 44)), (30, 44), order)
    plain, fast = FourierBasis(view), GriddedBasis(view)
    for name, shape in (("render", (2 * order, 2 * order)), ("project", view.shape)):
        values = rng.standard_normal(shape)
        expected = getattr(plain, name)(values)
        np.testing.assert_allclose(getattr(fast, name)(values), expected, atol=1e-5 * expected.std())


@pytest.mark.parametrize("order", [6, 4])
def test_the_curvature_is_the_weighted_products_of_the_terms(order):
    problem = with_fourier(blank_problem(3, (18, 23)), order=6)
    lopsided = replace(problem.bands[2], beam=lopsided_beam(2.0))
    terms = LinearTerms(replace(problem, bands=(*problem.bands[:2], lopsided)))
    curvature = Curvature(terms, [band_sums(terms, b) for b in range(3)], order, float)
    places = np.ix_(curvature.places, curvature.places)
    plain = np.array([terms.data_precision(b)[places] for b in range(3)])
    np.testing.assert_allclose(curvature.matrices(), plain, atol=1e-13 * plain.max())

    colors, scales = np.array([1, 0.5, -2]), np.array([1.5, 1, 0.3])
    factors = np.where(np.arange(len(curvature.places)) < curvature.few, 1, colors[:, None])
    whole = np.einsum("b,bi,bj,bij->ij", scales, factors, factors, plain)
    np.testing.assert_allclose(curvature.times(np.eye(len(whole)), colors, scales), whole, atol=1e-10)
    width = curvature.ceiling(colors, scales) ** -0.5
    assert 0.5 < np.linalg.eigvalsh(whole * np.outer(width, width)).max() < 1.5
