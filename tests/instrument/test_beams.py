"""What the bright peaks show of the beams and the offsets, before a run."""

import numpy as np
import pytest
from astropy.io import fits

from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model import optics
from pcatde_dist.model.beam import GaussianBeam
from tests.instrument.skies import SHAPE, STARS, bands_of, settings_of, star, stars
from verification.problems import lopsided_beam

AT = np.meshgrid(np.linspace(-6, 6, 25), np.linspace(-6, 6, 25))


@pytest.mark.parametrize("beam", [GaussianBeam(np.array([[2.0, 0.4], [0.4, 1.2]])), lopsided_beam(2.6)])
def test_the_tangents_are_the_derivatives_of_the_reshaped_beam(beam):
    tangents = optics.tangents(beam, beam, *AT)
    for n, unit in enumerate(np.eye(4)):
        more, less = (optics.reshaped(beam, 0.01 * sign * unit) for sign in (1, -1))
        np.testing.assert_allclose((more(*AT) - less(*AT)) / 0.02, tangents[1 + n], atol=0.01)
        assert np.log(more.integral / less.integral) / 0.02 == pytest.approx(
            optics.growths(beam)[n], abs=0.02
        )
    np.testing.assert_allclose((beam(AT[0] - 1e-3, AT[1]) - beam(*AT)) / 1e-3, tangents[5], atol=0.01)


@pytest.mark.parametrize(
    "shape", [{"major": 3.3}, {"major": 3.9}, {"major": 2.5}, {"major": 3.6, "minor": 3.0, "degrees": 30}]
)
def test_another_beam_is_found(shape):
    (band,) = bands_of(stars(**shape))
    rows, columns = np.indices(SHAPE)
    assert np.abs(band.beam(columns - 20.2, rows - 20.4) - star(20.2, 20.4, 1, **shape)).max() < 0.01


def test_wings_are_found():
    (band,) = bands_of(stars(scale=3, moffat=3.0))
    assert band.beam(np.array(6.0), np.array(0.0)) == pytest.approx(star(0, 0, 1, moffat=3.0)[0, 6], rel=0.3)


def test_one_star_is_enough():
    assert bands_of(star(20, 21, 200, 3.3))[0].beam.fwhm == pytest.approx(3.3, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "sky",
    [
        stars(),
        stars(scale=0.015, major=3.3),
        star(20, 21, 200) + star(22, 21.7, 150),
        star(20, 21, 300, 4.5),
        star(20, 21, 300, 5, 3.4, 70),
        stars(scale=0.3) + star(24, 10, 900, 3.7),
        sum(star(x, y, 200, 3.3 + 0.5 * n) for n, (x, y, _) in enumerate(STARS)),
    ],
    ids=["as stated", "faint", "blend", "galaxy", "disc", "galaxy among stars", "galaxies"],
)
def test_the_stated_beam_is_kept(sky, seed):
    (band,) = bands_of(sky, seed=seed)
    assert band.beam.fwhm == pytest.approx(3, rel=0.01) and (band.error == 1).all()


def test_without_a_bright_point_no_part_of_the_beam_is_sampled():
    assert [bands_of(sky)[0].optics.terms for sky in (stars(scale=0.015), star(20, 21, 300, 4.5))] == [0, 0]


@pytest.mark.parametrize(("unit", "rest"), [("adu", {}), ("mJy/pixel", {"pixel_size": "2 arcsec"})])
def test_in_a_map_of_flux_a_pixel_a_source_keeps_its_sum(unit, rest):
    (band,) = bands_of(sky := star(20, 21, 300, 3.4), unit=unit, **rest)
    assert np.nanmax(band.image) / band.beam.peak == pytest.approx(sky.sum(), rel=0.02)
    assert band.optics.flux[0] == pytest.approx(sky.sum(), rel=0.02)


@pytest.mark.parametrize("shift", [(0, 0), (0.15, 0), (-1.4, 0.6), (1.5, 2.0)])
def test_an_offset_is_found(shift):
    _, band = bands_of(stars(), stars(shift, 0.5))
    np.testing.assert_allclose(band.from_reference(np.array(0.0), np.array(0.0)), shift, atol=0.04)


def test_sources_that_differ_between_the_bands_make_no_offset():
    _, band = bands_of(stars() + star(24, 10, 200), stars(scale=0.3) + star(25, 11, 900))
    assert np.abs(band.optics.found).max() < 0.05


def test_each_part_can_be_pinned():
    skies = stars(major=3.4, minor=3.2), stars((1, 0), major=3.3)
    for band in bands_of(*skies, infer_beam=False, infer_offset=False):
        assert band.optics.terms == 0 and not band.optics.found.any()
    first, _ = bands_of(*skies, infer_beam="width")
    assert first.optics.terms == 1 and first.beam.fwhm == first.beam.minor_fwhm == pytest.approx(
        3.3, rel=0.02
    )
    assert [band.optics for band in bands_of(*skies, rest={"model": {"ideal": True}})] == [None, None]


def test_a_stated_offset_is_the_centre_of_its_prior():
    settings = settings_of(stars(), stars((6.5, 0)))
    first, second = settings.bands
    given = second.model_validate(dict(second) | {"offset": ["6 pix", "0 pix"]})
    band = build_problem(settings.model_copy(update={"bands": (first, given)})).problem.bands[1]
    assert band.optics.found[4] == pytest.approx(0.5, abs=0.04)
    with pytest.raises(InputError, match="offsets are against this band"):
        build_problem(settings.model_copy(update={"bands": (given, first)}))


def ringing_psf(tmp_path):
    y, x = np.mgrid[-40:41, -40:41] / 4
    ripples = 0.006 * np.cos(np.pi * y) * 2 ** (-(x**2)) * (np.abs(y) > 4)
    fits.writeto(path := tmp_path / "psf.fits", 2 ** (-4 * (x**2 + y**2) / 9) + ripples)
    return {"fwhm": None, "psf": path, "psf_pixel_size": "0.25 pix"}


def test_ripples_that_the_stars_lack_are_taken_off_a_beam_image(tmp_path):
    keys, at = ringing_psf(tmp_path), (np.zeros(2), np.array([6.0, 7]))
    assert np.abs(bands_of(stars(scale=10), **keys)[0].beam(*at)).max() < 0.001
    assert np.abs(bands_of(stars(scale=10), infer_beam=False, **keys)[0].beam(*at)).min() > 0.005


def test_errors_rise_where_bright_stars_are_rougher_than_any_beam():
    sky = stars(scale=10) * (1 + 0.02 * np.random.default_rng(1).standard_normal(SHAPE))
    (band,) = bands_of(sky)
    assert 10 < band.error[35, 37] < 100 and band.error.min() < 1.5 and band.flaws is None
    assert (bands_of(sky, beam_error=0)[0].error == 1).all()


def test_a_mock_has_the_faults_that_its_config_does_not_state(tmp_path):
    (listed := tmp_path / "stars.csv").write_text("x,y,flux_PSW,flux_PMW\n9,10,400,300\n28,27,600,500\n")
    faults = {"beam_width": 1.15, "offsets": {"PMW": ["0.7 pix", "0 pix"]}, "glitches": 0.005}
    recipe = {
        "bands": ["PSW", "PMW"],
        "size": "4 arcmin",
        "galaxies": {"catalog": listed, "flux_unit": "mJy"},
    }
    mock = make_mock(load_settings({"mock": recipe | {"faults": faults}}))
    first, second = build_problem(mock.settings).problem.bands
    np.testing.assert_allclose(second.optics.found, [np.log(1.15), 0, 0, 0, 0.7, 0], atol=0.01)
    assert first.flaws.any()
