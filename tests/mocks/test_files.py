import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from typer.testing import CliRunner

import pcatde_dist
from pcatde_dist.cli.main import app
from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "configs" / "demo.toml"
TINY = {"size": "2 arcmin", "bands": "PSW", "galaxies": {"min_flux": "2 mJy"}}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    changes = [f"--set={change}" for change in ("run.max_time=9 min", "sources.slope=3", "fourier.order=4")]
    result = CliRunner().invoke(app, ["mock", str(DEMO), "-o", str(folder / "a"), *changes])
    assert result.exit_code == 0, result.output
    return (folder / "a").rename(folder / "moved")


def test_the_files_give_the_same_problem_as_the_arrays(demo):
    on_disk = build_problem(load_settings(demo / "config.toml")).problem
    in_memory = build_problem(make_mock(load_settings(DEMO)).settings).problem
    for read, made in zip(on_disk.bands, in_memory.bands, strict=True):
        np.testing.assert_array_equal(read.image, made.image)
        np.testing.assert_array_equal(read.error, made.error)
        assert (read.wcs, read.solid_angle, read.beam.fwhm) == (made.wcs, made.solid_angle, made.beam.fwhm)
    assert [template.label for template in on_disk.templates] == ["sz_PMW", "sz_PLW"]
    np.testing.assert_array_equal(on_disk.templates[1].images["PLW"], in_memory.templates[1].images["PLW"])


def test_the_fit_settings_carry_over_and_nothing_else_is_pinned(demo):
    given, written = (tomllib.loads(path.read_text()) for path in (DEMO, demo / "config.toml"))
    assert "mock" not in written
    assert (written["sources"], written["fourier"]) == ({"slope": 3}, {"order": 4})
    assert written["run"] == given["run"] | {"max_time": "540 s"}


def test_the_maps_need_no_config(demo):
    bands = build_problem(load_settings([demo / "PSW.fits", demo / "PLW.fits"])).problem.bands
    assert [band.solid_angle for band in bands] == pytest.approx([373.27, 1493.06], abs=0.01)


def test_the_truth_explains_the_map(demo):
    with fits.open(demo / "truth" / "PLW.fits") as truth, fits.open(demo / "PLW.fits") as seen:
        sky = sum(truth[name].data for name in ("GALAXIES", "CIRRUS", "CLUSTER")) + truth[0].header["OFFSET"]
        assert np.mean(((seen["IMAGE"].data - sky) / seen["ERROR"].data) ** 2) == pytest.approx(1, abs=0.2)
        row = Table.read(demo / "truth" / "amplitudes.ecsv")[1]
        assert (row["template"], row["brightness"]) == ("sz_PLW", pytest.approx(0.130))
        np.testing.assert_allclose(row["amplitude"] * truth["TEMPLATE"].data, truth["CLUSTER"].data)


def test_the_true_catalog_makes_the_same_mock_again(demo):
    catalog = demo / "truth" / "catalog.fits"
    table = Table.read(catalog)
    np.testing.assert_array_equal(
        table["on_map"], (abs(table["x"] - 29.5) < 30) & (abs(table["y"] - 29.5) < 30)
    )
    again = make_mock(load_settings(demo / "truth" / "mock.toml", [f"mock.galaxies.catalog={catalog}"]))
    np.testing.assert_allclose(again.bands[1].image, fits.getdata(demo / "PMW.fits"), atol=1e-4)


def test_each_realization_has_a_folder(tmp_path):
    config = {"mock": TINY | {"realizations": 3}}
    paths = pcatde_dist.mock(config, tmp_path)
    assert paths == [tmp_path / name / "config.toml" for name in ("000", "001", "002")]
    assert sorted(tmp_path.iterdir()) == [path.parent for path in paths]
    expected = make_mock(load_settings(config), 2).bands[0].image
    np.testing.assert_array_equal(fits.getdata(tmp_path / "002" / "PSW.fits"), expected)


def test_a_mock_of_a_cutout_keeps_its_template_in_place(demo, tmp_path):
    config = {
        "bands": [{"image": demo / "PSW.fits"}],
        "region": {"center": "40 35 pix", "size": "30 pix"},
        "templates": [{"name": "blob", "profile": "gaussian", "center": "44 31 pix", "size": "8 pix"}],
        "mock": {},
    }
    (path,) = pcatde_dist.mock(config, tmp_path)
    real, mocked = (build_problem(load_settings(each)).problem.templates[0] for each in (config, path))
    np.testing.assert_allclose(mocked.images["PSW"], real.images["PSW"], atol=1e-6)


@pytest.mark.parametrize("target", [".", "config.toml"])
def test_nothing_is_overwritten(tmp_path, target):
    (tmp_path / "config.toml").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        pcatde_dist.mock({"mock": TINY}, tmp_path / target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_fit_that_cannot_run_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match=r"fourier\.colors"):
        pcatde_dist.mock({"mock": TINY, "fourier": {"colors": {"PLW": 1}}}, tmp_path / "new")
    assert not any(tmp_path.iterdir())


def test_a_failure_leaves_no_part_of_a_mock(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Table, "write", full_disk)
    with pytest.raises(InputError, match="No space left"):
        pcatde_dist.mock({"mock": TINY}, tmp_path)
    assert not any(tmp_path.iterdir())


def test_the_manuals_examples_are_valid():
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "mocks.md").read_text(), re.DOTALL)
    assert [bool(load_settings(tomllib.loads(text)).mock) for text in examples] == [True] * 3
