"""Several runs over one pool of actors on a private Ray, with a toy sampler."""

import os
import sys
import time
from types import SimpleNamespace

import pytest

from pcatde_dist.ensemble import loop
from pcatde_dist.ensemble.pool import Pool
from pcatde_dist.ensemble.session import Session
from pcatde_dist.ensemble.signals import Stop
from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.store.reader import open_store
from tests.ensemble.toy import ToyActor, coordinator, work
from verification.faults.compare import draws_of, mismatches

pytestmark = pytest.mark.usefixtures("toy_tuning")
SHORT = {"chains": 2, "burn_in": 10, "draws": 30}


@pytest.fixture(scope="module", autouse=True)
def session():
    before = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # the actors import these tests
        with Session() as started:
            started.connect()
            yield
    assert {name for name in os.environ.keys() - before.keys() if "TOKEN" in name} == set()


def drive(runs, actor=ToyActor, max_time=None):
    ended = []
    loop.Loop(runs, Pool(private=True, actor=actor), Stop(time.monotonic(), max_time), ended.append).run()
    return ended


def test_runs_share_a_pool_and_a_failing_one_ends_alone(tmp_path):
    class Picky(ToyActor):
        def perform(self, problem, task):
            if task.seed == 1 and task.chain == 1 and task.state:
                raise FloatingPointError("overflow")
            if task.seed == 2:
                raise InputError("too many sources")
            return super().perform(problem, task)

    ended = drive((coordinator(tmp_path / str(seed), seed=seed, **SHORT) for seed in range(4)), Picky)
    runs = sorted(ended, key=lambda run: run.settings.seed)
    assert [run.outcome for run in runs] == ["done", None, None, "done"]
    assert str(runs[1].error) == "chain 1 failed 4 times in a row: FloatingPointError: overflow (on toy)"
    assert (str(runs[2].error), runs[2].error.exit_status) == ("too many sources", 2)
    work(coordinator(tmp_path / "plain", seed=3, **SHORT))
    assert not mismatches(*(draws_of(open_store(tmp_path / name)) for name in ("3", "plain")))


def test_an_actor_that_hangs_is_named_and_replaced(tmp_path, monkeypatch):
    class Sleepy(ToyActor):
        def perform(self, problem, task):
            if self._sampler.cache_info().hits > 2 and not (tmp_path / "slept").exists():
                (tmp_path / "slept").touch()
                time.sleep(1000)
            return super().perform(problem, task)

    monkeypatch.setattr(loop, "LAGS_AFTER", (0.2, 0))
    monkeypatch.setattr(loop, "LOST_AFTER", (1.5, 0))
    told = []
    (run,) = drive([coordinator(tmp_path / "run", told, **SHORT)], Sleepy)
    assert run.outcome == "done" and "lags: no answer from toy" in told[0] and "goes on" in told[-1]


def test_actors_that_cannot_start_end_the_run(tmp_path):
    class Bare(ToyActor):
        def __init__(self, threads):
            raise ModuleNotFoundError("No module named 'numba'")

    with pytest.raises(PcatdeError, match="cannot start: ModuleNotFoundError: No module named 'numba'"):
        drive([coordinator(tmp_path, **SHORT)], Bare)
    assert "numba" in open_store(tmp_path).progress["stopped"]


def test_the_time_limit_commits(tmp_path):
    (run,) = drive([coordinator(tmp_path, chains=5, target_ess=1e8)], max_time=1)
    assert open_store(tmp_path).progress["stopped"] == run.stopped == "run.max_time was reached"


@pytest.mark.parametrize(
    ("nodes", "chains", "threads"),
    [([2], 4, 1), ([16], 4, 4), ([0, 8, 8, 8], 4, 4), ([6, 1], 2, 3), ([], 4, 1)],
)
def test_spare_cores_become_threads(nodes, chains, threads):
    pool = Pool(private=False)
    pool.node_cores = nodes
    assert pool.threads_for(chains) == threads


def test_cores_that_others_take_count_once_our_actors_have_settled(monkeypatch):
    free = {"a": {"CPU": 3.0}}
    monkeypatch.setattr("ray.nodes", lambda: [{"NodeID": "a", "Alive": True, "Resources": {"CPU": 4.0}}])
    monkeypatch.setattr("pcatde_dist.ensemble.pool.available_resources_per_node", lambda: free)
    pool = Pool(private=False)

    def threads_with(cores):
        free["a"] = {"CPU": cores} if cores else {}
        pool.survey()
        return pool.threads_for(1)

    assert threads_with(3) == 3
    pool.resize(1, None)
    assert threads_with(0) == 3  # ours may be what holds them
    monkeypatch.setattr("pcatde_dist.ensemble.pool.SETTLED_AFTER", -1)
    assert threads_with(2) == 2
    pool.workers[0].node = "a"
    assert threads_with(1) == 4
    pool.close()


def test_time_spent_opening_runs_is_no_wait_for_workers(tmp_path, monkeypatch):
    now, lost = time.monotonic, [0]
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now() + lost[0]))

    def runs():
        lost[0] = 3600
        yield coordinator(tmp_path, **SHORT)

    assert drive(runs())[0].outcome == "done"
