"""The exact moves of the Gaussian fields: Hamiltonian trajectories, and draws of their means."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.render.fields.beyond import Beyond
from pcatde_dist.sampler.fields.leapfrog import Leapfrog
from pcatde_dist.sampler.fields.update import MOMENTA
from pcatde_dist.sampler.metropolis import OVERSHOOT, overrelaxed
from pcatde_dist.sampler.residual import Residual


class FieldMoves:
    def __init__(self, residual: Residual) -> None:
        self._residual, self.conditional = residual, residual.conditional

    @cached_property
    def _everywhere(self) -> Leapfrog:
        return Leapfrog(self.conditional)

    @cached_property
    def _beyond(self) -> tuple[Beyond, Leapfrog] | None:
        beyond = Beyond(self.conditional)
        return (beyond, Leapfrog(beyond)) if beyond.octaves else None

    def travel(self, state: State, rng: np.random.Generator) -> None:
        def gradient(weighted: list[Floats]) -> Floats:
            return self.conditional.gradient(weighted, state["field"])

        def shift(change: Floats) -> None:
            self._residual.shift_fields(state, self.conditional.change(change))

        self._trajectory(state, MOMENTA[0], self._everywhere, gradient, shift, rng)

    def travel_beyond(self, state: State, rng: np.random.Generator) -> None:
        """Of a strong cloud, where there are no data."""
        if not self._beyond:
            return
        (beyond, leapfrog), backgrounds = self._beyond, self._residual.terms.backgrounds

        def gradient(weighted: list[Floats]) -> Floats:
            return beyond.gradient(weighted, state["field"], state["linear"][backgrounds])

        def shift(change: Floats) -> None:
            of_terms = np.zeros_like(state["linear"])
            of_fields, of_terms[backgrounds] = beyond.change(change)
            self._residual.shift(state, of_terms)
            self._residual.shift_fields(state, of_fields)

        self._trajectory(state, MOMENTA[1], leapfrog, gradient, shift, rng)

    def _trajectory(
        self,
        state: State,
        name: str,
        leapfrog: Leapfrog,
        gradient: Callable[[list[Floats]], Floats],
        shift: Callable[[Floats], None],
        rng: np.random.Generator,
    ) -> None:
        scales = band_factors(state).weight.tolist()

        def force() -> Floats:
            return gradient(
                [scale * image for scale, image in zip(scales, self._residual.weighted, strict=True)]
            )

        # An inferred error scale changes the momentum's distribution, so the old one cannot be kept.
        is_kept = "error_scale" not in self._residual.problem.inferred
        momentum = state[name] if is_kept and state[name].size else leapfrog.momentum(scales, rng)
        change, momentum = leapfrog.drift(momentum, force(), scales, rng)
        shift(change)
        if is_kept:
            state[name] = momentum + leapfrog.step(scales) / 2 * force()

    def level_off(self, state: State, rng: np.random.Generator) -> None:
        """Over-relaxes the mean of each compensating layer against the backgrounds, which leaves the maps.

        More faint sources sink those layers, and this passes that on to the backgrounds.
        """
        residual, conditional = self._residual, self.conditional
        assert residual.compensation
        backgrounds, of_background = (
            state["linear"][residual.terms.backgrounds],
            residual.problem.background_sd**-2.0,
        )
        for n in residual.compensation.layers:
            prior, levels = conditional.prior[n], conditional.maps.responses[:, n, 0].real.astype(float)
            precision = prior.sum(dtype=float) + of_background * levels @ levels
            gradient = of_background * levels @ backgrounds - np.sum(prior * state["field"][n], dtype=float)
            sd = precision**-0.5
            shift = sd * overrelaxed(sd * gradient, rng.standard_normal(), OVERSHOOT)
            state["field"][n] += shift
            backgrounds -= shift * levels
        residual.follow_fields(state)
