"""The loop that carries tasks between any number of runs and one pool of actors."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ray

from pcatde_dist.ensemble.coordinator import CALL_SECONDS, Coordinator
from pcatde_dist.ensemble.pool import STARTS_MAY_FAIL_FOR, Pool, Worker
from pcatde_dist.ensemble.signals import Stop
from pcatde_dist.errors import InputError, PcatdeError

POLL_SECONDS, SURVEY_EVERY = 0.2, 2.0
QUEUE_DEPTH = 2  # with a second task waiting, an actor stays busy while a coordinator commits
CHAINS_A_CORE = 2  # runs are opened until there are this many
MENTION_WAIT_AFTER = 10.0  # s
# A task lags, and is then given up, after both this many seconds and this many times its usual length.
LAGS_AFTER, LOST_AFTER = (30.0, 10.0), (300.0, 50.0)


class Loop:
    """Runs are drawn from `runs` only as cores come free, and each is given to `ended` once it is closed.

    A run that fails ends alone, with its `error` set. `watch` sees the open runs several times a second.
    """

    def __init__(
        self,
        runs: Iterable[Coordinator],
        pool: Pool,
        stop: Stop,
        ended: Callable[[Coordinator], None] = lambda run: None,
        watch: Callable[[Sequence[Coordinator]], None] = lambda runs: None,
    ) -> None:
        self._runs, self._pool, self._stop, self._ended, self._watch = iter(runs), pool, stop, ended, watch
        self._problems: dict[Coordinator, Any] = {}  # the open runs, oldest first, and their maps in Ray
        self._surveyed_at = -math.inf
        self._had_room_at = self._had_workers_at = time.monotonic()
        self._told_of_wait = False

    def run(self) -> None:
        try:
            while self._turn():
                pass
        except PcatdeError as error:
            for run in self._problems:
                run.fail(error)
            raise
        finally:
            for run in self._problems:
                run.close()
            self._pool.close()

    def _turn(self) -> bool:
        if reason := self._stop.reason():
            self._each(lambda run: run.stop(reason))
            return False
        if time.monotonic() - self._surveyed_at > SURVEY_EVERY:
            self._pool.survey()
            self._surveyed_at = time.monotonic()
        self._open_runs()
        if not self._problems:
            return False
        settings = next(iter(self._problems)).settings
        self._pool.resize(self._chains(), settings.threads)
        self._wait_for_room(settings.cluster_wait)
        self._dispatch()
        self._watch(list(self._problems))
        self._pool.collect(min(POLL_SECONDS, self._stop.seconds_left()))
        self._dispatch()
        for worker in self._pool.ready():
            self._check_on(worker)
        self._each(Coordinator.step)
        return True

    def _chains(self) -> int:
        return sum(run.settings.chains for run in self._problems)

    def _open_runs(self) -> None:
        while self._chains() < CHAINS_A_CORE * max(1, self._pool.room(1)) and not self._stop.reason():
            if (run := next(self._runs, None)) is None:
                return
            if run.finished:
                self._ended(run)
            else:
                self._problems[run] = ray.put(run.problem)
            self._had_workers_at = time.monotonic()  # opening many runs is slow, through no fault of Ray's

    def _each(self, action: Callable[[Coordinator], object]) -> None:
        for run in list(self._problems):
            try:
                action(run)
            except PcatdeError as error:
                run.fail(error)
            if run.finished:
                del self._problems[run]
                self._ended(run)

    def _dispatch(self) -> None:
        # Shorter calls near the deadline, so that little unfinished work is dropped.
        seconds = min(CALL_SECONDS, max(0.1 * CALL_SECONDS, self._stop.seconds_left() / 10))
        for depth in range(QUEUE_DEPTH):
            for worker in self._pool.ready():
                if len(worker.calls) != depth or (depth and worker.served is None):
                    continue
                for run in sorted(self._problems, key=lambda run: run is not worker.served):
                    if task := run.next_task(seconds):
                        self._pool.submit(worker, run, self._problems[run], task)
                        break

    def _check_on(self, worker: Worker) -> None:
        if not worker.calls or worker.calls[0].run is not worker.served:
            return  # building a sampler, or compiling, takes a time of its own
        _, run, task = worker.calls[0]
        if task.state is None or task.is_pilot:
            return  # and so do a chain's start and the pilot's rounds
        waited, usual = time.monotonic() - worker.since, task.draws * run.pace
        if waited > max(LOST_AFTER[0], LOST_AFTER[1] * usual):
            self._pool.remove(worker, f"no answer from {worker.host} for {waited:.0f} s")
        elif waited > max(LAGS_AFTER[0], LAGS_AFTER[1] * usual) and not worker.lagging:
            worker.lagging = True
            run.tell(f"chain {task.chain} lags: no answer from {worker.host} for {waited:.0f} s")

    def _wait_for_room(self, patience: float) -> None:
        now, threads, run = time.monotonic(), self._pool.threads, next(iter(self._problems))
        if self._pool.ready():
            self._had_room_at, self._had_workers_at, self._told_of_wait = now, now, False
            return
        need = "a core" if threads == 1 else f"{threads} cores (run.threads)"
        if fits := self._pool.room(threads):
            self._had_room_at = now
        elif now - self._had_room_at > patience:
            raise InputError(
                f"a chain needs {need} on one node, but the most that any has free is "
                f"{max(self._pool.node_cores, default=0)}, after run.cluster_wait ({patience:g} s)"
            )
        if (waited := now - self._had_workers_at) > patience + STARTS_MAY_FAIL_FOR:
            raise PcatdeError(f"Ray has free cores, but started no worker on them in {waited:.0f} s")
        if not self._told_of_wait and (waited > MENTION_WAIT_AFTER or not fits):
            self._told_of_wait = True
            run.tell(
                "waiting for workers to start"
                if fits
                else f"waiting up to {patience:g} s for a node with {need} free, or for one to join"
            )
