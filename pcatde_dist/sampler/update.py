"""The one interface through which a chain knows its updates."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State
from pcatde_dist.sampler.start import Cooling
from pcatde_dist.variables import Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.workspace import Workspace


class Turn(NamedTuple):
    """One pass through the updates, which holds one sweep of the sources."""

    number: int  # of the sweeps before it, in its draw or in the start
    length: float = 1  # in usual sweeps
    major: bool = True  # whether the updates that are too costly for every turn take this one
    ends_draw: bool = False
    cooling: Cooling | None = None  # only in a chain's start, whose steps need not be exact


class Pace(NamedTuple):
    """What an update asks of the turns. The chain takes the shortest length and the longest periods."""

    length: int = 2  # the most sweeps that a turn should join
    period: int = 1  # sweeps from one major turn to the next
    start_period: int = 1  # the same, in the start


class Update(ABC):
    """Moves some of the state, and leaves `model.posterior.log_posterior` invariant.

    The coordinator makes one too, to read its variables. So `__init__` is quick, and whatever imports numba
    is imported on first use. No draw may depend on what the object did before that draw.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def variables(self) -> Variables:
        """What it adds to the store."""
        return {}

    def first(self) -> State:
        """Its entries of a new chain's state, if not the stated values. A stored state gains any it lacks."""
        return {}

    @abstractmethod
    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        """Changes the state, and keeps the workspace's residual true to it."""

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        """The values of its variables, after a draw."""
        return {name: state[name] for name in self.variables()}

    def marginalize(self, state: State, workspace: "Workspace") -> None:  # noqa: B027
        """May jump to its best values given the rest. Only the start and burn-in ask for that."""

    def begin(self, state: State, workspace: "Workspace", rng: np.random.Generator) -> None:  # noqa: B027
        """May take a rough draw once a chain has cooled, if its exact steps would fail from where it is."""

    def pace(self) -> Pace:
        return Pace()
