"""Lensed clusters from their mocks to their temperatures, without Ray."""

import gc
import runpy
import shutil
import weakref
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from astropy.table import Table
from typer.testing import CliRunner

import pcatde_dist
from pcatde_dist.api.opening import hold_run
from pcatde_dist.cli.main import app
from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.sampler.chain import Sampler
from tests.campaigns.examples import lay_out
from tests.ensemble.toy import work

Y, TEMPERATURE = 0.01, 15  # far stronger than any real cluster, so that a small map and a short chain do
CLUSTER = {
    "size": "2 arcmin",
    "center": "15.5 14 pix",
    "y": Y,
    "temperature": f"{TEMPERATURE} keV",
    "measurements": {"frequency": "140 GHz", "sd": "100 uK_CMB"},
}
PROFILE = {"name": "sz", "profile": "gnfw", "center": "14.5 14.5 pix", "size": "1.8 arcmin"}
MOCK = make_mock(
    load_settings(
        {
            "mock": {
                "bands": ["PMW", "PLW"],
                "size": "4 arcmin",
                "cluster": CLUSTER,
                "lens": {"einstein_radius": "20 arcsec"},
            },
            "templates": [PROFILE | {"center_error": "10 arcsec", "size_error": "20 arcsec"}],
            "run": {"chains": 1, "burn_in": 24, "draws": 100},
        }
    )
)


def carry_on(store, settings=MOCK.settings):
    run = hold_run(settings, store).coordinator()
    work(run, Sampler(run.problem))
    return pcatde_dist.open_run(store)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return carry_on(tmp_path_factory.mktemp("clusters") / "run.zarr")


def test_the_shape_and_the_spectrum_are_recovered(run):
    posterior = run.tree["posterior"]
    for name, true, prior_sd in (
        ("template_x", 15.5, 1.2),
        ("template_y", 14, 1.2),
        ("template_size", 120, 20),
    ):
        assert abs(posterior[name].mean() - true) < 4 * posterior[name].std() < 2 * prior_sd
    assert posterior["einstein_radius"].std() > 0
    result = pcatde_dist.sz(run.store.location)
    assert abs(result.temperature.mean() - TEMPERATURE) < 3 * result.temperature.std() < 15
    assert result.y.mean() == pytest.approx(Y, rel=0.1)


def test_the_maps_and_the_report_hold_the_cluster(run, tmp_path):
    maps, true = run.maps["PLW"], MOCK.truth.components["cluster"][1]
    assert np.abs(maps["templates"].mean - true).max() < 0.07 * true.max()
    assert maps["deficit"].mean[8:12, 8:12].mean() < 0 and maps["residual"].mean.std() < 1.2
    pcatde_dist.report(run.store.location, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Compton y and temperature" in page and "the Einstein radius is" in page and "too low" not in page


def test_the_command_takes_changes_and_writes_its_table(run, tmp_path):
    words = ["sz", run.store.location, "-o", str(tmp_path / "sz.ecsv")]
    changes = ["--set", "sz.temperature.mean=14 keV", "--set", "sz.temperature.sd=0.2 keV"]
    assert "temperature 14.0 (13.8 to 14.2) keV" in CliRunner().invoke(app, words + changes).output
    assert len(Table.read(tmp_path / "sz.ecsv")) == 3
    with pytest.raises(InputError, match="only sz"):
        pcatde_dist.sz(run.store.location, lens={"redshift": 1})


def test_a_finished_run_takes_a_new_sz_section_and_keeps_its_draws(run, tmp_path):
    shutil.copytree(run.store.location, tmp_path / "run.zarr")
    changed = carry_on(tmp_path / "run.zarr", load_settings(MOCK.settings, {"sz.measurements": []}))
    assert (
        len(pcatde_dist.sz(tmp_path / "run.zarr").table) == 1 and changed.store.progress["outcome"] == "done"
    )
    assert changed.tree["posterior"].equals(run.tree["posterior"])


def test_the_maps_of_earlier_strengths_are_freed_at_once(run):
    """Or each round of a large field's pilot would add hundreds of megabytes."""
    sampler, state = Sampler(run.problem), run.store.states()[0]
    sampler.advance(state, 1)
    earlier = weakref.ref(sampler.workspace.residual)
    gc.disable()
    try:
        sampler.advance(state | {"settled.white": 2 * state["settled.white"]}, 1)
        assert earlier() is None
    finally:
        gc.enable()


def test_real_fields_are_pooled_as_a_sample(run, tmp_path):
    folder = lay_out(tmp_path, a="real", b="real")
    for name in "ab":
        shutil.copytree(run.store.location, folder.member_location(name))
    pooled = pcatde_dist.pool(tmp_path)
    (sample,), own = Table.read(tmp_path / "clusters.ecsv"), pooled.members["temperature"][0]
    assert sample["clusters"] == 2 and sample["temperature_lo"] < own < sample["temperature_hi"]
    assert "Temperatures" in (tmp_path / "report.html").read_text()


def test_a_pool_names_the_cluster_that_no_spectrum_fits(run, tmp_path):
    folder = lay_out(tmp_path, a="real", b="real")
    for name in "ab":
        shutil.copytree(run.store.location, folder.member_location(name))
    wrong = {"frequency": "140 GHz", "mean": "5 MJy/sr", "sd": "0.005 MJy/sr"}
    carry_on(folder.member_location("b"), load_settings(MOCK.settings, {"sz.measurements": [wrong]}))
    pcatde_dist.pool(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "b: No thermal spectrum fits" in page and "a: No thermal spectrum fits" not in page


@pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing:FutureWarning")
def test_the_script_runs(run, tmp_path, monkeypatch, capsys):
    plt.switch_backend("agg")
    monkeypatch.setattr("sys.argv", ["", run.store.location, str(tmp_path / "a.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "analysis/sz_temperature.py"))
    plt.close("all")
    assert "sz_PLW and the Einstein radius" in capsys.readouterr().out and (tmp_path / "a.png").exists()
