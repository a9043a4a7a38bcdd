"""One chain, as a pure function from state to state."""

import time
from typing import Any

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.variables import MOVES, variables
from pcatde_dist.sampler.moves.error_scale import update_error_scales
from pcatde_dist.sampler.moves.field_color import update_colors
from pcatde_dist.sampler.moves.linear import linear_moves
from pcatde_dist.sampler.moves.population import Population
from pcatde_dist.sampler.moves.spectrum import first_spectrum
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.rules import make_rules
from pcatde_dist.sampler.start import cooling, first_sources
from pcatde_dist.sampler.state import FLUX, ChainState, Draws, X, Y, pack_generator, unpack_generator
from pcatde_dist.sampler.sweep import Setting
from pcatde_dist.sampler.terrain import make_terrain, set_effort
from pcatde_dist.sampler.threads import Threads
from pcatde_dist.sampler.tiling import Sweeper
from pcatde_dist.sampler.tuning import effort_map, first_tuning, move_cycle

SWEEPS_A_DRAW = 12
START_PIXELS = 20_000
THREADED_PIXELS = 40_000  # on a smaller map, handing work over costs more than it saves


class Sampler:
    """Holds a problem's tables and working memory. No draw depends on what it did before, or on `threads`."""

    def __init__(self, problem: Problem, threads: int = 1) -> None:
        self.problem = problem
        self.moves = move_cycle(problem)
        large = problem.bands[0].image.size >= THREADED_PIXELS
        pool = Threads(threads if large else 1)
        self.residual = Residual(problem, pool)
        self._linear = linear_moves(self.residual)
        self._population = Population(problem)
        self._sweeper = Sweeper(problem, self.residual.canvas, pool)
        self._rules = make_rules(problem)
        self._terrain = make_terrain(problem)
        self._effort = np.zeros(0)  # that the terrain holds
        # Threads wait for each other between sweeps. Where little else moves there, two sweeps run as one.
        self._joined = 2 if large and not (problem.fourier or self._population.is_inferred) else 1

    def start(self, seed: int, chain: int) -> ChainState:
        state, rng = self._first_state(), np.random.default_rng([seed, chain])
        # Finding the right blends is worth more work, where the map is small enough to afford it.
        boost = np.clip(START_PIXELS / self.problem.domain.area, 1, 6)
        setting = self._setting(state | {"effort": boost * state["effort"]})
        if self.problem.inferred.fourier_rms:
            # A field that starts too weak is filled in with sources, which are slow to leave.
            state["spectrum"][0] = np.log(
                np.exp(state["spectrum"][0]) + np.nanstd(self.problem.bands[0].image)
            )
        stages = list(cooling(self.problem, rng))
        state["error_scale"][:] = stages[0].heat
        self.residual.rebuild(state)
        self._linear.marginalize(state)
        for n, stage in enumerate(stages):
            if n % self._linear.start_period == 0:
                state["error_scale"][:] = stage.heat
                self.residual.rebuild(state)
                self._renew_linear(state, rng)
            else:
                self._linear.stir(state, rng, n)
            self._population.update(state, self._rules, rng, counts=False)
            self.residual.canvas.frames["weight_scale"] = stage.heat**-2
            self._sweep(state, setting._replace(rules=stage.apply(self._rules)), rng, _empty_tally())
        state["error_scale"][:] = 1
        return state | {"generator": pack_generator(rng)}

    def advance(self, state: ChainState, draws: int, marginalize: bool = False) -> tuple[ChainState, Draws]:
        """`marginalize` first sets the linear terms to their ridge solution, which only burn-in may do."""
        state = {name: np.array(value) for name, value in state.items()}
        setting = self._setting(state | {"effort": self._joined * state["effort"]})
        rng = unpack_generator(state["generator"])
        rows, catalogs = [], []
        for n in range(draws):
            began, tally = time.process_time(), _empty_tally()
            self._draw(state, setting, rng, tally, marginalize and n == 0)
            state["tally"] += tally
            sources = state["sources"].astype(np.float32)
            catalogs.append(Catalog(sources[:, X], sources[:, Y], self._fluxes(sources)))
            acceptance = tally[:, 1] / np.where(tally[:, 0], tally[:, 0], np.nan)
            rows.append(self._record(state) | {"acceptance": acceptance, "time": time.process_time() - began})
        declared = variables(self.problem)
        values = {name: np.array([row[name] for row in rows], declared[name].dtype) for name in declared}
        return state | {"generator": pack_generator(rng)}, Draws(values, catalogs)

    def _draw(
        self, state: ChainState, setting: Setting, rng: np.random.Generator, tally: Ints, marginalize: bool
    ) -> None:
        self.residual.rebuild(state)
        if marginalize:
            self._linear.marginalize(state)
        for n in range(0, SWEEPS_A_DRAW, self._joined):
            self._population.update(state, self._rules, rng)
            self._sweep(state, setting, rng, tally)
            if n % self._linear.period == 0:
                update_error_scales(self.problem, self.residual, state, rng)
                self._renew_linear(state, rng)
            else:
                self._linear.stir(state, rng, n)

    def _renew_linear(self, state: ChainState, rng: np.random.Generator) -> None:
        update_colors(self.problem, self.residual, state, rng)
        self._linear.renew(state, rng)

    def _sweep(self, state: ChainState, setting: Setting, rng: np.random.Generator, tally: Ints) -> None:
        state["sources"] = self._sweeper(state["sources"], int(state["tile_side"]), setting, rng, tally)

    def _first_state(self) -> ChainState:
        fourier = self.problem.fourier
        return {
            **first_tuning(self.problem),
            "spectrum": first_spectrum(self.problem),
            "fourier_color": np.array(fourier.colors if fourier else [1] * len(self.problem.bands), float),
            "sources": first_sources(self.problem),
            "linear": np.zeros(self.residual.terms.size),
            "population": self._population.first.copy(),
            "error_scale": np.ones(len(self.problem.bands)),
            "tally": _empty_tally(),
        }

    def _setting(self, state: ChainState) -> Setting:
        self._rules["step"] = state["steps"]
        if not np.array_equal(self._effort, state["effort"]):
            self._effort = state["effort"].copy()
            set_effort(self._terrain, effort_map(self.problem, self._effort))
        return Setting(self.residual.canvas, self._terrain, self._rules, self._population.known, self.moves)

    def _fluxes(self, sources: Floats) -> Floats:
        return sources[:, FLUX : FLUX + len(self.problem.bands)]

    def _record(self, state: ChainState) -> dict[str, Any]:
        sources, linear, terms = state["sources"], state["linear"].copy(), self.residual.terms
        identity = sources[:, -1] if self.problem.known else np.zeros(len(sources))
        known = sources[identity > 0][np.argsort(identity[identity > 0])]
        counted = sources[(sources[:, FLUX] >= np.float32(self.problem.sources.min_flux)) | (identity > 0)]
        return {
            "n_sources": len(counted),
            "total_flux": self._fluxes(counted).sum(0),
            "background": linear[terms.backgrounds],
            "template_amplitude": linear[terms.templates],
            "fourier_coefficient": terms.coefficients(linear),
            "chi2": self.residual.chi2(),
            "known_flux": self._fluxes(known),
            "known_x": known[:, X],
            "known_y": known[:, Y],
            "fourier_rms": np.exp(state["spectrum"][0]),
            "fourier_index": state["spectrum"][1],
            "fourier_color": state["fourier_color"].copy(),
            "error_scale": state["error_scale"].copy(),
            **self._population.record(state["population"], self._rules),
        }


def _empty_tally() -> Ints:
    return np.zeros((len(MOVES), 2), np.int64)
