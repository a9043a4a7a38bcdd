"""Resolved sources go onto empty rows of the list, or off their own. The prior alone decides."""

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import log_intensity
from pcatde_dist.model.state import Shaped, State

NEAREST = 3  # each picks one of so many listed places


class Claims:
    def __init__(self, problem: Problem) -> None:
        assert problem.known
        self._problem, self._identities = problem, np.flatnonzero(problem.may_be_empty).astype(np.int32)
        self._places = KDTree(np.column_stack([problem.known.x, problem.known.y])[self._identities - 1])

    def step(self, state: State, rng: np.random.Generator) -> None:
        resolved, most = Shaped.resolved(state), min(NEAREST, len(self._identities))
        rows = rng.permutation(len(resolved.x))
        near = self._places.query(np.column_stack(resolved[:2])[rows], range(1, most + 1))[1]
        # Of those that pick one place, the first has it. That does not depend on who holds what.
        picked, first = np.unique(
            near[range(len(rows)), rng.integers(most, size=len(rows))], return_index=True
        )
        rows, picked = rows[first], self._identities[picked]
        held = resolved.identity[rows]
        is_free = (held == picked) | (held == 0) & ~np.isin(picked, Shaped.of(state).identity)
        rows, picked = rows[is_free], picked[is_free]
        listed, blind = (
            log_intensity(self._problem, state, resolved.take(rows)._replace(identity=identity))
            for identity in (picked, 0 * picked)
        )
        identity = resolved.identity.copy()
        identity[rows] = picked * (rng.logistic(size=len(rows)) + blind < listed)
        state["resolved.identity"] = identity
