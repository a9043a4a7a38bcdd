"""The kernels against the plain NumPy model."""

from dataclasses import replace

import numpy as np
import pytest

from pcatde_dist.model.band import PixelMapping
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fourier import FourierBasis, View
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.model.problem import Domain, Problem, SourcePrior
from pcatde_dist.model.render import render_sources
from pcatde_dist.render.catalogs import Renderer
from pcatde_dist.sampler.chain import Sampler
from verification.integration import linear_model
from verification.problems import (
    blank_band,
    blank_problem,
    crowded_problem,
    lopsided_beam,
    observe,
    prior_sources,
)

BEAMS = {
    "circular": GaussianBeam.circular,
    "elliptical": lambda fwhm: GaussianBeam(np.array([[1, 0.3], [0.3, 0.6]]) * (fwhm / 2.355) ** 2),
    "lopsided": lopsided_beam,
}


def two_grids(beam):
    """The second band is rotated, not square, and covers only part of the first."""
    first = blank_band("a", (45, 60), beam)
    second = blank_band("b", (23, 37), beam, 1.0, 0.8, 25, (45, 60))
    prior = SourcePrior(2.0, 2.0, 1.0, np.zeros(1), np.eye(1) * 0.04)
    return Problem((first, second), Domain.around(first.usable, 6), prior)


@pytest.mark.parametrize("fwhm", [1.5, 3, 10])
@pytest.mark.parametrize("kind", BEAMS)
def test_no_source_is_off_by_a_tenth_of_a_pixel_error(kind, fwhm):
    rng, problem = np.random.default_rng(0), two_grids(BEAMS[kind](fwhm))
    brightest = 1e3 if kind == "lopsided" else 3e4
    problem = observe(problem, Catalog(np.array([30.0]), np.array([20.0]), np.full((1, 2), brightest)), rng)
    render = Renderer(problem)
    for flux in np.geomspace(1, brightest, 25):
        source = prior_sources(problem, 1, rng)._replace(flux=np.full((1, 2), flux))
        for band, fast, plain in zip(
            problem.bands, render(source), render_sources(problem, source), strict=True
        ):
            assert np.abs((fast - plain) / band.error).max() < 0.1


def test_a_crowd_of_sources_renders_as_it_should():
    problem = crowded_problem(3, (50, 70))
    catalog = prior_sources(problem, 300, np.random.default_rng(1))
    for band, fast, plain in zip(
        problem.bands, Renderer(problem)(catalog), render_sources(problem, catalog), strict=True
    ):
        assert np.nanmax(np.abs(fast - plain) / band.error) < 0.1
        assert fast.sum() == pytest.approx(plain.sum(), rel=1e-3)


def curved(problem):
    coefficients = np.pad(problem.bands[1].from_reference.coefficients, ((0, 0), (0, 1), (0, 1)))
    coefficients[:, [2, 1, 0], [0, 1, 2]] = [[1e-3, -5e-4, 2e-4], [3e-4, 6e-4, -8e-4]]
    band = replace(problem.bands[1], from_reference=PixelMapping(coefficients))
    return replace(problem, bands=(problem.bands[0], band))


@pytest.mark.parametrize("case", ["three bands", "curved", *BEAMS])
def test_the_running_residual_equals_a_fresh_one(case):
    rng = np.random.default_rng(2)
    if case == "three bands":
        problem = crowded_problem(3, (40, 50))
    else:
        problem = (
            curved(two_grids(GaussianBeam.circular(3))) if case == "curved" else two_grids(BEAMS[case](4))
        )
        problem = observe(problem, prior_sources(problem, 60, rng), rng)
    sampler = Sampler(problem)
    state, draws = sampler.advance(sampler.start(0, 0), 3)
    residual = sampler.workspace.residual
    running = [image.copy() for image in residual.weighted]
    residual.recompute(state)
    models = render_sources(problem, draws.catalogs[-1])
    for b, band in enumerate(problem.bands):
        assert np.nanmax(np.abs(running[b] - residual.weighted[b]) * band.error) < 2e-3
        model = models[b] + residual.terms.render(b, state["linear"], state["fourier_color"][b])
        chi2 = np.nansum(((band.image - model) / band.error) ** 2)
        assert draws.values["chi2"][-1, b] == pytest.approx(chi2, rel=5e-3)


def test_the_linear_terms_are_those_of_the_model():
    problem = blank_problem(3, (9, 12))
    terms, (design, means, variances) = LinearTerms(problem), linear_model(problem)
    values = np.random.default_rng(0).standard_normal(terms.size)
    rendered = [
        terms.render(b, values, c)[problem.bands[b].usable] for b, c in enumerate(problem.fourier.colors)
    ]
    np.testing.assert_allclose(np.concatenate(rendered), design @ values, atol=1e-7)
    np.testing.assert_allclose(
        terms.prior(problem.fourier.rms, problem.fourier.index), [means, 1 / variances]
    )


@pytest.mark.parametrize("degrees", [0, 40])
def test_a_lopsided_beam_smooths_the_fourier_terms_as_a_convolution_does(degrees):
    frame, rng = (20, 26), np.random.default_rng(0)
    band = blank_band("b", (11, 14), lopsided_beam(2.0), 1.0, 0.6, degrees, frame)
    basis, coefficients = FourierBasis(View(band, frame, 4)), rng.standard_normal((8, 8))
    offsets = np.arange(-6, 6.1, 0.5)
    sharp, expected = GaussianBeam.circular(1e-6), 0
    weights = band.beam(offsets, offsets[:, None])
    for (i, j), weight in np.ndenumerate(weights):
        shifted = band.to_reference.coefficients.copy()
        shifted[:, 0, 0] = band.to_reference(-offsets[j], -offsets[i])
        unsmoothed = FourierBasis(
            View(replace(band, beam=sharp, to_reference=PixelMapping(shifted)), frame, 4)
        )
        expected = expected + weight / weights.sum() * unsmoothed.render(coefficients)
    np.testing.assert_allclose(basis.render(coefficients), expected, atol=2e-3)

    columns = np.array([basis.render(unit.reshape(8, 8)).ravel() for unit in np.eye(64)])
    np.testing.assert_allclose(basis.project(band.weight).ravel(), columns @ band.weight.ravel(), atol=1e-9)
