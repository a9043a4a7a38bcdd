"""The fast forms of the Gaussian fields equal their definitions."""

from dataclasses import replace

import numpy as np
import pytest

from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.filters import Transfer
from pcatde_dist.model.fourier import FourierBasis, View
from pcatde_dist.model.render import render_points, render_sources
from pcatde_dist.render.catalogs import Renderer
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.maps import FieldMaps
from pcatde_dist.render.fields.noise_maps import NoiseMaps, mean_fields
from verification.gaussian_fields import design, draw_maps, strong_fields, with_fields
from verification.problems import blank_problem, lopsided_beam

K = np.linspace(0, 0.8, 161)
HIGH_PASS = Transfer(K, 1 - np.exp(-0.5 * (K / 0.06) ** 2))


def with_first_band(problem, **changes):
    return replace(problem, bands=(replace(problem.bands[0], **changes), *problem.bands[1:]))


@pytest.mark.parametrize(
    "beam", [GaussianBeam.circular(3.2), lopsided_beam(2.4)], ids=["on sites", "between"]
)
def test_maps_and_their_transpose(beam):
    problem = with_fields(with_first_band(blank_problem(3, (14, 17)), beam=beam, transfer=HIGH_PASS))
    settled, rng = strong_fields(problem), np.random.default_rng(0)
    (values, images, _), maps = draw_maps(problem, settled, rng), FieldMaps(Fields(problem, settled))
    for fast, plain in zip(maps.render(maps.spectra(values)), images, strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-4 * np.abs(plain).max())
    probes = [rng.normal(size=image.shape).astype(np.float32) for image in images]
    forward = sum(np.sum(probe * image) for probe, image in zip(probes, images, strict=True))
    assert np.sum(maps.images(maps.project(probes)) * values) == pytest.approx(forward, rel=1e-3)


def test_the_mean_given_some_maps_is_that_of_dense_algebra():
    problem = with_fields(blank_problem(1, (8, 9)))
    settled, rng = strong_fields(problem), np.random.default_rng(1)
    fields, (_, (image,), noisy) = Fields(problem, settled), draw_maps(problem, settled, rng)
    (band,), matrix, maps = noisy.bands, design(fields), FieldMaps(fields)
    seen = image + band.error * rng.normal(size=image.shape)
    signal = (matrix * fields.sd.ravel() ** 2) @ matrix.T
    exact = signal @ np.linalg.solve(signal + np.diag(band.error[band.usable] ** 2), seen[band.usable])
    mean = mean_fields(Conditional(maps), NoiseMaps([seen], np.zeros_like(maps.responses.sum(1))))
    assert np.std((maps.render(maps.spectra(mean))[0][band.usable] - exact) / band.error[band.usable]) < 0.1


def test_a_filter_does_the_same_to_sources_to_the_fields_and_to_the_series():
    plain = with_first_band(blank_problem(1, (64, 64), noise=0.1), beam=GaussianBeam.circular(3.2))
    problem, one = with_first_band(plain, transfer=HIGH_PASS), np.ones(1)
    k = np.meshgrid(*[np.fft.fftfreq(64)] * 2)
    source = Catalog(31 * one, 30 * one, 100 * one[:, None])
    expected = np.fft.ifft2(np.fft.fft2(render_sources(plain, source)[0]) * HIGH_PASS(*k)).real
    assert expected.min() < -3
    np.testing.assert_allclose(
        render_points(problem.bands[0], source.x, source.y, 100 * one), expected, atol=0.05
    )
    np.testing.assert_allclose(
        Renderer(with_first_band(problem, image=expected))(source)[0], expected, atol=0.06
    )

    problem = with_fields(problem, cloud_colors=None)
    fields = Fields(problem, strong_fields(problem))
    values, (column, row) = np.zeros(fields.sd.shape), fields.lattice.origin
    values[0, row + 30, column + 31] = 100
    np.testing.assert_allclose(fields.render(0, values), expected, atol=0.05)

    mode = np.zeros((8, 8))
    mode[5, 7] = 1  # three half periods down the frame, and four across it
    before, after = (FourierBasis(View(each.bands[0], (64, 64), 4)).render(mode) for each in (plain, problem))
    np.testing.assert_allclose(after, HIGH_PASS(3 / 128, 4 / 128) * before, atol=1e-12)
