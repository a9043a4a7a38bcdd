"""A Hamiltonian move of the backgrounds, the templates and the modes up to some order.

The state's terms change in place. `gradient` is that of the log likelihood by all the linear terms.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pcatde_dist.arrays import Floats
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.sampler.diffuse.curvature import Curvature, Sums
from pcatde_dist.sampler.diffuse.hamiltonian import STEP, trajectory
from pcatde_dist.sampler.threads import SERIAL, Threads

RADIANS = 1.0  # that a long trajectory turns its slowest direction
MOST_STEPS = 12  # at the full order; more below it, where they cost less
MOST_ITERATIONS = 400
THREADED_ORDER = 40


class Whitened(NamedTuple):
    """The terms' Gaussian, in units of `width`, which bring its precision's eigenvalues under about 1."""

    width: Floats
    times: Callable[[Floats], Floats]
    from_prior: Floats  # the prior's part of the precision
    prior_gradient: Floats


class Octave:
    """The modes up to `below` move too, but others see to their slow directions."""

    def __init__(
        self, terms: LinearTerms, sums: list[Sums], order: int, below: int, threads: Threads
    ) -> None:
        threads = threads if order >= THREADED_ORDER else SERIAL
        self._terms, self.curvature = terms, Curvature(terms, sums, order, np.float32, threads)
        self._places = self.curvature.places
        self._own = ~np.isin(self._places, terms.up_to(below))
        self._most_steps = round(MOST_STEPS * terms.order / order)

    def overrelax(self, state: State, gradient: Floats, rng: np.random.Generator) -> None:
        """A short trajectory, which takes the modes that the data constrain across their mean."""
        self._travel(state, self._whiten(state), gradient, 1, rng)

    def redraw(self, state: State, gradient: Floats, rng: np.random.Generator) -> None:
        """A long one, which also moves those that only the prior holds. It keeps their `gradient` true."""
        whitened = self._whiten(state)
        slowest = float(whitened.from_prior[self._own].min()) ** 0.5
        steps = int(np.ceil(RADIANS / max(STEP * slowest, RADIANS / self._most_steps)))
        if (change := self._travel(state, whitened, gradient, steps, rng)) is not None:
            gradient[self._places] -= self.curvature.times(change, *band_factors(state))

    def descend(self, state: State, gradient: Floats) -> None:
        """Adds about the ridge fit to the residual, for burn-in: trajectories fail from far away."""
        width, times, _, _ = self._whiten(state)
        precision = LinearOperator((len(width),) * 2, lambda v: times(v.astype(np.float32)), dtype=float)
        force = width * gradient[self._places]
        change, _ = cg(precision, force, atol=0.03 * len(width) ** 0.5, rtol=1e-6, maxiter=MOST_ITERATIONS)
        state["linear"][self._places] += width * change.astype(np.float32)

    def _travel(
        self, state: State, whitened: Whitened, gradient: Floats, steps: int, rng: np.random.Generator
    ) -> Floats | None:
        """The change that it made, if any."""
        width, times, _, prior_gradient = whitened
        change = trajectory(times, width * gradient[self._places] + prior_gradient, steps, rng)
        if change is not None:
            change = width * change
            state["linear"][self._places] += change
        return change

    def _whiten(self, state: State) -> Whitened:
        factors = band_factors(state)
        mean, prior = (part[self._places] for part in self._terms.prior(*spectrum_of(state)))
        width = ((prior + self.curvature.ceiling(*factors)) ** -0.5).astype(np.float32)
        from_prior = (prior * width * width).astype(np.float32)

        def times(vector: Floats) -> Floats:
            return width * self.curvature.times(width * vector, *factors) + from_prior * vector

        return Whitened(width, times, from_prior, width * prior * (mean - state["linear"][self._places]))
