"""What `run`, `resume` and `status` do before any chain starts."""

import shutil
import socket
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pcatde_dist
from pcatde_dist import InputError
from pcatde_dist.api.opening import default_store


@pytest.fixture
def store(undisturbed, tmp_path):
    return shutil.copytree(undisturbed.store, tmp_path / "run.zarr")


@pytest.fixture
def same(undisturbed):
    return [f"run.{key}={value}" for key, value in undisturbed.run.items()]


@pytest.fixture(autouse=True)
def no_private_ray(monkeypatch):
    monkeypatch.setattr("pcatde_dist.ensemble.session.Node", None)


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".lease" not in path.parts
    }


def test_xarray_and_arviz_read_the_store_alone(store):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ 0.23 announces its successor
        import arviz as az

    tree = xr.open_datatree(store, engine="zarr").load()
    theirs = az.summary(tree["posterior"].to_dataset(), round_to=6).loc["total_flux[B]"]
    ours = next(each for each in pcatde_dist.status(store).diagnoses if each.label == "total_flux[B]")
    figures = theirs[["mean", "r_hat", "ess_bulk"]].astype(float)
    np.testing.assert_allclose((ours.mean, ours.rhat, ours.ess_bulk), figures, rtol=2e-3)
    for node in tree.subtree:
        assert all(each.attrs["units"] and each.attrs["description"] for each in node.variables.values())


def test_a_finished_run_is_reported_and_left_alone(undisturbed, store, same, tmp_path):
    moved = shutil.copytree(
        undisturbed.config.parent, tmp_path / "moved", ignore=shutil.ignore_patterns("*.zarr")
    )
    before = contents(store)
    for summary in (
        pcatde_dist.run(moved / "field.toml", store, same),
        pcatde_dist.resume(store),
        pcatde_dist.status(store),
    ):
        assert (summary.outcome, summary.exit_status, summary.draws) == ("done", 0, undisturbed.run["draws"])
        assert "split_merge" in str(summary) and "total_flux[A]" in str(summary)
    assert contents(store) == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("sources.slope=3", r"sources\.slope \(2\.5 in the store, 3 now\)"),
        ("bands.B.error=2 mJy/beam", r"bands\.B\.error"),
        ("run.seed=2", r"run\.seed \(1 in the store, 2 now\)"),
    ],
)
def test_another_run_is_refused_with_what_differs(undisturbed, store, same, change, named):
    before = contents(store)
    with pytest.raises(InputError, match=named):
        pcatde_dist.run(undisturbed.config, store, [*same, change])
    assert contents(store) == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("sources.slope=3", "only run"),
        ("run.chains=8", "cannot change run.chains"),
        ("run.target_es=800", "did you mean 'target_ess'"),
        ("run.target_ess=800", "has fixed draws"),
    ],
)
def test_resume_refuses_what_it_cannot_do(store, change, named):
    with pytest.raises(InputError, match=named):
        pcatde_dist.resume(store, [change])


def test_a_store_with_more_than_the_sampler_records_is_read_but_not_resumed(store, monkeypatch):
    monkeypatch.setattr("pcatde_dist.sampler.registry.MAP_UPDATES", ())
    assert pcatde_dist.status(store).outcome == "done"
    with pytest.raises(InputError, match=r"holds background, .* only the version that began it"):
        pcatde_dist.resume(store, ["run.draws=999"])


def test_fixed_draws_can_give_way_to_targets(store):
    assert pcatde_dist.resume(store, ["run.draws=", "run.target_rhat=1.2", "run.target_ess=20"]).converged


def test_bad_input_creates_nothing(undisturbed, tmp_path):
    with pytest.raises(InputError, match="no store at"):
        pcatde_dist.resume(tmp_path / "typo.zarr")
    with pytest.raises(InputError, match=r"run\.chains"):
        pcatde_dist.run(undisturbed.config, tmp_path / "run.zarr", ["run.chains=0"])
    assert list(tmp_path.iterdir()) == []


def test_an_address_with_no_cluster_is_refused(store):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Ray cluster answers"):
            pcatde_dist.resume(store, ["run.draws=999"], address=f"127.0.0.1:{unanswered.getsockname()[1]}")
    with pytest.raises(InputError, match="HOST:PORT"):
        pcatde_dist.resume(store, ["run.draws=999"], address="ray://127.0.0.1:1")


@pytest.mark.parametrize(
    ("source", "name"),
    [("in/a2744.v2.toml", "a2744.v2.zarr"), (["x/PSW.fits.gz[1]", "PMW.fits"], "PSW.zarr"), ({}, "run.zarr")],
)
def test_the_default_store_is_named_after_the_input(source, name):
    assert str(default_store(source)) == name


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_takes_what_the_manual_gives_it(store):
    import arviz as az

    page = (Path(__file__).parents[2] / "docs/analysis.md").read_text()
    (line,) = (line for line in page.splitlines() if line.endswith("# for ArviZ"))
    assert len(az.summary(eval(line, {"run": pcatde_dist.open_run(store)}), var_names=["total_flux"])) == 2
