"""One chain, as a pure function from state to state."""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import Shaped, State, stated_values
from pcatde_dist.sampler import registry
from pcatde_dist.sampler.fields.rounds import ROUNDS
from pcatde_dist.sampler.generator import pack_generator, unpack_generator
from pcatde_dist.sampler.start import Cooling, cooling_schedule, sweep_length
from pcatde_dist.sampler.threads import Threads, is_threaded
from pcatde_dist.sampler.update import Turn
from pcatde_dist.sampler.workspace import Workspace

SWEEPS_A_DRAW = 12


class Draws(NamedTuple):
    values: dict[str, NDArray[Any]]  # by variable, each with a leading draw axis
    catalogs: list[Catalog]  # one a draw, in float32


class Sampler:
    """Holds a problem's tables and working memory. No draw depends on what it did before, or on `threads`.

    Its states are the model's, with the tuning and the random generator besides.
    """

    def __init__(self, problem: Problem, threads: int = 1) -> None:
        self.problem = problem
        self.workspace = Workspace(problem, Threads(threads if is_threaded(problem) else 1))
        of_sources = registry.make_updates(problem, registry.SOURCE_UPDATES)
        of_maps = registry.make_updates(problem, registry.MAP_UPDATES)
        self.updates, self._start_order = of_sources + of_maps, of_maps + of_sources
        self.variables = registry.variables_of(problem, self.updates)
        self._first = stated_values(problem)
        for update in self.updates:
            self._first |= update.first()
        lengths, periods, start_periods = zip(*(update.pace() for update in self.updates), strict=True)
        length, period, self._start_period = min(lengths), max(periods), max(start_periods)
        self._turns = [
            Turn(n, length, major=n % period == 0, ends_draw=n + length >= SWEEPS_A_DRAW)
            for n in range(0, SWEEPS_A_DRAW, length)
        ]

    def completed(self, state: State) -> State:
        """A copy, with the first value of whatever it lacks. Ray's own arrays are read-only."""
        return {name: np.array(value) for name, value in (self._first | state).items()}

    def pilot(self, seed: int, state: State | None) -> State:
        """One more round of the pilot chain."""
        from pcatde_dist.sampler.fields.pilot import pilot_round

        return pilot_round(self, seed, state)

    def settle(self, seed: int) -> Settled | None:
        """The whole pilot chain: the strengths of the noise and the fields, which the chains then keep."""
        state = None
        for _ in range(ROUNDS if self.problem.fields else 0):
            state = self.pilot(seed, state)
        return Settled.of(state) if state else None

    def start(self, seed: int, chain: int, settled: Settled | None = None) -> State:
        """With nothing `settled`, it settles them itself, to the same values in any chain."""
        state, rng = self.first_state(settled or self.settle(seed)), np.random.default_rng([seed, chain])
        self.cool(state, cooling_schedule(self.workspace.residual.problem, rng), rng)
        return self.begun(state, rng)

    def first_state(self, settled: Settled | None) -> State:
        state = self.completed(self.with_settled(settled) if settled else {})
        self.workspace.rebuild(state)
        self._marginalize(state)
        return state

    def with_settled(self, settled: Settled) -> State:
        """The entries that hold them, and fields of zero."""
        return settled.as_state() | {"field": np.zeros(Fields(self.problem, settled).sd.shape, np.float32)}

    def cool(self, state: State, schedule: list[Cooling], rng: np.random.Generator) -> None:
        length = sweep_length(self.problem)
        for n, cooling in enumerate(schedule):
            turn = Turn(n, length, major=n % self._start_period == 0, cooling=cooling)
            if turn.major:
                self._raise_noise(state, cooling)
            for update in self._start_order:
                update.step(state, self.workspace, rng, turn)
        state["error_scale"][:] = 1

    def begun(self, state: State, rng: np.random.Generator) -> State:
        """Ready for `advance`."""
        self.workspace.rebuild(state)
        for update in self.updates:
            update.begin(state, self.workspace, rng)
        return state | {"generator": pack_generator(rng)}

    def advance(self, state: State, draws: int, marginalize: bool = False) -> tuple[State, Draws]:
        """`marginalize` first sets the linear terms to their ridge solution, which only burn-in may do."""
        state, rows, catalogs = self.completed(state), [], []
        rng = unpack_generator(state["generator"])
        for n in range(draws):
            began = time.process_time()
            self.workspace.rebuild(state)
            if marginalize and n == 0:
                self._marginalize(state)
            for turn in self._turns:
                for update in self.updates:
                    update.step(state, self.workspace, rng, turn)
            columns = Shaped.of(state).catalog.columns().values()
            catalogs.append(Catalog(*(values.astype(np.float32) for values in columns)))
            rows.append(self._record(state, began))
        values = {name: np.array([row[name] for row in rows]) for name in self.variables}
        return state | {"generator": pack_generator(rng)}, Draws(values, catalogs)

    def _raise_noise(self, state: State, cooling: Cooling) -> None:
        state["error_scale"][:] = cooling.error_scale
        self.workspace.rebuild(state)

    def _marginalize(self, state: State) -> None:
        for update in self.updates:
            update.marginalize(state, self.workspace)

    def _record(self, state: State, began: float) -> dict[str, NDArray[Any]]:
        row: dict[str, Any] = {"chi2": self.workspace.residual.chi2()}
        for update in self.updates:
            row |= update.record(state, self.workspace)
        row["time"] = time.process_time() - began
        return {name: np.array(row[name], variable.dtype) for name, variable in self.variables.items()}
