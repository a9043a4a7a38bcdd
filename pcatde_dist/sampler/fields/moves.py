"""The exact moves of the Gaussian fields: Hamiltonian trajectories, and draws of their means."""

from functools import cached_property

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.render.fields.beyond import Beyond
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.sampler.diffuse.hamiltonian import trajectory
from pcatde_dist.sampler.metropolis import OVERSHOOT, overrelaxed
from pcatde_dist.sampler.residual import Residual

POWER_ITERATIONS = 10
MOST_STEPS = 6
FEW_SITES = 3e4  # with more, shorter steps keep the error in the energy, which goes as their eighth power


class Trajectories:
    def __init__(self, coordinates: Conditional | Beyond) -> None:
        self._coordinates, vector = coordinates, coordinates.noise(np.random.default_rng(0))
        for _ in range(POWER_ITERATIONS):
            vector = coordinates.times(vector / np.linalg.norm(vector))
        # It is 1 where the fields are the same everywhere.
        self.highest_frequency = float(np.linalg.norm(vector) ** 0.5)

    def __call__(self, gradient: Floats, scales: list[float], rng: np.random.Generator) -> Floats | None:
        """The change of the coordinates, if it is accepted."""
        frequency = (
            self.highest_frequency * max(*scales, 1) ** 0.5 * max(gradient.size / FEW_SITES, 1) ** (1 / 8)
        )
        change = trajectory(
            lambda vector: self._coordinates.times(vector, scales) / frequency**2,
            gradient / frequency,
            min(max(round(frequency), 1), MOST_STEPS),
            rng,
            self._coordinates.noise(rng),
        )
        return None if change is None else change / frequency


class FieldMoves:
    def __init__(self, residual: Residual) -> None:
        self._residual, self.conditional = residual, residual.conditional

    @cached_property
    def _everywhere(self) -> Trajectories:
        return Trajectories(self.conditional)

    @cached_property
    def _beyond(self) -> tuple[Beyond, Trajectories] | None:
        beyond = Beyond(self.conditional)
        return (beyond, Trajectories(beyond)) if beyond.octaves else None

    def travel(self, state: State, rng: np.random.Generator) -> None:
        weighted, scales = self._weighted(state)
        change = self._everywhere(self.conditional.gradient(weighted, state["field"]), scales, rng)
        if change is not None:
            self._residual.shift_fields(state, self.conditional.change(change))

    def travel_beyond(self, state: State, rng: np.random.Generator) -> None:
        """Of a strong cloud, where there are no data."""
        if not self._beyond:
            return
        (beyond, trajectories), (weighted, scales) = self._beyond, self._weighted(state)
        backgrounds, of_terms = self._residual.terms.backgrounds, np.zeros_like(state["linear"])
        gradient = beyond.gradient(weighted, state["field"], state["linear"][backgrounds])
        if (change := trajectories(gradient, scales, rng)) is not None:
            of_fields, of_terms[backgrounds] = beyond.change(change)
            self._residual.shift(state, of_terms)
            self._residual.shift_fields(state, of_fields)

    def _weighted(self, state: State) -> tuple[list[Floats], list[float]]:
        """The weighted residuals under the state's error scales, and the factors on the weights."""
        scales = band_factors(state).weight.tolist()
        return [scale * image for scale, image in zip(scales, self._residual.weighted, strict=True)], scales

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
