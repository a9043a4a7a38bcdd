"""The coordinator's decisions, with a toy sampler and no Ray."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats

from pcatde_dist.diagnostics import convergence
from pcatde_dist.ensemble import monitor
from pcatde_dist.ensemble.summary import summarize
from pcatde_dist.ensemble.tasks import perform
from pcatde_dist.store.reader import open_store
from tests.ensemble.toy import ToySampler, coordinator, work
from tests.store.examples import small_problem
from verification.faults.compare import draws_of, mismatches

pytestmark = pytest.mark.usefixtures("toy_tuning")
EASY = {"chains": 3, "target_rhat": 1.03, "target_ess": 150}


def summary_of(run):
    return summarize(open_store(run.location))


def test_it_burns_in_and_stops_where_arviz_sees_the_targets_met(tmp_path):
    run = work(coordinator(tmp_path), ToySampler(memory=0.6, distance=1e6))
    store, summary = open_store(tmp_path), summary_of(run)
    assert (summary.converged, summary.exit_status, summary.warnings) == (True, 0, [])
    chi2 = store.array("sample_stats/chi2")[:, :, 1]
    assert np.abs(chi2).max() < 6
    ours = next(each for each in summary.diagnoses if each.label == "chi2[PLW]")
    theirs = array_stats.rhat(chi2), array_stats.ess(chi2), array_stats.ess(chi2, method="tail", prob=0.05)
    np.testing.assert_allclose((ours.rhat, ours.ess_bulk, ours.ess_tail), theirs, rtol=1e-3)
    assert summary.rhat <= 1.01 and 400 <= summary.ess < 1600
    counts = store.array("posterior/n_sources")[:]
    assert store.catalog_draws().tolist() == list(range(0, store.draws, 4))
    assert all(len(each.catalog.x) == counts[each.chain, each.draw] for each in store.catalogs())


@pytest.mark.parametrize("goal", [EASY, {"chains": 3, "draws": 150}])
def test_order_pace_failures_and_restarts_leave_the_draws_as_they_are(tmp_path, goal):
    work(coordinator(tmp_path / "plain", **goal))
    rng, run, phases = np.random.default_rng(1), None, set()
    while not (run and run.outcome):
        run = coordinator(
            tmp_path / "rough", checkpoint_every="1e-9 s" if run and len(phases) < 2 else "1 h", **goal
        )
        if task := run.next_task():
            run.retry(task, "a dead actor")
        steps = iter(range(rng.integers(20, 40), -1, -1))
        work(run, seed=rng.integers(100), until=lambda _, steps=steps: not next(steps))
        phases.add(run.monitor.warmup)
        run.close() if rng.random() < 0.4 else run.stop("a signal")
    assert phases == {True, False}
    assert not mismatches(*(draws_of(open_store(tmp_path / name)) for name in ("rough", "plain")))


def test_a_finished_run_is_extended_as_if_it_had_been_longer(tmp_path):
    for name, lengths in {"twice": (13, 70), "once": (70,)}.items():
        for draws in lengths:
            work(coordinator(tmp_path / name, chains=2, burn_in=10, draws=draws))
    assert not mismatches(*(draws_of(open_store(tmp_path / name)) for name in ("twice", "once")))
    assert coordinator(tmp_path / "once", chains=2, burn_in=10, draws=70).outcome == "done"
    lenient = coordinator(tmp_path / "once", chains=2, burn_in=10, target_rhat=2, target_ess=5)
    assert (lenient.outcome, lenient.monitor.draws) == ("converged", 70)


def test_burn_in_follows_its_schedule(tmp_path):
    run, marginalized, tunings = coordinator(tmp_path, chains=2, draws=5), [], {}
    sampler = ToySampler(memory=0, distance=0)
    while not run.finished:
        task = run.next_task(seconds=1e9)
        if task.chain == 0 and task.state:
            draw = int(task.state["key"][2])
            tunings.setdefault(int(task.state["tunings"]), draw)
            marginalized += [draw] * task.marginalize
        run.accept(task, perform(sampler, task))
        run.step()
    assert marginalized == [4, 8, 12]
    assert list(tunings.values())[1:5] == [4, 8, 16, 32]
    assert 1.25 * max(tunings.values()) <= open_store(tmp_path).warmup_draws <= 128


def test_a_chain_in_another_mode_is_named_and_does_not_hold_burn_in(tmp_path):
    def stuck(chain, values):
        values["total_flux"][0] += 4 * (chain == 2)

    told = []
    run = work(coordinator(tmp_path, told, chains=3, max_draws=200), ToySampler(spoil=stuck))
    summary = summary_of(run)
    assert (summary.outcome, summary.exit_status, summary.warmup_draws) == (None, 3, 1024)
    for line in (*told, *summary.warnings):
        assert line.startswith("chain 2 disagrees with the others on total_flux[PSW]")
    assert (len(told), len(summary.warnings)) == (2, 1)
    assert summary.advice.endswith("--set run.max_draws=400")


def test_nan_never_converges(tmp_path):
    def spoil(chain, values):
        values["background"][1] = np.nan

    run = work(coordinator(tmp_path, burn_in=20, max_draws=400, **EASY), ToySampler(spoil=spoil))
    assert run.outcome is None and np.isnan(summary_of(run).rhat) and "nan" in str(summary_of(run))


@pytest.mark.parametrize(("count", "converges"), [(lambda chain: 1, True), (lambda chain: chain, False)])
def test_a_count_that_never_moves_passes_only_if_all_chains_share_it(tmp_path, count, converges):
    def spoil(chain, values):
        values["n_sources"] = np.int32(count(chain))

    run = work(coordinator(tmp_path, burn_in=20, max_draws=400, **EASY), ToySampler(spoil=spoil))
    assert summary_of(run).converged == converges == ("constant" in str(summary_of(run)))


def test_a_count_that_seldom_leaves_its_maximum_converges(tmp_path):
    def spoil(chain, values):
        values["n_sources"] = np.int32(2 + (values["time"] < 1.9))  # 3 in 97% of the draws

    run = work(coordinator(tmp_path, burn_in=20, max_draws=1000, **EASY), ToySampler(spoil=spoil))
    assert run.outcome == "converged"
    assert 0.95 < np.mean(open_store(tmp_path).array("posterior/n_sources")[:] == 3) < 1


def test_chains_in_which_nothing_moves_never_converge(tmp_path):
    run = work(coordinator(tmp_path, max_draws=200, **EASY), ToySampler(memory=1, distance=0))
    assert run.outcome is None


def test_one_chain_converges_with_a_warning(tmp_path):
    summary = summary_of(work(coordinator(tmp_path, **EASY | {"chains": 1})))
    assert summary.converged and "one chain" in summary.warnings[0]


def test_a_thinned_trace_stays_bounded_and_the_verdict_uses_every_draw(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "HELD_DRAWS", 16)
    run = work(coordinator(tmp_path, burn_in=60, target_ess=30, target_rhat=1.1), ToySampler(memory=0.9))
    assert (
        run.outcome == "converged"
        and run.monitor.thinned.stride > 2
        and run.monitor.thinned.values.shape[-1] <= 30
    )
    assert run.monitor.verdict.diagnoses == summary_of(run).diagnoses
    background = open_store(tmp_path).array("posterior/background")[:, :: run.monitor.thinned.stride, 0]
    np.testing.assert_array_equal(
        run.monitor.thinned.values[
            run.monitor.thinned.scalars.index(("background[PSW]", "mJy/beam", "headline"))
        ],
        background,
    )


def test_a_chain_that_keeps_failing_ends_the_run_with_its_cause(tmp_path):
    run = work(coordinator(tmp_path, chains=1, burn_in=0), until=lambda run: run.monitor.draws > 0)
    while not run.finished:
        run.retry(run.next_task(), "MemoryError")
    assert str(run.error) == "chain 0 failed 4 times in a row: MemoryError"
    assert "MemoryError" in summary_of(run).state and summary_of(run).draws == run.monitor.draws


def test_a_slow_chain_is_named(tmp_path):
    told, sampler = [], ToySampler()
    run = coordinator(tmp_path, told, burn_in=0, draws=20)
    while not run.finished:
        task = run.next_task()
        run.accept(task, perform(sampler, task)._replace(seconds=task.draws * (5 if task.chain == 3 else 1)))
        run.step()
    assert told == ["chain 3 lags: its draws take 5 times as long"]
    assert told[0] in summary_of(run).warnings


@pytest.mark.parametrize(
    ("name", "place", "label"),
    [("fourier_coefficient", (1, 0), "fourier_coefficient[cos1, sin1]"), ("slope", 0, "slope[3]")],
)
def test_any_inferred_number_holds_up_the_run_and_is_named(tmp_path, monkeypatch, name, place, label):
    def apart(chain, row):
        row[name][place] += chain

    problem = replace(small_problem(), inferred={"slope": ()})
    monkeypatch.setattr("tests.ensemble.toy.small_problem", lambda: problem)
    monkeypatch.setattr(convergence, "VALUES_READ", 1)  # a row at a time, as of a long list
    assert (
        work(coordinator(tmp_path / "a", max_draws=400, **EASY), ToySampler(problem)).outcome == "converged"
    )
    run = work(coordinator(tmp_path / "b", max_draws=400, **EASY), ToySampler(problem, spoil=apart))
    summary = summary_of(run)
    assert not (run.outcome or summary.converged) and f"for {label} " in summary.verdict.reason
    assert [row[0] for row in summary.rows()][-2:] == ["chi2[PLW]", label]
