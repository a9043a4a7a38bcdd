"""Actors on Ray: as many as there are chains and cores for, replaced when they die."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import RayError, RayTaskError

from pcatde_dist.ensemble.actor import ChainActor, software
from pcatde_dist.ensemble.coordinator import Coordinator
from pcatde_dist.ensemble.hosting import require_temporary_space
from pcatde_dist.ensemble.tasks import Task
from pcatde_dist.errors import InputError, PcatdeError

# Until Ray learns that a node is lost, it places new actors there, and they die at once.
RESTART_PAUSE, STARTS_MAY_FAIL_FOR = 1.0, 120.0  # s
SETTLED_AFTER = 30.0  # s; until then, cores that look held by others may be those of our starting actors


class Call(NamedTuple):
    reference: Any
    run: Coordinator
    task: Task


@dataclass(eq=False)
class Worker:
    handle: Any
    threads: int
    introduction: Any  # a reference, until the actor has answered
    host: str = ""
    node: str = ""  # Ray's identifier
    calls: deque[Call] = field(default_factory=deque)  # the first is running
    since: float = 0.0  # when it began
    served: Coordinator | None = None  # the run of its last result, whose sampler is built
    lagging: bool = False


class Pool:
    def __init__(self, private: bool, actor: type = ChainActor) -> None:
        self.workers: list[Worker] = []
        self.threads = 1
        self.node_cores: list[int] = []  # those that no other job holds
        self._held_by_others: dict[str, int] = {}  # by node
        self._changed_at = -math.inf  # the nodes, or our actors
        self._private, self._start_after = private, 0.0
        self._failing_since: float | None = None
        self._actor: Any = ray.remote(actor)

    def survey(self) -> None:
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        totals = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes}
        if not self._private:
            self._count_others(totals, available_resources_per_node())  # type: ignore[no-untyped-call]
        self.node_cores = [cores - self._held_by_others.get(node, 0) for node, cores in totals.items()]

    def _count_others(self, totals: dict[str, int], available: dict[str, dict[str, float]]) -> None:
        """Cores that come free count at once, and those that are taken once nothing of ours is changing."""
        if self.workers and totals.keys() != self._held_by_others.keys():
            self._changed_at = time.monotonic()
        is_settled, ours = time.monotonic() - self._changed_at > SETTLED_AFTER, Counter[str]()
        for worker in self.workers:
            ours[worker.node] += worker.threads
        before, self._held_by_others = self._held_by_others, {}
        for node, cores in totals.items():
            free = int(available[node].get("CPU", 0)) if node in available else cores
            held = max(0, cores - free - ours[node])
            self._held_by_others[node] = held if is_settled else min(held, before.get(node, 0))

    def room(self, threads: int) -> int:
        return sum(cores // threads for cores in self.node_cores)

    def threads_for(self, chains: int) -> int:
        """The most that every chain can have at once."""
        return next((n for n in range(max(self.node_cores, default=0), 0, -1) if self.room(n) >= chains), 1)

    def resize(self, chains: int, threads: int | None) -> None:
        """Spare cores become threads. Actors that a cluster has no room for wait for nodes to join."""
        self.threads = threads or self.threads_for(chains)
        if self._private:
            self.threads = min(self.threads, max(self.node_cores, default=1))
        wanted = min(chains, self.room(self.threads)) if self._private else chains
        for worker in list(self.workers):
            surplus = worker.introduction is not None and len(self.workers) > wanted
            if not worker.calls and (worker.threads != self.threads or surplus):
                self.remove(worker)
        while len(self.workers) < wanted and time.monotonic() >= self._start_after:
            handle = self._actor.options(num_cpus=self.threads, max_restarts=0).remote(self.threads)
            self.workers.append(Worker(handle, self.threads, handle.introduce.remote()))
            self._changed_at = time.monotonic()

    def ready(self) -> list[Worker]:
        return [w for w in self.workers if w.introduction is None and w.threads == self.threads]

    def submit(self, worker: Worker, run: Coordinator, problem: Any, task: Task) -> None:
        if not worker.calls:
            worker.since = time.monotonic()
        worker.calls.append(Call(worker.handle.perform.remote([problem], task), run, task))

    def collect(self, timeout: float) -> None:
        """Wait for an answer, and hand every one that has come to its run."""
        awaited = {w.calls[0].reference: w for w in self.workers if w.calls}
        awaited |= {w.introduction: w for w in self.workers if w.introduction is not None}
        if not awaited:
            time.sleep(timeout)
        elif ray.wait(list(awaited), timeout=timeout)[0]:
            for reference in ray.wait(list(awaited), num_returns=len(awaited), timeout=0)[0]:
                worker = awaited[reference]
                (self._receive if worker.introduction is None else self._greet)(worker)

    def remove(self, worker: Worker, cause: str | None = None) -> None:
        """Only the task that was running takes the blame."""
        self.workers.remove(worker)
        self._changed_at = time.monotonic()
        ray.kill(worker.handle)
        for place, call in enumerate(worker.calls):
            call.run.retry(call.task, None if place else cause)

    def close(self) -> None:
        for worker in self.workers:
            ray.kill(worker.handle)

    def _greet(self, worker: Worker) -> None:
        try:
            worker.host, worker.node, theirs = ray.get(worker.introduction)
        except RayError as error:
            if self._private:
                require_temporary_space()
            now = time.monotonic()
            self._failing_since = now if self.ready() else self._failing_since or now
            self._start_after = now + RESTART_PAUSE
            raised = isinstance(error, RayTaskError) or getattr(error, "actor_init_failed", False)
            if raised or now - self._failing_since > STARTS_MAY_FAIL_FOR:
                raise PcatdeError(
                    f"a worker cannot start: {_cause(error)}\nEvery node needs {software()}"
                ) from error
            return self.remove(worker)
        if theirs != software():
            raise InputError(
                f"the node {worker.host} has {theirs}, but this one has {software()}. Ray's workers look in "
                "the working folder first, so a copy of pcatde_dist there has this effect too"
            )
        worker.introduction = self._failing_since = None

    def _receive(self, worker: Worker) -> None:
        reference, run, task = worker.calls[0]
        try:
            result = ray.get(reference)
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, PcatdeError):
                run.fail(error.cause)  # the sampler's own verdict, which a second try would repeat
            return self.remove(worker, f"{_cause(error)} (on {worker.host})")
        worker.calls.popleft()
        worker.since, worker.served, worker.lagging = time.monotonic(), run, False
        run.accept(task, result)


def _cause(error: RayError) -> str:
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {error.cause}"
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if raised := [line for line in lines if line.split(":")[0].endswith("Error")]:
        return raised[-1]
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "its node ran out of memory"
    return "its process was killed, ran out of memory or lost its node"
