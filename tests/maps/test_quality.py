"""What pipelines say about pixels: mask bits, chips, saturation and checksums."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from pcatde_dist.analysis.flags import outside
from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.maps.loading import load_bands
from pcatde_dist.mocks.simulate import add_signals
from tests.maps.skies import SHAPE, plane, prepare, read_band, sky, write

IMAGE, ERROR = sky()
Y, X = np.indices(SHAPE)
RADIUS = np.hypot(X - 15, Y - 12)
RUBIN = {"MP_BAD": 0, "MP_SAT": 1, "MP_CR": 3, "HIERARCH MP_DETECTED": 5, "HIERARCH MP_INEXACT_PSF": 14}


@pytest.mark.parametrize(
    ("name", "cards", "ignored", "kept"),
    [
        ("MASK", RUBIN, [], [0, 32, 16416]),
        ("MASK", RUBIN, ["cr", 512], [0, 8, 32, 512, 16416]),
        ("DQ", {"TELESCOP": "HST"}, [], [0]),
        ("DQ", {"TELESCOP": "HST"}, 8 + 32, [0, 8, 32]),
        ("DQ", {"TELESCOP": "JWST"}, [], [0, 2, 8, 32, 16416]),
    ],
)
def test_only_the_bits_that_mean_bad_leave_a_pixel_out(tmp_path, name, cards, ignored, kept):
    mask = np.resize([0, 1, 2, 8, 32, 33, 512, 16416], SHAPE).astype("i4")
    path = write(tmp_path / "map.fits", plane(IMAGE, "SCI"), plane(ERROR, "ERR"), plane(mask, name, **cards))
    assert np.unique(mask[read_band(path, mask_ignores=ignored).usable]).tolist() == kept
    with pytest.raises(InputError, match="no bit is called 'DETECT'"):
        read_band(path, mask_ignores="DETECT")


def chips(path, names, numbered):
    values = {"SCI": lambda n: IMAGE + n, "ERR": lambda n: ERROR * n, "DQ": lambda n: 4096 * (n == X)}
    cards = [{"EXTVER": chip} if numbered else {} for chip in (1, 2)]
    return write(path, *(plane(values[name](n), name, **cards[n - 1]) for n in (1, 2) for name in names))


@pytest.mark.parametrize(
    ("numbered", "picked"), [(True, "SCI,2"), (True, "sci, 2"), (True, "4"), (False, "4")]
)
def test_a_chip_gets_its_own_errors_and_flags(tmp_path, numbered, picked):
    path = chips(tmp_path / "map.fits", ["SCI", "ERR", "DQ"], numbered)
    for keys in ({}, {"error": chips(tmp_path / "other.fits", ["ERR"], numbered), "mask": f"{path}[DQ]"}):
        band = read_band(f"{path}[{picked}]", **keys)
        np.testing.assert_allclose([band.image, band.error], np.where(X == 2, np.nan, [IMAGE + 2, ERROR * 2]))
    with pytest.raises(InputError, match=r"2 planes called SCI.*map.fits\[(SCI,2|4)\]"):
        read_band(path)


def test_sources_may_lie_in_a_saturated_core_of_any_size(tmp_path):
    image = np.float32(IMAGE + 1e6 * np.exp2(-4 * (RADIUS / 3) ** 2)).clip(max=np.float32(100.1))
    core = image > 100
    flagged = plane(2 * core.astype("i2"), "MASK", **RUBIN)
    for keys in (
        {"image": plane(image, SATURATE=100.1)},
        {"image": plane(image, SATURATE=1.0), "saturation": "0.1 Jy/beam"},
        {"image": write(tmp_path / "map.fits", plane(image, "IMAGE"), flagged)},
    ):
        settings = load_settings({"bands": [{"fwhm": "3 pix", "error": ERROR, **keys}]})
        for each in (settings, add_signals(settings, load_bands(settings).bands).settings):
            problem = build_problem(each).problem
            np.testing.assert_array_equal(problem.bands[0].usable, ~core)
            assert problem.domain.contains(X, Y).all() and not outside(problem, X, Y).any()
    with pytest.raises(InputError, match=r"most of it is over.*bands\.0\.saturation"):
        read_band(plane(IMAGE + 50, SATURATE=1.0))


def test_a_source_is_outside_in_the_margin_and_in_wide_gaps_only():
    gaps = (RADIUS < 2) | (X == 5) | ((X > 20) & (Y < 12))
    problem = prepare({"image": plane(np.where(gaps, np.nan, IMAGE)), "fwhm": "3 pix"}).problem
    places = {(15, 12): False, (5, 9): False, (0, 15): False, (-1, 15): True, (21, 4): True, (12, 25): True}
    assert outside(problem, *np.transpose(list(places))).tolist() == list(places.values())


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_wrong_datasum_is_warned_of(tmp_path, kind):
    def warnings():
        return [note for note in prepare({"image": path, "fwhm": "3 pix"}).notes if "DATASUM" in note]

    counts = (1000 + 100 * IMAGE).astype("uint16")  # which FITS stores with an offset
    options = {"compression_type": "NOCOMPRESS"} if kind is fits.CompImageHDU else {}
    hdu = kind(counts, plane(counts).header, name="SCI", **options)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(path := Path(tmp_path, "map.fits"), checksum=True)
    assert warnings() == []
    content = bytearray(path.read_bytes())
    content[-2000] ^= 1
    path.write_bytes(content)
    assert len(warnings()) == 1 and "warning: " in warnings()[0]
