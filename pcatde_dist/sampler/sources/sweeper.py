"""Hands the state's priors and tuning to the kernels, for one sweep after another."""

from collections.abc import Sequence

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import Sources, State
from pcatde_dist.sampler import tuning
from pcatde_dist.sampler.sources import scales
from pcatde_dist.sampler.sources.domain import domain_tables, set_proposal_density
from pcatde_dist.sampler.sources.prior import PriorTables
from pcatde_dist.sampler.sources.sweep import MOVES, SweepTables
from pcatde_dist.sampler.sources.tiling import Tiling
from pcatde_dist.sampler.start import Cooling
from pcatde_dist.sampler.workspace import Workspace


class Sweeper:
    def __init__(self, problem: Problem) -> None:
        self._problem, self.moves = problem, MOVES
        turns = [move.turns(problem) for move in MOVES]
        evenly = sorted(((n + 0.5) / count, move) for move, count in enumerate(turns) for n in range(count))
        self.cycle = np.array([move for _, move in evenly])
        self._priors, self._scales = PriorTables(problem), scales.make_scales(problem)
        self._domain, self._steps = domain_tables(problem), np.zeros(len(MOVES), np.float32)
        self._proposal_density: Floats = np.zeros(0)  # that the domain's tables hold

    def set_tuning(self, steps: Sequence[float], proposal_density: Floats) -> None:
        self._steps[:] = steps
        if not np.array_equal(self._proposal_density, proposal_density):
            self._proposal_density = proposal_density
            set_proposal_density(self._domain, tuning.by_pixel(self._problem, proposal_density))

    def sweep(
        self,
        state: State,
        workspace: Workspace,
        rng: np.random.Generator,
        cooling: Cooling | None,
        tally: Ints,
    ) -> Sources:
        tables = self.tables(state, workspace, cooling)
        return workspace.derived(Tiling).sweep(Sources.of(state), int(state["tile_side"]), tables, rng, tally)

    def tables(self, state: State, workspace: Workspace, cooling: Cooling | None) -> SweepTables:
        maps = workspace.residual.flat
        maps.layouts["weight_scale"] = cooling.error_scale**-2 if cooling else band_factors(state).weight
        if self._priors.follow(state) and len(self._problem.bands) > 1:
            self._scales["colors"] = self._priors.prior["colors"]
        prior, scaled = self._priors.prior, self._scales
        if cooling:
            prior, scaled = self._priors.while_cooling(cooling), scales.while_cooling(scaled, cooling)
        return SweepTables(maps, self._domain, prior, self._priors.known, scaled, self.cycle, self._steps)
