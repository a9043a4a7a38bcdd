"""Correlated noise, galaxies under the floor and the cloud, which are jointly Gaussian given the rest."""

from typing import TYPE_CHECKING

import numpy as np

from pcatde_dist.model.state import State
from pcatde_dist.sampler.update import Pace, Turn, Update

if TYPE_CHECKING:
    from pcatde_dist.sampler.workspace import Workspace

SWEEPS_A_TRAJECTORY = 3
MOMENTA = ("momentum.everywhere", "momentum.beyond")  # in a state. Each is empty until its first trajectory


class GaussianFields(Update):
    def first(self) -> State:
        return {name: np.zeros(0, np.float32) for name in MOMENTA if self.problem.fields}

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if not (self.problem.fields and state["field"].size):
            return
        from pcatde_dist.render.fields.conditional import Conditional
        from pcatde_dist.render.fields.noise_maps import mean_fields
        from pcatde_dist.sampler.fields.moves import FieldMoves

        moves, residual = workspace.derived(FieldMoves), workspace.residual
        if turn.cooling and turn.major:
            conditional = Conditional(moves.conditional.maps, turn.cooling.error_scale)
            mean = mean_fields(conditional, residual.with_fields(state))
            residual.shift_fields(state, mean - state["field"])
        elif not turn.cooling:
            if turn.ends_draw:
                moves.travel_beyond(state, rng)
            if turn.number % SWEEPS_A_TRAJECTORY == 0:
                moves.travel(state, rng)
            moves.level_off(state, rng)

    def begin(self, state: State, workspace: "Workspace", rng: np.random.Generator) -> None:
        if self.problem.fields and state["field"].size:
            from pcatde_dist.render.fields.noise_maps import draw_fields
            from pcatde_dist.sampler.fields.moves import FieldMoves

            residual = workspace.residual
            drawn = draw_fields(workspace.derived(FieldMoves).conditional, residual.with_fields(state), rng)
            residual.shift_fields(state, drawn - state["field"])
            state |= self.first()

    def pace(self) -> Pace:
        return Pace(length=1, start_period=3) if self.problem.fields else Pace()
