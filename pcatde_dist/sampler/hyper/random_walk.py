"""A Metropolis walk on a few hyperparameters, which see the catalogue only through a few sums."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import subkernel
from pcatde_dist.model.hyperpriors import Normal, normal_hyperpriors
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State, stated_values
from pcatde_dist.variables import Variables


class Steps(NamedTuple):
    """Each goes either way along a direction, by up to a length that is log-uniform. So it is symmetric."""

    directions: Floats
    uniforms: Floats  # [pass, direction]: for the length, the way along it and the decision
    log_shortest: float
    log_longest: float
    weights: Floats  # of the hyperprior, a `Normal`
    offsets: Floats


class Walker(ABC):
    """Some entries of the state, which walk as one vector."""

    names: ClassVar[tuple[str, ...]]
    period: ClassVar[int] = 1  # sweeps from one walk to the next

    def __init__(self, problem: Problem) -> None:
        self.problem, self.stated = problem, stated_values(problem)
        edges = accumulate((self.stated[name].size for name in self.names), initial=0)
        self._places = [slice(*ends) for ends in pairwise(edges)]
        free = self.free()
        self.axes, joint = np.eye(len(free))[free], self.joint_directions().reshape(-1, len(free) or 1) * free
        self.joint = joint[joint.any(1)]
        self._directions = np.vstack([self.axes, self.joint])

    @abstractmethod
    def free(self) -> Bools:
        """Which elements of the vector are inferred. Each is a direction of the walk."""

    def moves(self) -> bool:
        return len(self.axes) > 0

    def joint_directions(self) -> Floats:
        """More directions, which move several elements at once."""
        return np.zeros(0)

    def log_lengths(self, log_root_count: float) -> tuple[float, float]:
        """From what all the sources together allow, up to the hyperprior's width, where few inform it."""
        return -log_root_count, 1.0

    @abstractmethod
    def run(self, state: State, vector: Floats, steps: Steps) -> None:
        """Calls its kernel, which moves `vector`."""

    @abstractmethod
    def variables(self) -> Variables: ...

    @abstractmethod
    def record(self, state: State) -> dict[str, Any]: ...

    def step(self, state: State, uniforms: Floats, rng: np.random.Generator) -> None:
        """The walk, and any draws that go with it."""
        self.walk(state, uniforms)

    def walk(self, state: State, uniforms: Floats) -> None:
        vector = np.concatenate([state[name] for name in self.names], axis=None)
        lengths = self.log_lengths(0.5 * math.log(len(state["x"]) + 1))
        self.run(state, vector, Steps(self._directions, uniforms, *lengths, *self._prior))
        for name, place in zip(self.names, self._places, strict=True):
            state[name] = vector[place].reshape(self.stated[name].shape)

    @cached_property
    def _prior(self) -> Normal:
        priors = normal_hyperpriors(self.problem)
        weights, offsets = zip(*(priors[name] for name in self.names), strict=True)
        return Normal(np.ascontiguousarray(block_diag(*weights)), np.concatenate(offsets))


def metropolis_walk(log_likelihood: Callable[[Any, Floats], float]) -> Callable[[Any, Floats, Steps], None]:
    """For kernels: the walk on `log_likelihood(sums, vector)` and the hyperprior."""

    @subkernel
    def walk(sums: Any, vector: Floats, steps: Steps) -> None:
        trial, present = vector.copy(), log_likelihood(sums, vector) + _log_hyperprior(steps, vector)
        for draws in steps.uniforms:
            for d in range(len(draws)):
                log_length = steps.log_shortest + draws[d, 0] * (steps.log_longest - steps.log_shortest)
                length = math.exp(log_length) * (2 * draws[d, 1] - 1)
                for j in range(len(vector)):
                    trial[j] = vector[j] + length * steps.directions[d, j]
                proposed = log_likelihood(sums, trial) + _log_hyperprior(steps, trial)
                if math.log(draws[d, 2]) < proposed - present:
                    present = proposed
                    for j in range(len(vector)):
                        vector[j] = trial[j]

    return walk


@subkernel
def _log_hyperprior(steps: Steps, vector: Floats) -> float:
    value = 0.0
    for i in range(len(steps.offsets)):
        off = -steps.offsets[i]
        for j in range(len(vector)):
            off += steps.weights[i, j] * vector[j]
        value -= 0.5 * off * off
    return value
