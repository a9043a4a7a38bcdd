"""Leapfrog trajectories over a Gaussian, which keep it exactly and so need no Metropolis test.

With the precision A and a step h, leapfrog keeps x'Ax + p'(1 - h^2 A / 4)^-1 p. So the momentum p has the
covariance 1 - h^2 A / 4, whatever the Gaussian's mean, and a chain can carry it from one trajectory to the
next. In the middle of a drift it is a unit normal, and is drawn anew there (Leimkuhler and Matthews 2013).
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal
from scipy.special import binom

from pcatde_dist.arrays import Floats
from pcatde_dist.render.fields.beyond import Beyond
from pcatde_dist.render.fields.conditional import Conditional

STEP = 1.55  # times the highest frequency. Any under 2 is stable
LENGTH, MOST_STEPS = 3.0, 12  # nearly half a period, where the fields are the same everywhere
LANCZOS_STEPS = 16
ROOT_TERMS = 10  # which give a momentum's variance to a hundred-thousandth


class Leapfrog:
    """`scales` are factors on the bands' weights."""

    def __init__(self, coordinates: Conditional | Beyond) -> None:
        self._coordinates, self._highest_frequency = coordinates, _highest_eigenvalue(coordinates) ** 0.5

    def step(self, scales: Sequence[float]) -> float:
        return float(STEP / self._highest_frequency / max(*scales, 1) ** 0.5)

    def momentum(self, scales: Sequence[float], rng: np.random.Generator) -> Floats:
        """The root of its covariance is a binomial series about the middle of its spectrum."""
        middle, share = 1 - STEP**2 / 8, self.step(scales) ** 2 / 4
        term = total = self._coordinates.noise(rng)
        for factor in binom(0.5, range(1, ROOT_TERMS)).tolist():
            term = ((1 - middle) * term - share * self._coordinates.times(term, scales)) / middle
            total = total + factor * term
        return np.asarray(middle**0.5 * total)

    def drift(
        self, momentum: Floats, gradient: Floats, scales: Sequence[float], rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The change of the coordinates, and the momentum before the last half of a kick."""
        step, fresh = self.step(scales), self._coordinates.noise(rng)
        change = step / 2 * (momentum + step / 2 * gradient + fresh)
        for _ in range(min(max(round(LENGTH / step), 2), MOST_STEPS) - 1):
            fresh += step * (gradient - self._coordinates.times(change, scales))
            change += step * fresh
        return change, fresh


def _highest_eigenvalue(coordinates: Conditional | Beyond) -> float:
    """Of the precision, by Lanczos's method, which finds even a lone mode far above the rest."""
    vector, before = coordinates.noise(np.random.default_rng(0)), np.zeros(1, np.float32)
    diagonal, beside = [], []
    for _ in range(LANCZOS_STEPS):
        beside.append(float(np.linalg.norm(vector)) + 1e-30)
        vector = vector / beside[-1]
        product = coordinates.times(vector)
        diagonal.append(float(product @ vector))
        vector, before = product - diagonal[-1] * vector - beside[-1] * before, vector
    return float(eigvalsh_tridiagonal(diagonal, beside[1:])[-1])
