"""Stores that release 0.2.0 made open whole, and can be analysed and resumed."""

import json
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from astropy.table import Table

import pcatde_dist
from pcatde_dist.model.posterior import log_likelihood
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store import format_1
from verification.faults.command import Command, settings
from verification.faults.compare import draws_in, draws_of, mismatches
from verification.released_stores import unpack_runs

MEMBER = "mocks.campaign/members/001.zarr"


@pytest.fixture
def runs(tmp_path):
    return unpack_runs(tmp_path)


# Entries of a state that mean nothing in the ideal model.
SINCE_FORMAT_1 = {
    "color_drift",
    "rare_share",
    "step.one_band",
    "resolved_counts",
    "resolved_tail",
    "known_resolved_share",
    "listing",
    "mean_empty",
    "step.fill_empty",
    "step.claim",
    "adjustable",
    "template_shape",
    "lens",
}
SINCE_FORMAT_1 |= {f"resolved.{name}" for name in Shaped._fields}


def format_of(path):
    return json.loads((path / "zarr.json").read_text())["attributes"]["format_version"]


def pcatde(*words):
    with Command(*words) as command:
        assert command.finish() == 0, command.output


def assert_kept(path, before):
    now = draws_of(pcatde_dist.open_store(path))
    assert now.keys() == before.keys() and mismatches(before, now, whole=False) == []


@pytest.mark.parametrize("name", ["sampling.zarr", "burning_in.zarr", MEMBER])
def test_a_store_opens_whole(runs, name):
    store = pcatde_dist.open_store(runs / name)
    assert mismatches(draws_of(store), draws_in(xr.open_datatree(runs / name, engine="zarr"))) == []
    assert {"slope", "color_dex", "fourier_rms"} < store.problem.inferred.keys() and store.problem.templates
    assert store.settings.run.chains == 2 and (store.problem.known is None) == (name == MEMBER)
    declared = variables(store.problem)
    declared["acceptance"] = replace(declared["acceptance"], labels={"move": list(format_1.MOVES)})
    assert {k: (v.role, v.shape, v.units) for k, v in store.variables.items()} == {
        k: (v.role, v.shape, v.units) for k, v in declared.items()
    }
    assert format_of(runs / name) == 1


@pytest.mark.parametrize("name", ["sampling.zarr", "burning_in.zarr", MEMBER])
def test_a_migrated_state_is_that_of_the_last_draw(runs, name):
    store = pcatde_dist.open_store(runs / name)
    sampler, phase = Sampler(store.problem), "" if store.draws else "warmup_"
    for chain, stored in enumerate(store.states()):
        assert sampler.completed({}).keys() - stored.keys() == {"mean_count", "optics", *SINCE_FORMAT_1}
        sampler.workspace.rebuild(state := sampler.completed(stored))
        recorded = sampler._record(state, 0)
        for variable in recorded.keys() - {"time", "acceptance", "counts"}:  # which no state held
            last = store.array(f"{phase}{store.variables[variable].group}/{variable}")[chain, -1]
            np.testing.assert_allclose(recorded[variable], last, rtol=1e-4, err_msg=variable)
        assert np.isfinite(log_likelihood(store.problem, state))


def test_a_finished_store_is_condensed_reported_and_extended(runs):
    path = runs / "sampling.zarr"
    pcatde_dist.condense(path, runs / "catalog.ecsv")
    catalog, listed = Table.read(runs / "catalog.ecsv"), Table.read(runs / "sky/known.ecsv")
    for row in listed:
        assert np.hypot(catalog["ra"] - row["ra"], catalog["dec"] - row["dec"]).min() < 2 / 3600
    pcatde_dist.report(path, runs / "report.html")
    assert "sz_PLW" in (runs / "report.html").read_text() and format_of(path) == 1

    before = draws_of(pcatde_dist.open_store(path))
    pcatde("run", runs / "sky/config.toml", "--store", path, *settings(burn_in=32, draws=48))
    assert_kept(path, before)
    assert pcatde_dist.open_store(path).draws == 48 and format_of(path) == 2


def test_a_store_that_stopped_in_burn_in_goes_on(runs):
    path = runs / "burning_in.zarr"
    stopped = pcatde_dist.open_store(path)
    assert 0 < stopped.warmup_draws < 96 and pcatde_dist.status(path).outcome is None
    pcatde_dist.report(path, runs / "report.html")
    before = draws_of(stopped)
    pcatde("resume", path)
    assert_kept(path, before)
    assert (pcatde_dist.status(path).warmup_draws, pcatde_dist.status(path).draws) == (96, 40)
    assert len(pcatde_dist.open_run(path).condense()) >= 3


def test_a_campaign_is_pooled_and_extended(runs):
    path, before = runs / "mocks.campaign", draws_of(pcatde_dist.open_store(runs / MEMBER))
    assert len(pcatde_dist.open_run(runs / MEMBER).condense()) > 0
    pcatde("resume", path, "--set", "mock.realizations=3", *settings(draws=24))
    assert_kept(runs / MEMBER, before)
    assert pcatde_dist.open_store(runs / MEMBER).draws == 24
    assert np.isfinite(pcatde_dist.pool(path).members["sz_PLW"]).sum() == 3
