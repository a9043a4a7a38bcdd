"""A chain's working memory, and the one place that rebuilds what follows from the optics and the noise."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pcatde_dist.model.fields.settled import SETTLED
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.response import OPTICS, fields_of, with_optics
from pcatde_dist.model.state import State
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.threads import Threads

Derived = TypeVar("Derived")
OPTICS_KEPT = 2  # the present ones and a proposal's, so that a rejection builds no tables


class _Tables(NamedTuple):
    residual: Residual
    derived: dict[Callable[[Residual], Any], Any]


class Workspace:
    """To change a beam or an offset, an update changes the state and calls `rebuild`."""

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self._problem, self._threads = problem, threads
        self._by_optics: dict[bytes, _Tables] = {}  # the last is in use
        self._tables: _Tables

    @property
    def residual(self) -> Residual:
        """As of the last `rebuild`, which may have replaced it."""
        return self._tables.residual

    def rebuild(self, state: State) -> None:
        key = b"".join(state[name].tobytes() for name in (*OPTICS, *SETTLED) if name in state)
        if key not in self._by_optics:
            self._by_optics = dict(list(self._by_optics.items())[1 - OPTICS_KEPT :])
            fields = fields_of(self._problem, state)
            problem = fields.problem if fields else with_optics(self._problem, state)
            self._by_optics[key] = _Tables(Residual(problem, self._threads, fields), {})
        self._tables = self._by_optics[key] = self._by_optics.pop(key)
        self.residual.recompute(state)

    def derived(self, build: Callable[[Residual], Derived]) -> Derived:
        """`build(residual)`, which is kept for as long as the optics and the settled noise are."""
        residual, derived = self._tables
        if build not in derived:
            derived[build] = build(residual)
        found: Derived = derived[build]
        return found
