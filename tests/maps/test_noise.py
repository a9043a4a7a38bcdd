import numpy as np
import pytest

from tests.maps.skies import plane, prepare, read_band, write

SHAPE = (90, 110)


def test_noise_is_estimated_under_sources_and_gradients():
    rng = np.random.default_rng(1)
    y, x = np.indices(SHAPE)
    image = 2 * rng.normal(size=SHAPE) + 3 * x + 40 * np.sin(y / 9)
    for at_x, at_y in rng.uniform(0, 90, (300, 2)):
        image += rng.uniform(3, 30) * np.exp2(-4 * ((x - at_x) ** 2 + (y - at_y) ** 2) / 9)
    prepared = prepare({"image": plane(image), "fwhm": "3 pix"})
    np.testing.assert_allclose(prepared.problem.bands[0].error, 2, rtol=0.06)
    assert any("estimated" in note for note in prepared.notes)


@pytest.fixture
def archive_map(tmp_path):
    """Each error is the scatter of a pixel's few samples, as in the archive."""
    rng = np.random.default_rng(2)
    coverage = rng.choice([2, 3, 10, 40, 60], SHAPE).astype(float)
    true = 10 / np.sqrt(coverage)
    error = true * np.sqrt(rng.chisquare(coverage - 1) / (coverage - 1))
    planes = (
        plane(true * rng.normal(size=SHAPE), "image"),
        plane(error, "error"),
        plane(coverage, "coverage", "1"),
    )
    return write(tmp_path / "map.fits", *planes), true, error


def test_the_floor_mends_errors_from_few_samples(archive_map):
    path, true, error = archive_map
    raw, prepared = (
        read_band(path, floor_errors=False, find_bad_pixels=False),
        prepare({"image": path, "fwhm": "3 pix"}),
    )
    floored = prepared.problem.bands[0]
    np.testing.assert_array_equal(raw.error, error)
    assert np.mean((raw.image / raw.error) ** 2) > 10
    assert np.mean((floored.image / floored.error) ** 2) == pytest.approx(1, abs=0.2)
    assert (floored.error >= error).all() and (floored.error > 0.6 * true).all()
    assert any(f"{np.count_nonzero(floored.error > error):,} raised" in note for note in prepared.notes)


def test_errors_that_the_config_gives_are_not_floored(archive_map):
    path, _, error = archive_map
    np.testing.assert_array_equal(read_band(path, error=error, find_bad_pixels=False).error, error)
    np.testing.assert_array_equal(read_band(path, error="0.002 Jy/beam", find_bad_pixels=False).error, 2)


def test_estimated_noise_follows_the_coverage():
    coverage = np.where(np.arange(SHAPE[1]) < 50, 4.0, 36.0) * np.ones(SHAPE)
    image = np.random.default_rng(3).normal(size=SHAPE) * 6 / np.sqrt(coverage)
    np.testing.assert_allclose(
        read_band(plane(image), coverage=coverage).error, 6 / np.sqrt(coverage), rtol=0.06
    )


def test_errors_in_the_wrong_unit_draw_a_warning():
    band = {"image": plane(np.random.default_rng(4).normal(size=SHAPE)), "fwhm": "3 pix"}
    for level, warns in (("1 mJy/beam", False), ("1 Jy/beam", True)):
        assert any("warning" in note for note in prepare({**band, "error": level}).notes) == warns
