"""What a coordinator asks of a worker. A task holds all that it needs, so any worker can repeat it."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.state import State

if TYPE_CHECKING:
    from pcatde_dist.sampler.chain import Sampler


class Task(NamedTuple):
    chain: int
    seed: int
    state: State | None  # None for a chain that has not started
    draws: int
    marginalize: bool
    catalogs: range  # which of the draws keep theirs


class Result(NamedTuple):
    state: State
    values: dict[str, NDArray[Any]]
    catalogs: list[Catalog]
    seconds: float  # by the clock


def perform(sampler: "Sampler", task: Task) -> Result:
    state = sampler.start(task.seed, task.chain) if task.state is None else task.state
    started = time.monotonic()
    state, draws = sampler.advance(state, task.draws, marginalize=task.marginalize)
    return Result(state, draws.values, [draws.catalogs[i] for i in task.catalogs], time.monotonic() - started)
