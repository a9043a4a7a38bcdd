"""A copy of the package gains a move and a hyperparameter, each by one file and one line."""

import shutil
from pathlib import Path

import numpy as np

import pcatde_dist
from verification.faults.command import Command, settings
from verification.faults.compare import draws_of, mismatches
from verification.released_stores import unpack_runs

TOYS = Path(__file__).parents[1] / "tests/sampler/toys"


def extended_package(folder):
    sampler = shutil.copytree(Path(pcatde_dist.__file__).parent, folder / "pcatde_dist") / "sampler"
    shutil.copy(TOYS / "nudge.py", sampler / "sources/moves")
    shutil.copy(TOYS / "zero_point.py", sampler / "hyper")
    registry = (sampler / "registry.py").read_text()
    registry = registry.replace("\nMOVES = (\n", '\nMOVES = (\n"nudge",\n')
    registry = registry.replace("\nMAP_UPDATES = (\n", '\nMAP_UPDATES = (\n"hyper.zero_point:ZeroPoint",\n')
    (sampler / "registry.py").write_text(registry)
    return {"PYTHONPATH": str(folder), "PCATDE_CACHE_DIR": str(folder / "cache")}


def test_new_stores_record_them_and_older_ones_resume(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Python and Ray would find the package as it is in the working folder
    environment, runs = extended_package(tmp_path / "package"), unpack_runs(tmp_path / "runs")

    def pcatde(*words):
        with Command(*words, environment=environment) as command:
            assert command.finish() == 0, command.output

    pcatde("run", runs / "sky/config.toml", "--store", tmp_path / "new.zarr", *settings(burn_in=8, draws=12))
    new = pcatde_dist.open_run(tmp_path / "new.zarr")  # by the package as it is, which knows neither toy
    assert 0.1 < new.tree["sample_stats/acceptance"].sel(move="nudge").mean() < 1
    assert new.tree["posterior/zero_point"].std() > 0 and "zero_point" in new.hyperparameters["quantity"]
    assert all(state["step.nudge"]["size"] != 0.2 for state in new.store.states())

    before = draws_of(pcatde_dist.open_store(runs / "sampling.zarr"))
    pcatde("resume", runs / "sampling.zarr", *settings(draws=52))
    old = pcatde_dist.open_store(runs / "sampling.zarr")
    assert mismatches(before, {path: draws_of(old)[path] for path in before}, whole=False) == []
    zero_point, acceptance = old.tree["posterior/zero_point"], old.tree["sample_stats/acceptance"]
    assert np.isnan(zero_point[:, :40]).all() and np.isfinite(zero_point[:, 40:]).all()
    assert all(state["step.nudge"]["accepted"] > 0 for state in old.states())
    # The new move stands first, so by position every share would be its neighbour's.
    np.testing.assert_allclose(
        acceptance[:, 40:].mean(("chain", "draw")), acceptance[:, :40].mean(("chain", "draw")), atol=0.08
    )
    assert pcatde_dist.status(runs / "sampling.zarr").verdict.not_finite == []
