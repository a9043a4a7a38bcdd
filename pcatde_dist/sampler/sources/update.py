"""The catalogue's update: one sweep of the registered moves over the whole domain."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import is_counted
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler import registry, start, tuning
from pcatde_dist.sampler.threads import is_threaded
from pcatde_dist.sampler.update import Pace, Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.sources.sweeper import Sweeper
    from pcatde_dist.sampler.workspace import Workspace


class SourceSweep(Update):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._steps = [f"step.{label}" for label in registry.MOVES]  # their names in a state
        self._tally = np.zeros((len(self._steps), 2), np.int64)  # proposed and accepted, in this draw

    @cached_property
    def sweeper(self) -> "Sweeper":
        from pcatde_dist.sampler.sources.sweeper import Sweeper

        return Sweeper(self.problem)

    def variables(self) -> Variables:
        unit, bands = self.problem.bands[0].flux_unit, {"band": self.problem.band_names}
        counted = "Number of sources above min_flux in the whole domain, and of any that are certain to exist"
        declared = {
            "n_sources": Variable("headline", "1", counted, dtype="int32"),
            "total_flux": Variable("headline", unit, "Summed flux of those sources", bands, "float64"),
            "acceptance": Variable(
                "detail",
                "1",
                "Share accepted; NaN if none was made",
                {"move": registry.MOVES},
                group="sample_stats",
                is_monitored=False,
            ),
        }
        if self.problem.known:
            known = {"known": self.problem.known.names}
            declared |= {
                "known_flux": Variable(
                    "detail", unit, "Flux of each known source; 0 for none", {**known, **bands}
                ),
                "known_x": Variable("detail", "pix", "Its column in the reference map", known),
                "known_y": Variable("detail", "pix", "Its row in the reference map", known),
            }
        return declared

    def first(self) -> State:
        steps = (tuning.first_step(move.first_step, move.target_acceptance) for move in self.sweeper.moves)
        return {
            **start.first_sources(self.problem)._asdict(),
            **tuning.first_tiling(self.problem),
            **dict(zip(self._steps, steps, strict=True)),
        }

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if turn.number == 0:
            self._tally[:] = 0
            self.sweeper.set_tuning(
                [float(state[name]["size"]) for name in self._steps], turn.length * state["proposal_density"]
            )
        swept = self.sweeper.sweep(state, workspace, rng, turn.cooling, self._tally)
        state["x"], state["y"], state["flux"], state["identity"] = swept
        if self.problem.fields and self.problem.domain.border and not turn.cooling and turn.number % 2:
            state |= self.sweeper.sweep_margin(state, workspace, rng)._asdict()
        if turn.ends_draw:
            for name, (proposed, accepted) in zip(self._steps, self._tally.tolist(), strict=True):
                state[name] = tuning.counted(state[name], proposed, accepted)

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        sources, (proposed, accepted) = Shaped.of(state), self._tally.T
        counted = sources.flux[is_counted(self.problem, sources)]
        return self._by_row(sources.take(sources.identity > 0)) | {
            "n_sources": len(counted),
            "total_flux": counted.sum(0),
            "acceptance": accepted / np.where(proposed, proposed, np.nan),
        }

    def _by_row(self, listed: Shaped) -> dict[str, Any]:
        """An empty row has its listed place, and no flux."""
        if not (known := self.problem.known):
            return {}
        x, y, flux = (
            known.x.astype(float),
            known.y.astype(float),
            np.zeros((len(known.x), listed.flux.shape[1])),
        )
        rows = listed.identity - 1
        x[rows], y[rows], flux[rows] = listed[:3]
        return {"known_flux": flux, "known_x": x, "known_y": y}

    def pace(self) -> Pace:
        """Threads wait for each other at the end of a turn, so they gain from longer ones."""
        return Pace() if is_threaded(self.problem) else Pace(length=1)
