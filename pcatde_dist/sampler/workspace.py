"""A chain's working memory, and the one place that rebuilds what follows from the settled noise."""

from collections.abc import Callable
from typing import Any, TypeVar

from pcatde_dist.model.fields.settled import SETTLED
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.response import fields_of
from pcatde_dist.model.state import State
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.threads import Threads

Derived = TypeVar("Derived")


class Workspace:
    residual: Residual  # as of the last `rebuild`, which may have replaced it

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self._problem, self._threads = problem, threads
        self._settled: bytes | None = None
        self._derived: dict[Callable[[Residual], Any], Any] = {}

    def rebuild(self, state: State) -> None:
        settled = b"".join(state[name].tobytes() for name in SETTLED if name in state)
        if settled != self._settled:
            fields = fields_of(self._problem, state)
            self.residual = Residual(fields.problem if fields else self._problem, self._threads, fields)
            self._settled, self._derived = settled, {}
        self.residual.recompute(state)

    def derived(self, build: Callable[[Residual], Derived]) -> Derived:
        """`build(residual)`, which is kept for as long as the settled noise is."""
        if build not in self._derived:
            self._derived[build] = build(self.residual)
        found: Derived = self._derived[build]
        return found
