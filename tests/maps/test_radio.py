"""Restoring beams and temperatures."""

import numpy as np
import pytest
from astropy.io import fits

from pcatde_dist.errors import InputError
from tests.maps.skies import SOLID_ANGLE, make_wcs, plane, prepare, read_band, sky, write

IMAGE, ERROR = sky()
CARDS = {"BMAJ": 30 / 3600, "BMIN": 15 / 3600, "BPA": -25.0}
MAJOR, MINOR = np.array([[np.sin(a), np.cos(a)] for a in np.radians([25, 115])]) * [[2.5], [1.25]]


def assert_is_the_beam(image, **sections):
    beam = prepare({"image": image}, **sections).problem.bands[0].beam
    np.testing.assert_allclose(beam(*np.transpose([MAJOR, MINOR])), 0.5, rtol=2e-4)


def beams(*rows):
    names = (("BMAJ", "arcsec"), ("BMIN", "arcsec"), ("BPA", "deg"))
    columns = [
        fits.Column(name, "E", unit, array=v)
        for (name, unit), v in zip(names, np.transpose(rows), strict=True)
    ]
    return fits.BinTableHDU.from_columns(columns, name="BEAMS")


def test_casas_table_and_the_last_line_of_aips_history_give_the_beam(tmp_path):
    assert_is_the_beam(write(tmp_path / "PSW.fits", plane(IMAGE), beams((30, 15, -25))))
    with pytest.raises(InputError, match="2 beams for one plane"):
        assert_is_the_beam(write(tmp_path / "map.fits", plane(IMAGE), beams((30, 15, -25), (31, 15, 0))))
    image = plane(IMAGE)
    image.header.add_history("AIPS   CLEAN BMAJ=  1.0000E-02 BMIN=  1.0000E-02 BPA=   0.00")
    image.header.add_history("AIPS   CLEAN BMAJ=  8.3333E-03 BMIN=  4.1667E-03 BPA= -25.00")
    image.header.add_history("CONVL BMAJ= 30.0000 BMIN= 15.0000 BPA= -25.0/Output beam")
    assert_is_the_beam(image)


@pytest.mark.parametrize("dec", [0, 65, 89.5, 90, -90])
@pytest.mark.parametrize("projection", ["SIN", "TAN"])
def test_the_beam_keeps_its_pixels_far_from_the_phase_centre(dec, projection):
    wcs = make_wcs(center=(150, dec), axes=(f"RA---{projection}", f"DEC--{projection}"))
    wcs.wcs.crpix += (900, 300)
    assert_is_the_beam(plane(IMAGE, wcs=wcs, **CARDS), region={"center": "9 9 pix", "size": "12 pix"})


SPECTRAL = {"WCSAXES": 3, "CRPIX3": 1, "CDELT3": 1.0}
# At 230 GHz, 2 k nu^2 / c^2 is 1625.3 MJy/sr for each K, and the CMB's dB/dT is 0.29599 of that.
PER_KELVIN = 1625.3e9 * SOLID_ANGLE / 206264.8**2


@pytest.mark.parametrize(
    ("unit", "cards", "keys", "factor"),
    [
        ("K", {"RESTFRQ": 230e9}, {}, 1),
        ("K (Tmb)", {"RESTFRQ": 1e9, "CTYPE3": "FREQ", "CRVAL3": 230e9, **SPECTRAL}, {}, 1),
        ("mK", {"RESTFREQ": 230e9 / 0.99, "CTYPE3": "VRAD", "CRVAL3": 2997924.58, **SPECTRAL}, {}, 1e-3),
        ("K_CMB", {"RESTFRQ": 1e9}, {"frequency": "230 GHz"}, 0.29599),
        ("uK", {}, {"frequency": "230 GHz", "unit": "muK_CMB"}, 0.29599e-6),
    ],
)
def test_temperatures_convert_at_their_frequency(unit, cards, keys, factor):
    band = read_band(plane(IMAGE, unit=unit, **cards), variance=ERROR**2, **keys)
    np.testing.assert_allclose(
        [band.image, band.error], np.multiply([IMAGE, ERROR], factor * PER_KELVIN), 2e-4
    )
    assert band.flux_unit == "mJy"
