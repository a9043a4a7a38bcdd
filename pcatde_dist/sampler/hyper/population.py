"""The hyperparameters of the sources, given the catalogue."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State, stated_values
from pcatde_dist.sampler.hyper.colors import Colors
from pcatde_dist.sampler.hyper.counts import Counts
from pcatde_dist.sampler.hyper.known_fluxes import KnownFluxes
from pcatde_dist.sampler.hyper.listing import Listing
from pcatde_dist.sampler.update import Pace, Turn, Update
from pcatde_dist.variables import Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.workspace import Workspace

MOST_PASSES, MOST_STEPS = 8, 300
SWEEPS_A_FLOW = 6
NARROW = 0.2  # of the logarithm of a flux ratio


class Population(Update):
    """The counts walk without their mean, which is drawn last. So the listing, which needs it, goes first."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._counts = Counts(problem)
        # With many bands, a birth whose colours scatter widely never fits them all.
        self._starts_narrow = problem.sources.tapers_correlations
        # The sources that a start finds first may be mostly rare ones, which would widen the usual colours.
        self._waits = self._starts_narrow or problem.sources.band_weights is not None
        self._colors_flow = _infers_all_colors(problem)
        parts = (Listing(problem), self._counts, Colors(problem), KnownFluxes(problem))
        self.walkers = [walker for walker in parts if walker.moves()]
        # A pass takes its random numbers for every part's axes, and then for their joint directions.
        owners = [walker for walker in self.walkers for _ in walker.axes]
        owners += [walker for walker in self.walkers for _ in walker.joint]
        self._directions = len(owners)
        self._columns = [np.flatnonzero([owner is walker for owner in owners]) for walker in self.walkers]

    def variables(self) -> Variables:
        return {name: each for walker in self.walkers for name, each in walker.variables().items()}

    def first(self) -> State:
        first = {"mean_count": np.array(1.0)}
        if self._starts_narrow:
            widths = stated_values(self.problem)["color_log_width"]
            is_inferred = self.problem.infers_in_bands("color_dex")[1:]
            first["color_log_width"] = np.where(is_inferred, np.minimum(widths, np.log(NARROW)), widths)
        return first

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if self.walkers and not (self._waits and turn.cooling and turn.cooling.step_scale > 1):
            passes = min(MOST_PASSES, max(MOST_STEPS // max(self._directions, 1), 1))
            uniforms = rng.random((passes, self._directions, 3))
            for walker, columns in zip(self.walkers, self._columns, strict=True):
                is_steered = turn.cooling and isinstance(walker, Counts | Listing)  # by the start's floor
                if not is_steered and (turn.cooling or turn.number % walker.period == 0):
                    walker.step(state, uniforms.take(columns, axis=1), rng)
        self._counts.draw_mean(state, rng)
        if self._colors_flow and not turn.cooling and turn.number % SWEEPS_A_FLOW == 3 and len(state["x"]):
            from pcatde_dist.sampler.hyper.color_flow import ColorFlow

            last = len(self.problem.bands) - 2  # the colour that the others leave the least room
            picked: list[int] = [int(rng.integers(last)), last] if last else [last]
            workspace.derived(ColorFlow).move(state, picked, rng)

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        return {name: value for walker in self.walkers for name, value in walker.record(state).items()}

    def pace(self) -> Pace:
        return Pace(length=1) if self.walkers else Pace()


def _infers_all_colors(problem: Problem) -> bool:
    names = ("color_ratio", "color_dex", *{"color_drift"} & problem.inferred.keys())
    is_inferred = [problem.infers_in_bands(name)[1:] for name in names]
    bands = len(problem.bands)
    return bool(np.all(is_inferred) and (bands == 2 or "color_correlation" in problem.inferred))
