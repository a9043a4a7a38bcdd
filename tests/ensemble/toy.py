"""A stand-in for the sampler whose mixing is known, and a loop that drives coordinators without Ray."""

import json
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from pcatde_dist.config.run import RunSettings
from pcatde_dist.ensemble.actor import ChainActor, software
from pcatde_dist.ensemble.coordinator import Coordinator
from pcatde_dist.ensemble.tasks import perform
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.chain import Draws
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from tests.store.examples import random_catalog, small_problem


@dataclass
class ToySampler:
    """Every number is an autoregression of unit variance that starts far from its mean."""

    problem: Problem = field(default_factory=small_problem)
    threads: int = 1
    memory: float = 0.5
    distance: float = 50.0
    spoil: object = None  # (chain, values of one draw) -> None

    def __post_init__(self):
        self.shapes = {name: variable.shape for name, variable in variables(self.problem).items()}
        self.edges = np.cumsum([0, *(int(np.prod(shape)) for shape in self.shapes.values())])

    def start(self, seed, chain, settled):
        position = np.full(self.edges[-1], self.distance * (1 + chain))
        return {"key": np.array([seed, chain, 0]), "position": position, "tunings": np.array(0)}

    def advance(self, state, draws, marginalize=False):
        (seed, chain, first), position = state["key"], state["position"] * (0.9 if marginalize else 1)
        rows, catalogs = [], []
        for draw in range(first, first + draws):
            rng = np.random.default_rng([seed, chain, draw, int(state["tunings"])])
            position = self.memory * position + np.sqrt(1 - self.memory**2) * rng.normal(size=position.size)
            parts = zip(self.shapes.items(), self.edges, self.edges[1:], strict=False)
            row = {name: position[a:b].reshape(shape).copy() for (name, shape), a, b in parts}
            row["n_sources"] = np.rint(abs(5 + row["n_sources"])).astype("int32")
            if self.spoil:
                self.spoil(chain, row)
            rows.append(row)
            catalogs.append(random_catalog(self.problem, rng, int(row["n_sources"])))
        after = state | {"key": np.array([seed, chain, first + draws]), "position": position}
        return after, Draws({name: np.array([row[name] for row in rows]) for name in self.shapes}, catalogs)


class ToyActor(ChainActor):
    def introduce(self):
        return "toy", "", software()

    def _build_sampler(self, reference):
        import ray

        return ToySampler(ray.get(reference))


def retune(problem, states):
    assert len({int(state["key"][2]) for state in states}) == 1, "chains must be tuned at one draw"
    return [state | {"tunings": state["tunings"] + 1} for state in states]


def coordinator(path, told=None, **settings):
    """For a new store or an existing one."""
    run, writer = RunSettings(**settings), StoreWriter(path)
    stored = {"run": json.loads(run.model_dump_json())}
    if writer.is_new:
        writer.create(small_problem(), variables(small_problem()), stored, run.chains)
    writer.record_settings(stored)
    return Coordinator(writer, open_store(path), run, (told if told is not None else []).append)


def work(run, sampler=None, seed=0, until=lambda run: False):
    """Carry out tasks in a random order and at a random pace."""
    rng, sampler, started = np.random.default_rng(seed), sampler or ToySampler(), []
    while not run.finished and not until(run):
        started += iter(lambda: run.next_task(seconds=rng.uniform(1, 100)), None)
        task = started.pop(rng.integers(len(started)))
        run.accept(task, perform(sampler, task)._replace(seconds=task.draws))
        run.step()
    return run


def tune_with_toy(monkeypatch):
    monkeypatch.setattr("pcatde_dist.ensemble.coordinator.tuning", SimpleNamespace(retune=retune))
