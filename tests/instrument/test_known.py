"""The beams of SPIRE, PACS and SCUBA-2."""

import numpy as np
import pytest
from astropy.io import fits

from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.instruments import CHANNELS, SPIRE, SPIRE_BEAM_ANGLE
from pcatde_dist.maps.known_beams import profile_values
from pcatde_dist.maps.loading import load_bands
from pcatde_dist.model.beam import GaussianBeam

AT = np.meshgrid(np.linspace(-7, 7, 29), np.linspace(-7, 7, 29))
PSW = {"INSTRUME": "SPIRE", "DETECTOR": "PSW"}


def header(pixel, **cards):
    axes = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -pixel / 3600, "CDELT2": pixel / 3600}
    return fits.Header(axes | {"CRVAL1": 10.0, "CRVAL2": 20.0} | cards)


def band_of(tmp_path, cards, pixel=6.0, ideal=False, error="ERROR", **keys):
    image = np.random.default_rng(0).standard_normal((30, 30))
    image[15, 15] = 3000  # so that the wings are kept
    planes = [fits.ImageHDU(image, header(pixel, **{"BUNIT": "mJy/beam"} | cards), "IMAGE")]
    planes.append(fits.ImageHDU(np.full(image.shape, 1.5), name=error))
    fits.HDUList([fits.PrimaryHDU(), *planes]).writeto(path := tmp_path / "map.fits", overwrite=True)
    return (
        load_bands(load_settings({"bands": [{"image": path, **keys}], "model": {"ideal": ideal}}))
        .bands[0]
        .band
    )


@pytest.mark.parametrize("channel", CHANNELS, ids=lambda channel: channel.name)
def test_a_formula_has_about_its_channels_width_and_solid_angle(channel):
    radius, step = np.linspace(0, 8, 801, retstep=True)
    values = profile_values(channel.profile, radius, 0 * radius, None)
    fwhm = 2 * channel.core * radius[np.argmax(values < 0.5)]
    assert values[0] == 1 and fwhm == pytest.approx(channel.fwhm, rel=0.06)
    assert 0.8 < 2 * np.pi * (radius @ values) * step * channel.core**2 / channel.solid_angle < 1.06


@pytest.mark.parametrize(
    ("name", "radius", "share"), [("70", 12, 0.802), ("100", 12, 0.776), ("160", 22, 0.817)]
)
def test_pacs_has_its_published_encircled_energy(name, radius, share):
    (channel,) = (each for each in CHANNELS if each.name == f"PACS{name}")
    r = np.linspace(0, radius, 2000)
    within = np.trapezoid(2 * np.pi * r * profile_values(channel.profile, r / channel.core, 0 * r, None), r)
    assert within / channel.solid_angle == pytest.approx(share, abs=0.003)


def test_spire_has_its_side_lobes_and_a_peak_that_the_pixel_lowers(tmp_path):
    beam = band_of(tmp_path, PSW).beam
    assert beam.peak == pytest.approx(0.955, abs=0.005)
    assert beam(np.array(4.7), np.array(0.0)) == pytest.approx(0.019, abs=0.002)
    np.testing.assert_allclose(beam(*AT), beam(AT[1], -AT[0]), atol=1e-6)
    assert isinstance(band_of(tmp_path, PSW, ideal=True).beam, GaussianBeam)
    assert isinstance(band_of(tmp_path, PSW, fwhm="20 arcsec").beam, GaussianBeam)


def test_the_formula_and_a_measured_image_turn_alike_with_the_position_angle(tmp_path):
    y, x = np.mgrid[-90:91, -90:91] / SPIRE["PSW"].core
    measured = profile_values(SPIRE["PSW"].profile, -x, y, SPIRE_BEAM_ANGLE)
    fits.writeto(psf := tmp_path / "psf.fits", measured, header(1.0, CRPIX1=91, CRPIX2=91))
    north, east = (band_of(tmp_path, PSW | {"POSANGLE": angle}).beam for angle in (0.0, 90.0))
    np.testing.assert_allclose(east(-AT[1], AT[0]), north(*AT), atol=1e-4)  # east is left
    assert np.abs(east(*AT) - north(*AT)).max() > 0.03
    turned = band_of(tmp_path, PSW | {"POSANGLE": 90.0}, psf=psf, psf_center="middle").beam
    np.testing.assert_allclose(turned(*AT), east(*AT), atol=0.003)
    given = band_of(tmp_path, PSW | {"POSANGLE": 0.0}, position_angle="90 deg").beam
    np.testing.assert_array_equal(given(*AT), east(*AT))


def test_pacs_and_scuba_2_need_no_setting(tmp_path):
    pacs = band_of(
        tmp_path, {"INSTRUME": "PACS", "WAVELNTH": 160.0, "BUNIT": "mJy/pixel"}, 3.2, error="stDev"
    )
    assert pacs.name == "PACS160" and pacs.error[0, 0] == pytest.approx(1.5 * pacs.solid_angle / 3.2**2)
    scuba = band_of(tmp_path, {"INSTRUME": "SCUBA-2", "FILTER": "850", "WAVELEN": 8.5e-4}, 4.0)
    assert scuba.name == "SCUBA2_850" and 4 * scuba.beam.fwhm == pytest.approx(13.5, abs=0.3)
    assert band_of(tmp_path, {"INSTRUME": "SCUBA-2", "FILTER": "850"}, fwhm="15 arcsec").name == "map"


def test_a_position_angle_needs_an_instrument(tmp_path):
    with pytest.raises(InputError, match="position_angle"):
        band_of(tmp_path, {}, fwhm="3 pix", position_angle="10 deg")
