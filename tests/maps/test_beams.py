import numpy as np
import pytest
from astropy import units as u

from pcatde_dist.errors import InputError
from pcatde_dist.maps.psf import trim_wings
from pcatde_dist.model.beam import ImageBeam
from tests.maps.skies import PIXEL, fitted_flux, make_wcs, plane, prepare, read_band, sky

SHAPE = (61, 75)
X, Y = 36.3, 28.8


def lopsided(east, north, fwhm):
    """On the sky, in arcsec: an ellipse with one side lobe."""
    core = np.exp2(-4 * ((east / fwhm) ** 2 + (north / (1.2 * fwhm)) ** 2))
    return core + 0.1 * np.exp2(-4 * ((east - 1.5 * fwhm) ** 2 + (north - 0.7 * fwhm) ** 2) / fwhm**2)


def on_sky(wcs, shape, x, y):
    """Each pixel's offsets east and north of (x, y), in arcsec."""
    places = wcs.pixel_to_world(*np.indices(shape)[::-1])
    return (offset.arcsec for offset in wcs.pixel_to_world(x, y).spherical_offsets_to(places))


def beam_image(fwhm, step, side):
    offsets = (np.arange(side) - (side - 1) / 2) * step
    return lopsided(-offsets, offsets[:, None], fwhm)


@pytest.mark.parametrize("pixels", [1.5, 3, 10])
@pytest.mark.parametrize("rotation", [0, 35])
def test_a_lopsided_beam_turns_with_the_map(pixels, rotation):
    fwhm, wcs = pixels * PIXEL, make_wcs(SHAPE, rotation=rotation)
    image = 80 * lopsided(*on_sky(wcs, SHAPE, X, Y), fwhm)
    psf = plane(beam_image(fwhm, fwhm / 7, 49), unit=None, wcs=make_wcs((49, 49), fwhm / 7))
    band = read_band(plane(image, wcs=wcs), psf=psf, error="0.01 mJy/beam", blank_zeros=False)
    rows, columns = np.indices(SHAPE, float)
    np.testing.assert_allclose(80 * band.beam(columns - X, rows - Y), image, atol=0.1)
    assert band.solid_angle == pytest.approx(1.3 * np.pi * fwhm**2 / (4 * np.log(2)), rel=2e-3)


@pytest.mark.parametrize("unit", ["mJy/beam", "adu"])
@pytest.mark.parametrize(
    ("step", "side", "cards", "keys"),
    [
        (6, 21, {}, {"psf_pixel_size": "1 pix"}),
        (1.2, 100, {"OVERSAMP": 5}, {}),
        (1.2, 100, {"OVERSAMP": 5, "PIXSCALE": 6}, {}),
        (2.5, 50, {"OVERSAMP": 4, "PIXELSCL": 2.5}, {}),
        (3.6, 35, {"PIXSCALE": 0.001}, {}),
        (2.5, 50, {"PIXSCALE": 2.5}, {}),
        (0.5, 241, {}, {"psf_pixel_size": "0.5 arcsec"}),
    ],
)
def test_fluxes_depend_on_neither_sampling_nor_normalisation(step, side, cards, keys, unit):
    image = 80 * lopsided(*on_sky(make_wcs(SHAPE), SHAPE, X, Y), 18)
    psf = beam_image(18, step, side)
    fluxes = []
    for scale in (1, 1 / psf.sum(), 25 / psf.sum()):
        given = plane(psf * scale, unit=None, wcs=False, **cards)
        band = read_band(plane(image, unit=unit), psf=given, error=f"0.1 {unit}", blank_zeros=False, **keys)
        fluxes.append(fitted_flux(band, X, Y))
    np.testing.assert_allclose(fluxes, fluxes[0], rtol=1e-9)
    assert fluxes[0] == pytest.approx(image.sum() if unit == "adu" else 80, rel=5e-3)


def test_a_beam_measured_on_the_sky_is_averaged_over_the_pixel():
    fine = (61 * 7, 75 * 7)
    sky_image = 80 * lopsided(*on_sky(make_wcs(fine, PIXEL / 7), fine, 7 * X + 3, 7 * Y + 3), 18)
    image = sky_image.reshape(61, 7, 75, 7).mean(axis=(1, 3))
    keys = {
        "psf": beam_image(18, 1, 121),
        "psf_pixel_size": "1 arcsec",
        "error": "1 mJy/beam",
        "blank_zeros": False,
    }
    spire = read_band(plane(image, INSTRUME="SPIRE", DETECTOR="PSW"), **keys)
    assert fitted_flux(spire, X, Y) == pytest.approx(80, rel=3e-3)
    assert fitted_flux(read_band(plane(image), psf_integrate=True, **keys), X, Y) == pytest.approx(
        80, rel=3e-3
    )
    assert fitted_flux(read_band(plane(image), **keys), X, Y) < 79


def test_a_beam_far_off_its_middle_is_centred_on_its_peak():
    psf = np.roll(beam_image(18, 1, 121), (7, -5), (0, 1))
    beam = read_band(plane(sky()[0]), psf=psf, psf_pixel_size="1 arcsec").beam
    assert beam(np.zeros(1), np.zeros(1)) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("center", [(8, 8), (7, 7), (7.5, 7.5)])
def test_an_even_beam_image_may_have_its_source_on_a_sample(center):
    psf = np.exp2(-4 * ((np.indices((16, 16)).T - center) ** 2).sum(-1) / 9)
    beam = read_band(plane(sky()[0]), psf=psf, psf_pixel_size="1 pix").beam
    np.testing.assert_allclose(beam(np.array([1.5, -1.5, 0, 0]), np.array([0, 0, 1.5, -1.5])), 0.5, atol=5e-3)


def test_in_the_ideal_model_a_noisy_beam_widens_the_errors_near_bright_sources_only():
    rng = np.random.default_rng(1)
    image = 3000 * lopsided(*on_sky(make_wcs(SHAPE), SHAPE, X, Y), 18) + rng.normal(size=SHAPE)
    clean = beam_image(18, 3, 101)
    radius = np.hypot(*(np.indices(clean.shape) - 50)) / 6.6
    noisy = clean + rng.normal(size=clean.shape) * 0.004 / np.hypot(1, radius)

    def read(psf, **keys):
        band = {"image": plane(image), "psf": psf, "psf_pixel_size": "3 arcsec", "error": "1 mJy/beam"}
        return prepare(band | keys, model={"ideal": True}).problem.bands[0]

    bowl = 0.01 * np.exp(-(radius**2) / 18)
    assert (read(clean).error == 1).all() and (read(noisy, beam_error=0).error == 1).all()
    assert read(clean - bowl).error.max() < 1.5
    band = read(noisy)
    assert band.error[29, 36] == pytest.approx(3000 * 0.004, rel=0.3)
    assert band.error[0, 0] == pytest.approx(1, abs=1e-3)


def test_noise_in_the_wings_does_not_set_the_reach():
    clean = beam_image(18, 2, 201)
    noisy = clean + np.random.default_rng(0).normal(0, 1e-3, clean.shape)
    bright = np.array([0, 0, 5000.0]), np.ones(3)  # a map and its errors
    trimmed = trim_wings(ImageBeam(noisy, 1 / 3), *bright)
    assert ImageBeam(clean, 1 / 3).reach(1e-2) <= trimmed.reach(1e-5) < 12
    assert trim_wings(ImageBeam(clean, 1 / 3), *bright).integral == pytest.approx(clean.sum() / 9, rel=1e-5)


@pytest.mark.parametrize("rotation", [0, 50])
def test_an_elliptical_gaussian_lies_at_its_angle_east_of_north(rotation):
    wcs = make_wcs(rotation=rotation)
    image = plane(sky()[0], wcs=wcs, BMAJ=30 / 3600, BMIN=15 / 3600, BPA=25.0)
    from_header = prepare({"image": image}).problem.bands[0].beam
    given = read_band(plane(sky()[0], wcs=wcs), fwhm=["30 arcsec", "15 arcsec"], angle="25 deg").beam
    middle = wcs.pixel_to_world(14.5, 11.5)
    x, y = wcs.world_to_pixel(middle.directional_offset_by([25, 115] * u.deg, [15, 7.5] * u.arcsec))
    for beam in (from_header, given):
        np.testing.assert_allclose(beam(x - 14.5, y - 11.5), 0.5, rtol=1e-4)


def test_a_round_beam_stays_round_on_the_sky_over_oblong_pixels():
    wcs = make_wcs()
    wcs.wcs.cdelt = -3 / 3600, 6 / 3600
    beam = read_band(plane(sky()[0], wcs=wcs)).beam
    np.testing.assert_allclose(beam(np.array([3, 0]), np.array([0, 1.5])), 0.5, rtol=1e-5)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, r"beam is unknown; set bands\.0\.fwhm"),
        ({"psf": beam_image(18, 2, 41)}, "psf_pixel_size"),
        ({"psf": beam_image(18, 2, 41), "psf_pixel_size": "2 arcmin"}, "pixels wide"),
        ({"psf": -beam_image(18, 2, 41), "psf_pixel_size": "2 arcsec"}, "not a beam"),
        ({"psf": np.zeros((9, 9)), "psf_pixel_size": "2 arcsec"}, "not a beam"),
    ],
)
def test_bad_beams_name_their_cause(keys, cause):
    with pytest.raises(InputError, match=cause):
        prepare({"image": plane(sky()[0]), **keys})
