"""One sky, saved in many ways, is one band."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, VarianceUncertainty

from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.sampler.registry import variables
from tests.maps.skies import PIXEL, SHAPE, SOLID_ANGLE, make_wcs, plane, prepare, read_band, sky, write

IMAGE, ERROR = sky()
HOLE = np.zeros(SHAPE, bool)
HOLE[3:6, 20:24] = True
WITH_HOLE = np.where(HOLE, np.nan, IMAGE)
ONES = np.ones(SHAPE)


def packed(path):
    with Path(path).open("rb") as plain, gzip.open(f"{path}.gz", "wb") as stream:
        shutil.copyfileobj(plain, stream)
    return f"{path}.gz"


def scaled_integers(data, name):
    hdu = plane(np.nan_to_num(data, nan=-(2.0**31) * 1e-6 + 5), name)
    hdu.scale("int32", bscale=1e-6, bzero=5)
    hdu.header["BLANK"] = -(2**31)
    return hdu


def four_axes(data, name):
    cards = {"CTYPE3": "FREQ", "CRVAL3": 1e11, "CDELT3": 1e6, "CTYPE4": "STOKES", "CRVAL4": 1, "WCSAXES": 4}
    return plane(data[None, None], name, **cards)


def tiled(data, name):
    header = plane(data).header
    return fits.CompImageHDU(data, header, name=name, compression_type="GZIP_2", quantize_level=0)


def pair(path, make=plane):
    return write(path, make(WITH_HOLE, "image"), make(ERROR, "error"))


def beside(path, data, unit="mJy/beam"):
    return write(path.with_name("other.fits"), plane(data, unit=unit))


def ccd(path):
    uncertainty = VarianceUncertainty(ERROR**2)
    CCDData(IMAGE, unit="mJy/beam", wcs=make_wcs(), mask=HOLE, uncertainty=uncertainty).write(path)
    return {"image": path}


LAYOUTS = {
    "archive": lambda p: {"image": pair(p)},
    "hermes": lambda p: {
        "image": write(
            p,
            plane(IMAGE, "image"),
            plane(ERROR, "error"),
            plane(ONES, "exposure", "s"),
            plane(HOLE.astype("uint32") * 4, "mask", None),
        )
    },
    "help": lambda p: {
        "image": write(
            p,
            plane(IMAGE, "IMAGE"),
            plane(IMAGE - 1, "NEBFILT"),
            plane(ERROR, "ERROR"),
            plane(ONES, "EXPOSURE", "s"),
            plane(HOLE.astype("int16"), "MASK", None),
        )
    },
    "ones are good": lambda p: {
        "image": write(p, plane(IMAGE, "SIGNAL"), plane(ERROR, "ERROR"), plane(1.0 - HOLE, "MASK", None))
    },
    "error file": lambda p: {"image": write(p, plane(WITH_HOLE)), "error": beside(p, ERROR / 1e3, "Jy/beam")},
    "error file with no unit": lambda p: {
        "image": write(p, plane(WITH_HOLE)),
        "error": beside(p, ERROR, None),
    },
    "variance": lambda p: {
        "image": write(p, plane(WITH_HOLE)),
        "variance": beside(p, ERROR**2 / 1e6, "Jy2/beam2"),
    },
    "variance as Starlink writes it": lambda p: {
        "image": write(p, plane(WITH_HOLE), plane(ERROR**2 / 1e6, "VARIANCE", "(Jy/beam)**2"))
    },
    "weight as a power": lambda p: {
        "image": write(p, plane(WITH_HOLE), plane(1e6 / ERROR**2, "WHT", "1/(Jy/beam)^2"))
    },
    "variance under a copied header": lambda p: {
        "image": write(p, plane(WITH_HOLE)),
        "variance": beside(p, ERROR**2),
    },
    "weight": lambda p: {"image": write(p, plane(IMAGE)), "weight": beside(p, ~HOLE / ERROR**2, None)},
    "mask file": lambda p: {
        "image": write(p, plane(IMAGE, "SCI"), plane(ERROR, "ERR")),
        "mask": beside(p, HOLE.astype("uint8"), None),
    },
    "inverted mask file": lambda p: {
        "image": write(p, plane(IMAGE, "SCI"), plane(ERROR, "ERR")),
        "mask": beside(p, (~HOLE).astype("uint8"), None),
        "mask_keeps": "nonzero",
    },
    "sum of planes": lambda p: {
        "image": [
            write(p, plane(WITH_HOLE - ONES, "A"), plane(ONES / 1e3, "B", "Jy/beam"), plane(ERROR, "ERROR"))
            + "[a]",
            f"{p}[2]",
        ]
    },
    "gzip": lambda p: {"image": packed(pair(p))},
    "tiles": lambda p: {"image": pair(p, tiled)},
    "integers": lambda p: {"image": pair(p, scaled_integers)},
    "four axes": lambda p: {"image": pair(p, four_axes)},
    "blank zeros": lambda p: {"image": write(p, plane(IMAGE * ~HOLE, "image"), plane(ERROR, "error"))},
    "CCDData file": ccd,
    "arrays": lambda p: {"image": IMAGE, "error": ERROR, "mask": HOLE, "unit": "mJy/beam", "wcs": make_wcs()},
    "quantities": lambda p: {
        "image": WITH_HOLE / 1e3 * u.Jy / u.beam,
        "error": ERROR * u.mJy / u.beam,
        "wcs": make_wcs().to_header(),
    },
    "masked array": lambda p: {"image": plane(IMAGE), "error": np.ma.array(ERROR, mask=HOLE)},
    "CCDData": lambda p: {
        "image": CCDData(IMAGE, InverseVariance(ERROR**-2), mask=HOLE, wcs=make_wcs(), unit="mJy/beam")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_band_whole_and_cut_out(layout, tmp_path):
    keys = LAYOUTS[layout](tmp_path / "map.fits")
    band = read_band(**keys)
    np.testing.assert_allclose(band.image, WITH_HOLE, atol=2e-6)
    np.testing.assert_allclose(band.error, np.where(HOLE, np.nan, ERROR), atol=2e-6)
    assert band.pixel_size == pytest.approx(PIXEL)

    region = {"center": "19.5 7.5 pix", "size": ["1 arcmin", "12 pix"]}
    cut = prepare({"fwhm": "18 arcsec", **keys}, region=region).problem.bands[0]
    np.testing.assert_allclose(cut.image, WITH_HOLE[2:14, 15:25], atol=2e-6)


@pytest.mark.parametrize(
    ("unit", "per_mjy_beam"),
    [
        *((unit, 1e-3) for unit in ("Jy/beam", "JY/BEAM", "Jy/Beam", "beam-1 Jy", "Jy beam-1", "Jy / beam")),
        *((unit, 1.0) for unit in ("mJy/beam", "mJy beam^-1", "mJy/BEAM")),
        ("uJy/beam", 1e3),
        *(
            (unit, 1e-3 * PIXEL**2 / SOLID_ANGLE)
            for unit in ("Jy/pixel", "JY/PIX", "Jy/pix   / Unit of the map")
        ),
        *((unit, 1e-9 * 206264.806**2 / SOLID_ANGLE) for unit in ("MJy/sr", "MJY/SR", "MJy sr-1")),
        ("mJy/arcsec2", 1 / SOLID_ANGLE),
    ],
)
def test_unit_spellings_agree(unit, per_mjy_beam):
    band = read_band(plane(IMAGE * per_mjy_beam, unit=unit), error=ERROR * per_mjy_beam)
    np.testing.assert_allclose([band.image, band.error], [IMAGE, ERROR], rtol=1e-6)


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({}, "no unit"),
        ({"BUNIT": "K"}, "K needs a frequency"),
        ({"BUNIT": "K km/s"}, "unclear"),
        ({"BUNIT": "K (Ta*)"}, "unclear"),
        ({"BUNIT": "Jy"}, "'Jy' is unclear"),
        ({"BUNIT": "MJY/BEAM"}, "unclear"),
        ({"BUNIT": "MJy/beam"}, "unclear"),
        ({"BUNIT": "Jy/beam", "SIGUNIT": "MJy/sr"}, "conflict"),
    ],
)
def test_a_doubtful_unit_is_never_guessed(cards, cause, tmp_path):
    path = write(
        tmp_path / "map.fits", *(plane(d, n, None, **cards) for d, n in ((IMAGE, "image"), (ERROR, "error")))
    )
    with pytest.raises(InputError, match=rf"map.fits.*{cause}.*bands\.0\.unit"):
        read_band(path)
    band = read_band(path, unit="mJy/beam")
    np.testing.assert_allclose([band.image, band.error], [IMAGE, ERROR])


@pytest.mark.parametrize(
    "cards",
    [
        {"INSTRUME": "SPIRE", "DETECTOR": "PMW"},
        {"INSTRMNT": "SPIRE", "WAVELN": 350.0},
        {"INSTRUME": "SPIRE", "DESC": "350 microns"},
    ],
)
def test_spire_is_recognised_and_converts_through_its_measured_solid_angle(cards, tmp_path):
    path = write(tmp_path / "map.fits", plane(IMAGE, "image", "MJy/sr"), **cards)
    band = build_problem(load_settings(path)).problem.bands[0]
    assert (band.name, band.solid_angle) == ("PMW", 831.27)
    ideal = build_problem(load_settings(path, ["model.ideal=true"])).problem.bands[0]
    assert ideal.beam.fwhm == pytest.approx(25.15 / PIXEL) == pytest.approx(band.beam.fwhm, rel=0.03)
    np.testing.assert_allclose(band.image, IMAGE * 1000 / 51.18, rtol=1e-3)


def test_a_name_means_spire_only_where_nothing_else_gives_the_beam(tmp_path):
    path = write(tmp_path / "a370_PLW.fits", plane(IMAGE))
    assert build_problem(load_settings(path)).problem.bands[0].solid_angle == 1804.31
    assert read_band(path).solid_angle == pytest.approx(SOLID_ANGLE)
    assert read_band(path, solid_angle="400 arcsec2").solid_angle == 400


def test_counts_keep_their_unit_under_a_beam_that_sums_to_one():
    band = read_band(plane(IMAGE, unit="ADU", wcs=False), fwhm="3 pix")
    assert (band.flux_unit, band.wcs) == ("adu", None)
    assert band.beam.integral == pytest.approx(1)
    np.testing.assert_array_equal(band.image, IMAGE)


@pytest.mark.parametrize("unit", ["ELECTRONS/S", "DN/s", "e-/s", "counts/sec/pixel", "count s-1"])
def test_count_rates_stay_rates(unit):
    image = plane(IMAGE, unit=unit)
    band = {"image": image, "variance": plane(ERROR**2, unit=f"({unit})**2"), "fwhm": "3 pix"}
    problem = prepare(band, sources={"min_flux": "9 electrons/s"}).problem
    np.testing.assert_allclose([problem.bands[0].image, problem.bands[0].error], [IMAGE, ERROR])
    assert (problem.bands[0].beam.integral, problem.sources.min_flux) == (pytest.approx(1), 9)
    assert u.Unit(variables(problem)["counts"].units) == 1 / (u.ct / u.s) / u.deg**2
    with pytest.raises(InputError, match="cannot be fitted together"):
        prepare(band, band | {"unit": "adu"})


def test_a_minority_of_ones_beside_signal_is_ambiguous(tmp_path):
    path = write(tmp_path / "map.fits", plane(IMAGE, "SIGNAL"), plane(1.0 * HOLE, "MASK", None))
    with pytest.raises(InputError, match="mask_keeps"):
        read_band(path)
    np.testing.assert_array_equal(read_band(path, mask_keeps="zero").usable, ~HOLE)
    assert read_band(path, mask=[]).usable.all()


def test_zero_borders_are_blank_but_chance_zeros_are_data():
    counts = np.rint(IMAGE * 3)
    assert (counts[2:, 3:] == 0).sum() > 20
    counts[:2], counts[:, :3] = 0, 0
    usable = read_band(plane(counts, unit="adu")).usable
    assert not usable[:2].any() and not usable[:, :3].any() and usable[4:, 5:].all()
    assert read_band(plane(counts, unit="adu"), blank_zeros=False).usable.all()


@pytest.mark.parametrize("packing", [str, packed])
@pytest.mark.parametrize("share", [0.05, 0.2, 0.4, 0.6, 0.8])
def test_a_truncated_file_is_refused_wherever_it_ends(packing, share, tmp_path):
    path = Path(packing(pair(tmp_path / "map.fits")))
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(InputError, match=r"map\.fits.*truncated"):
        read_band(path)


@pytest.mark.parametrize(
    ("image", "keys", "cause"),
    [
        (IMAGE * np.nan, {}, "no finite value"),
        (IMAGE * 0, {}, "only zeros"),
        (ONES, {}, "no noise to measure"),
        (IMAGE, {"error": -ERROR}, "positive error"),
        (IMAGE, {"error": ERROR[1:]}, "shape"),
        (IMAGE, {"mask": ONES}, "wholly masked"),
        (np.where(HOLE, -1e30, IMAGE), {}, "times its error"),
        (IMAGE * 1e200, {}, "absurd"),
        (np.stack([IMAGE, IMAGE]), {}, "cube"),
        (IMAGE, {"error": "1 adu"}, "needs a unit like"),
        (IMAGE, {"fwhm": "18 deg"}, "pixels wide"),
    ],
)
def test_bad_maps_name_their_cause(image, keys, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_band(write(tmp_path / "map.fits", plane(image)), **keys)


def test_missing_files_and_planes_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.fits: No such file"):
        read_band(tmp_path / "absent.fits")
    path = write(tmp_path / "map.fits", plane(IMAGE, "A"), plane(IMAGE, "B"))
    for name in (path, f"{path}[C]"):
        with pytest.raises(InputError, match="it has 'A', 'B'"):
            read_band(name)
    shifted = write(tmp_path / "error.fits", plane(ERROR, wcs=make_wcs(center=(150.11, 2.2))))
    with pytest.raises(InputError, match=r"error\.fits: its WCS"):
        read_band(f"{path}[A]", error=shifted)


def test_a_huge_map_is_refused_unread_but_can_be_cut_out(tmp_path):
    side, path = 40_000, tmp_path / "survey.fits"
    header = fits.PrimaryHDU(np.zeros((1, 1), "uint8"), plane(IMAGE).header).header
    header.update(NAXIS1=side, NAXIS2=side)
    header.tofile(path)
    with path.open("r+b") as stream:  # sparse
        stream.truncate(stream.seek(0, 2) + side**2)
    with pytest.raises(InputError, match=r"40000 by 40000 pixels is over the limit.*\[region\]"):
        read_band(path)
    band = {"image": path, "fwhm": "3 pix", "error": "1 mJy/beam", "blank_zeros": False}
    region = {"center": "150.1 2.2", "size": "1 arcmin"}
    assert prepare(band, region=region).problem.bands[0].image.shape == (10, 10)
