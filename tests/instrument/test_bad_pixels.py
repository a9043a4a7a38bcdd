"""Glitches, clipped cores and negative sources are left out, and nothing else is."""

import numpy as np
import pytest

from pcatde_dist.inputs.build import build_problem
from pcatde_dist.model.flaws import Flaw, places_of
from tests.instrument.skies import SHAPE, bands_of, settings_of, star, stars


@pytest.mark.parametrize(
    "pixels",
    [
        ([5, 20, 40], [30, 3, 22]),
        ([0, 47], [0, 20]),
        ([10], [10]),
        ([30] * 4, range(20, 24)),
        ([4, 5], [40, 41]),
    ],
    ids=["lone", "at the edge", "on a star", "a track", "a pair"],
)
@pytest.mark.parametrize("height", [60, -60, 5000])
def test_glitches(pixels, height):
    hot = np.zeros(SHAPE, bool)
    hot[pixels] = True
    (band,) = bands_of(stars() + height * hot)
    assert (band.flaws[hot] == Flaw.GLITCH).all() and np.count_nonzero(~band.usable) <= 2 * hot.sum()
    assert band.beam.fwhm == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize("fwhm", [1.2, 2.0, 3.0, 7.0])
@pytest.mark.parametrize("scale", [0, 1, 300])
def test_a_clean_sky_loses_no_pixel(fwhm, scale):
    blend = star(24, 10.5, 400 * scale, fwhm) + star(24 + 0.85 * fwhm, 10.5, 400 * scale, fwhm)
    assert bands_of(stars(scale=scale, major=fwhm) + blend, fwhm=f"{fwhm} pix")[0].usable.all()


@pytest.mark.parametrize("spread", [0, 0.004])
def test_a_clipped_core(spread):
    rng = np.random.default_rng(1)
    sky = stars() + star(24.3, 10.6, 4000) + rng.standard_normal(SHAPE)
    image = np.minimum(sky, 800 * (1 + spread * rng.standard_normal(SHAPE)))
    problem = build_problem(settings_of(0, image=image, rest={"sources": {"margin": "0 pix"}})).problem
    np.testing.assert_array_equal(problem.bands[0].flaws == Flaw.CLIPPED, image < sky)
    assert problem.domain.mask.all()


def test_a_negative_source_is_left_out_and_named():
    prepared = build_problem(settings_of(stars() + star(24, 10, -50)))
    (band,) = prepared.problem.bands
    np.testing.assert_allclose(places_of(band, Flaw.NEGATIVE), [[24, 10]], atol=0.6)
    assert np.nanmin(band.image) > -5 and np.count_nonzero(~band.usable) < 90
    assert any("negative sources: 1, at (24, 10)" in note for note in prepared.notes)


def test_a_negative_source_is_found_in_a_crowd_of_brighter_ones():
    rng = np.random.default_rng(2)
    places = rng.uniform(0, 47, (400, 2))
    crowd = sum(star(x, y, flux) for (x, y), flux in zip(places, rng.pareto(1.2, 400) + 1, strict=True))
    assert bands_of(stars(scale=3) + crowd)[0].usable.all()
    (band,) = bands_of(stars(scale=3) + crowd + star(24, 10, -50))
    np.testing.assert_allclose(places_of(band, Flaw.NEGATIVE), [[24, 10]], atol=1)


def test_a_small_glitch_on_a_bright_star():
    sky = stars() + star(24.3, 10.6, 1000)
    sky[11, 25] += 40
    assert np.argwhere(~bands_of(sky)[0].usable).tolist() == [[11, 25]]


def test_a_wide_dip_and_a_templates_own_stay():
    assert bands_of(stars() + star(24, 10, -50, 9))[0].usable.all()
    template = {"name": "sz", "profile": "gaussian", "center": "24 10 pix", "size": "1 pix"}
    assert bands_of(star(24, 10, -50), rest={"templates": [template]})[0].usable.all()


def test_the_search_can_be_turned_off():
    sky = stars() + star(24, 10, -50)
    sky[3, 3] = 100
    assert bands_of(sky, find_bad_pixels=False)[0].usable.all()
    assert bands_of(sky, rest={"model": {"ideal": True}})[0].usable.all()
