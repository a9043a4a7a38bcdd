"""A Hamiltonian move of the backgrounds, the templates and the modes up to some order.

The state's terms change in place, and the log likelihood's `gradient` is kept true for those terms alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pcatde_dist.arrays import Floats
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.sampler.linear.curvature import Curvature, Sums
from pcatde_dist.sampler.moves.hamiltonian import STEP, trajectory
from pcatde_dist.sampler.state import ChainState, band_factors
from pcatde_dist.sampler.threads import SERIAL, Threads

RADIANS = 1.0  # that a thorough trajectory turns its slowest direction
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

    def move(self, state: ChainState, gradient: Floats, rng: np.random.Generator, thorough: bool) -> None:
        """Unless it is `thorough`, the trajectory just takes what the data hold across its mean."""
        width, times, from_prior, prior_gradient = self._whiten(state)
        slowest = float(from_prior[self._own].min()) ** 0.5
        steps = int(np.ceil(RADIANS / max(STEP * slowest, RADIANS / self._most_steps))) if thorough else 1
        change = trajectory(times, width * gradient[self._places] + prior_gradient, steps, rng)
        if change is not None:
            self._shift(state, gradient, width * change)

    def descend(self, state: ChainState, gradient: Floats) -> None:
        """Adds about the ridge fit to the residual, for burn-in: trajectories fail from far away."""
        width, times, _, _ = self._whiten(state)
        precision = LinearOperator((len(width),) * 2, lambda v: times(v.astype(np.float32)), dtype=float)
        force = width * gradient[self._places]
        change, _ = cg(precision, force, atol=0.03 * len(width) ** 0.5, rtol=1e-6, maxiter=MOST_ITERATIONS)
        self._shift(state, gradient, width * change.astype(np.float32))

    def _shift(self, state: ChainState, gradient: Floats, change: Floats) -> None:
        state["linear"][self._places] += change
        gradient[self._places] -= self.curvature.times(change, *band_factors(state))

    def _whiten(self, state: ChainState) -> Whitened:
        factors, (log_rms, index) = band_factors(state), state["spectrum"]
        mean, prior = (part[self._places] for part in self._terms.prior(np.exp(log_rms), index))
        width = ((prior + self.curvature.ceiling(*factors)) ** -0.5).astype(np.float32)
        from_prior = (prior * width * width).astype(np.float32)

        def times(vector: Floats) -> Floats:
            return width * self.curvature.times(width * vector, *factors) + from_prior * vector

        return Whitened(width, times, from_prior, width * prior * (mean - state["linear"][self._places]))
