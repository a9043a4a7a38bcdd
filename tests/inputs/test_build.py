import json
from pathlib import Path

import numpy as np
import pytest

from pcatde_dist.config.load import load_settings
from pcatde_dist.config.settings import Settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.store.observed import differences
from tests.maps.skies import SHAPE, array_band, make_wcs, plane, prepare, sky, write

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the reference maps")


def test_priors_follow_their_definitions():
    sources = {
        "min_flux": "0.004 Jy",
        "slope": 2.2,
        "parsimony": 1.5,
        "colors": {"B": {"ratio": 0.5, "dex": 0.1}, "C": {"ratio": 2, "dex": 0.3}},
        "color_correlation": 0.5,
    }
    fourier = {"order": 3, "rms": "0.002 Jy/beam", "index": -3, "colors": {"C": 3, "B": 2}}
    problem = prepare(*map(array_band, "ABC"), sources=sources, fourier=fourier).problem
    assert (problem.sources.min_flux, problem.sources.slope, problem.sources.penalty) == (4, 2.2, 3.75)
    np.testing.assert_allclose(np.exp(problem.sources.color_mean), [0.5, 2])
    np.testing.assert_allclose(
        problem.sources.color_covariance / np.log(10) ** 2, [[0.01, 0.015], [0.015, 0.09]]
    )
    assert (problem.fourier.order, problem.fourier.rms, problem.fourier.index) == (3, 2, -3)
    np.testing.assert_array_equal(problem.fourier.colors, [1, 2, 3])


def test_the_default_order_keeps_its_resolution_on_wider_maps():
    def order(side):
        band = array_band(shape=(side, side))
        cirrus = band["image"] + np.linspace(0, 1e4, side)
        return prepare(band | {"image": cirrus}, model={"ideal": True}).problem.fourier.order

    assert [order(side) for side in (60, 100, 200, 600)] == [10, 15, 30, 90]


def test_an_order_finer_than_the_pixels_is_refused():
    band = array_band(shape=(40, 50))
    assert prepare(band, fourier={"order": 50}).problem.fourier.order == 50
    with pytest.raises(InputError, match="its limit is 50"):
        prepare(band, fourier={"order": 51})


def test_the_margin_defaults_to_the_widest_beam_and_is_inclusive():
    wide = array_band("B", (12, 15), make_wcs((12, 15), 12), fwhm="36 arcsec")
    domain = prepare(array_band(), wide).problem.domain
    assert domain.contains(np.array([-6, -7, -4, -5]), np.array([0, 0, -4, -4])).tolist() == [True, False] * 2
    assert prepare(array_band(), wide, sources={"margin": "0 arcsec"}).problem.domain.area == np.prod(SHAPE)


def test_other_bands_are_masked_a_fwhm_outside_the_domain():
    large = array_band("B", (60, 60), make_wcs((60, 60), 6, rotation=30), fwhm="24 arcsec")
    band = prepare(array_band(), large, sources={"margin": "0 pix"}).problem.bands[1]
    x, y = band.to_reference(*np.indices(band.image.shape, float)[::-1])
    outside = np.hypot(np.maximum(abs(x - 14.5) - 15, 0), np.maximum(abs(y - 11.5) - 12, 0))
    np.testing.assert_array_equal(band.usable, outside <= 4)
    assert band.usable.sum() == pytest.approx(30 * 24 + 8 * 54 + 16 * np.pi, rel=0.01)


def test_defaults_are_printed_and_stored_and_rebuild_the_same_problem(tmp_path):
    paths = [
        write(tmp_path / f"{name}.fits", plane(sky(seed=i)[0], unit="MJy/sr"))
        for i, name in enumerate(["PSW", "PMW", "PLW"])
    ]
    first = build_problem(load_settings(paths))
    assert first.problem.sources.penalty == 0
    assert 1 < first.problem.sources.min_flux / first.problem.bands[0].flux_noise < 4
    np.testing.assert_allclose(np.exp(first.problem.sources.color_mean), [0.76, 0.40])
    np.testing.assert_allclose(first.problem.fields.cloud_colors, [1, 0.94, 1.03])
    assert any(f"min_flux = {first.problem.sources.min_flux:g} mJy" in note for note in first.notes)

    second = build_problem(Settings.model_validate(json.loads(first.settings.model_dump_json())))
    assert second.settings == first.settings and not any(note.startswith("defaults") for note in second.notes)
    assert second.problem.inferred == first.problem.inferred
    assert not differences(first.problem, second.problem)
    np.testing.assert_array_equal(second.problem.domain.mask, first.problem.domain.mask)
    for before, after in zip(first.problem.bands, second.problem.bands, strict=True):
        np.testing.assert_array_equal(before.image, after.image)


@pytest.mark.parametrize("ideal", [True, False])
def test_defaults_scale_with_the_map(ideal):
    image, error = sky()
    faint, bright = (
        prepare(array_band(image=image * f, error=error * f), model={"ideal": ideal}).problem
        for f in (1, 1000)
    )
    assert bright.sources.min_flux == pytest.approx(1000 * faint.sources.min_flux)
    assert bright.flux_noise == pytest.approx(1000 * faint.flux_noise)
    if ideal:
        assert bright.fourier.rms == pytest.approx(1000 * faint.fourier.rms)


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"sources": {"colors": {"b": {"ratio": 1}}}}, r"sources\.colors.*did you mean 'B'"),
        ({"sources": {"colors": {"A": {"ratio": 1}}}}, "relative to this band"),
        ({"fourier": {"colors": {"A": 2}}}, "relative to this band"),
        ({"sources": {"min_flux": "3 adu"}}, "are in mJy"),
        ({"sources": {"min_flux": "3 MJy"}}, "absurd"),
        ({"sources": {"min_flux": "1e-5 mJy", "slope": 4}}, r"sources, and the limit"),
        ({"sources": {"margin": "36 deg"}}, r"sources\.margin.*limit"),
        ({"sources": {"color_correlation": -0.6}}, "above -0.5"),
        ({"fourier": {"rms": "1e300 Jy/beam"}}, r"fourier\.rms"),
    ],
)
def test_priors_that_cannot_hold_are_refused(sections, cause):
    with pytest.raises(InputError, match=cause):
        prepare(*map(array_band, "ABCD"), **sections)


def test_bands_need_their_own_names():
    with pytest.raises(InputError, match="two bands are called"):
        prepare(array_band(), array_band())


@needs_shared
@pytest.mark.parametrize("name", ["exact/blend", "exact/edge", "exact/twoband", "fields/cluster"])
def test_pinned_configs_reach_the_problem_untouched(name):
    from astropy.io import fits

    prepared = build_problem(load_settings(SHARED / name / "config.toml"))
    assert not any(note.startswith("defaults") for note in prepared.notes)
    for band in prepared.problem.bands:
        image, error = (
            fits.getdata(SHARED / name / f"{band.name}.fits", plane) for plane in ("SIGNAL", "ERROR")
        )
        np.testing.assert_allclose(band.image, 1000 * image.astype(float))
        np.testing.assert_allclose(band.error[band.usable], 1000 * error[band.usable].astype(float))


@needs_shared
@pytest.mark.parametrize(
    ("path", "overrides", "name", "error"),
    [
        ("betaAnd/betaAnd-1342212366-350.fits.gz", [], "PMW", 6),
        ("maps/m74.fits", [], "PLW", 8),
        ("maps/NGC5584_SPIRE_250.fits.gz", [], "PSW", 10),
        ("maps/smap_test_PSW.fits", ["bands.0.unit=Jy/beam"], "PSW", 0.8),
        ("maps/gc_bolocam_gps.fits", [], "gc_bolocam_gps", 40),
    ],
)
def test_real_maps_are_understood(path, overrides, name, error):
    band = build_problem(load_settings(SHARED / "data" / path, overrides)).problem.bands[0]
    assert band.name == name
    assert np.nanmedian(band.error) == pytest.approx(error, rel=0.2)
