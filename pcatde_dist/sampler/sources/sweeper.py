"""Hands the state's priors and tuning to the kernels, for one sweep after another."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import Sources, State
from pcatde_dist.sampler import registry, tuning
from pcatde_dist.sampler.sources import scales
from pcatde_dist.sampler.sources.domain import (
    DomainTables,
    domain_tables,
    margin_tables,
    set_proposal_density,
)
from pcatde_dist.sampler.sources.prior import PriorTables
from pcatde_dist.sampler.sources.sweep import MOVES, SweepTables
from pcatde_dist.sampler.sources.tiling import Tiling
from pcatde_dist.sampler.start import Cooling
from pcatde_dist.sampler.workspace import Workspace

MARGIN_MOVES = ("slide", "birth_death", "slide", "single")


class Sweeper:
    def __init__(self, problem: Problem) -> None:
        self._problem, self.moves = problem, MOVES
        turns = [move.turns(problem) for move in MOVES]
        evenly = sorted(((n + 0.5) / count, move) for move, count in enumerate(turns) for n in range(count))
        self.cycle = np.array([move for _, move in evenly])
        useful = [registry.MOVES.index(label) for label in MARGIN_MOVES]
        self._margin_cycle = np.array([move for move in useful if turns[move]], np.int64)
        self._priors, self._steps = PriorTables(problem), np.zeros(len(MOVES), np.float32)
        self._places = _places(problem)
        self._proposal_density: Floats = np.zeros(0)
        self._tuned: DomainTables | None = None  # the tables that hold that density
        self._crowding = lru_cache(1)(partial(_crowding, problem))

    def set_tuning(self, steps: Sequence[float], proposal_density: Floats) -> None:
        self._steps[:] = steps
        if not np.array_equal(self._proposal_density, proposal_density):
            self._proposal_density, self._tuned = proposal_density, None

    def sweep(
        self,
        state: State,
        workspace: Workspace,
        rng: np.random.Generator,
        cooling: Cooling | None,
        tally: Ints,
    ) -> Sources:
        tables = self.tables(state, workspace, cooling)
        sources = Sources.of(state)
        if self._places:
            sources = Sources._make(map(np.concatenate, zip(sources, self._places, strict=True)))
        swept = workspace.derived(Tiling).sweep(sources, int(state["tile_side"]), tables, rng, tally)
        workspace.residual.update_fields(state)
        return swept

    def sweep_margin(self, state: State, workspace: Workspace, rng: np.random.Generator) -> Sources:
        """With the fields held, since they would pin a source that the data barely see."""
        tables = self.tables(state, workspace, None)
        domain = workspace.derived(margin_tables)._replace(crowding=tables.domain.crowding)
        tables = self._holding_fields(tables)._replace(domain=domain, cycle=self._margin_cycle)
        side = math.ceil(tuning.TILE_FWHMS[0] * self._problem.fwhm)
        untallied = np.zeros((len(MOVES), 2), np.int64)
        return workspace.derived(Tiling).sweep(Sources.of(state), side, tables, rng, untallied)

    def tables(self, state: State, workspace: Workspace, cooling: Cooling | None) -> SweepTables:
        residual, bands = workspace.residual, len(self._problem.bands)
        domain, scaled = workspace.derived(domain_tables), workspace.derived(scales.make_scales)
        if domain is not self._tuned:
            set_proposal_density(domain, tuning.by_pixel(self._problem, self._proposal_density))
            self._tuned = domain
        if self._problem.lens:
            domain = domain._replace(crowding=self._crowding(*state["lens"]))
        self._priors.follow(state)
        prior = self._priors.prior
        if bands > 1:
            scaled["colors"] = prior["colors"]
        residual.scale_weights(cooling.error_scale**-2 if cooling else band_factors(state).weight)
        if cooling:
            prior = self._priors.while_cooling(cooling)
            scaled = scales.while_cooling(scaled, cooling.step_scale)
        tables = SweepTables(
            residual.flat, residual.mixing, domain, prior, self._priors.known, scaled, self.cycle, self._steps
        )
        is_noisier = cooling and cooling.error_scale > 1
        return self._holding_fields(tables) if is_noisier and self._problem.fields else tables

    def _holding_fields(self, tables: SweepTables) -> SweepTables:
        """With only the bands' planes, and only their own beams."""
        layouts = tables.maps.layouts[: len(self._problem.bands)].copy()
        layouts["beams"] = 1
        return tables._replace(
            maps=tables.maps._replace(layouts=layouts),
            scales=scales.of_bands_alone(tables.scales, len(layouts)),
        )


def _places(problem: Problem) -> Sources | None:
    """The listed ones that may be empty, as `sweep_block` takes them."""
    if not (problem.known and problem.infers_listing):
        return None
    rows = np.flatnonzero(problem.may_be_empty[1:])
    flux = np.zeros((len(rows), len(problem.bands)))
    return Sources(problem.known.x[rows], problem.known.y[rows], flux, -1 - rows.astype(np.int32))


def _crowding(problem: Problem, *place: float) -> Floats:
    lens = problem.lens
    assert lens
    return np.tensordot(lens.shares(np.array(place)), lens.crowding, 1).astype(np.float32)[lens.cells]
