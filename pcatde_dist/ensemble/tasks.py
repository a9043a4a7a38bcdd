"""What a coordinator asks of a worker. A task holds all that it needs, so any worker can repeat it."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.settled import Settled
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
    settled: Settled | None = None  # for a chain that has not started
    is_pilot: bool = False  # one round of the pilot chain, and no draws


class Result(NamedTuple):
    state: State
    values: dict[str, NDArray[Any]]
    catalogs: list[Catalog]
    seconds: float  # by the clock


def perform(sampler: "Sampler", task: Task) -> Result:
    if task.is_pilot:
        return Result(sampler.pilot(task.seed, task.state), {}, [], 0.0)
    state = sampler.start(task.seed, task.chain, task.settled) if task.state is None else task.state
    started = time.monotonic()
    state, draws = sampler.advance(state, task.draws, marginalize=task.marginalize)
    return Result(state, draws.values, [draws.catalogs[i] for i in task.catalogs], time.monotonic() - started)
