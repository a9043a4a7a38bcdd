"""The resolved sources' update: their hyperparameters, and a few rounds of their moves."""

import math
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from pcatde_dist.model.hyperpriors import RESOLVED_TAIL_SHAPE
from pcatde_dist.model.source_prior import log_over_floor
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler import tuning
from pcatde_dist.sampler.resolved.abundance import by_size, draw_means
from pcatde_dist.sampler.update import Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.residual import Residual
    from pcatde_dist.sampler.resolved.claim import Claims
    from pcatde_dist.sampler.resolved.marginal import Marginal
    from pcatde_dist.sampler.workspace import Workspace

MOVES = ("appear", "swell", "fuse", "absorb", "trade", "reshape")  # modules of this package
# By the sweep of a draw that they come before. These cost nothing where there is no resolved source.
USUAL = ("absorb", "trade", "absorb", "reshape", "absorb", "trade")
TURNS = {0: USUAL, 3: (*USUAL, "reshape"), 6: USUAL, 9: (*USUAL, "reshape")}
SEARCHES = {"appear": 0.125, "swell": 0.5, "fuse": 0.5}  # These always cost, so they join a turn by a chance
AT_ONCE = 2000  # square FWHM that take part in a round, until burn-in tunes that
ACCEPTANCE = 0.6  # of the rounds
WEIGHT = 10  # of a round in the tuning, since rounds are few
MOST_REPEATS = 3
SPARSE_SHARE, SPARSEST = 0.2, 0.02  # some rounds have far fewer, so that no one place can spoil them all


class ResolvedSources(Update):
    def variables(self) -> Variables:
        if not (prior := self.problem.resolved):
            return {}
        pixel = self.problem.bands[0].pixel_size
        sizes = {"size": [f"{size * (pixel or 1):.3g}" for size in prior.sizes[:-1]]}
        unit = "arcsec" if pixel else "pixels"
        return {
            "n_resolved": Variable("detail", "1", "Number of resolved sources", dtype="int32"),
            "resolved_counts": Variable(
                "hyperparameter",
                "1",
                f"Mean number of them, from each FWHM in {unit} to the next",
                sizes,
            ),
            "resolved_slope": Variable(
                "hyperparameter", "1", "-d ln(dN/dS) / d ln S of those, at any one size"
            ),
        }

    def first(self) -> State:
        if not self.problem.resolved:
            return {}
        steps = {f"step.{name}": tuning.first_step(1.0, ACCEPTANCE) for name in MOVES}
        return steps | {tuning.REMEMBERED: np.zeros((0, 5 + len(self.problem.bands)))}

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        return {
            "resolved_counts": state["resolved_counts"],
            "n_resolved": len(Shaped.resolved(state).x),
            "resolved_slope": 1 + state["resolved_tail"],
        }

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if not self.problem.resolved:
            return
        from pcatde_dist.sampler.resolved.cooling import cool
        from pcatde_dist.sampler.resolved.marginal import marginals

        if turn.cooling and turn.major:
            cool(self.problem, state, workspace, rng, turn.cooling)
        if turn.cooling or turn.number not in TURNS:
            return
        if self.problem.infers_listing and len(Shaped.resolved(state).x):
            self._claims.step(state, rng)
        if turn.number % 2 == 0:
            self.draw_hyperparameters(state, rng)
        luck = rng.random()  # one for all, since they share the gradient
        names = [name for name, chance in SEARCHES.items() if luck < chance]
        if not (names or len(Shaped.resolved(state).x)):
            return
        for marginal in workspace.derived(marginals):
            marginal.forget()
            for name in (*names, *TURNS[turn.number]):
                self.play_rounds(name, state, workspace.residual, marginal, rng)

    @cached_property
    def _claims(self) -> "Claims":
        from pcatde_dist.sampler.resolved.claim import Claims

        return Claims(self.problem)

    @property
    def _first_share(self) -> float:
        return min(AT_ONCE * self.problem.fwhm**2 / self.problem.domain.area, 1)

    def draw_hyperparameters(self, state: State, rng: np.random.Generator) -> None:
        problem, resolved = self.problem, Shaped.resolved(state)
        drawn = resolved.take(~problem.is_certain(resolved.identity))
        state["resolved_counts"] = draw_means(problem, by_size(problem, drawn).sum(0), rng)
        rate = RESOLVED_TAIL_SHAPE + log_over_floor(problem, state, drawn).sum()
        state["resolved_tail"] = np.array(rng.gamma(RESOLVED_TAIL_SHAPE + len(drawn.x)) / rate)

    def play_rounds(
        self, name: str, state: State, residual: "Residual", marginal: "Marginal", rng: np.random.Generator
    ) -> None:
        """The fewer take part in each, the more there are."""
        from pcatde_dist.sampler.resolved.decide import play
        from pcatde_dist.sampler.resolved.offer import Round

        step = f"step.{name}"
        share = min(float(state[step]["size"]) ** 2 * self._first_share, 1)
        for _ in range(min(math.ceil(0.7 / share), MOST_REPEATS)):
            is_sparse = rng.random() < SPARSE_SHARE
            participation = share * SPARSEST ** (is_sparse * rng.random())
            at = Round(self.problem, state, marginal, participation, rng)
            outcome = play(at, import_module(f"{__package__}.{name}").offer, residual)
            if isinstance(outcome, dict):
                state |= outcome
            if not (is_sparse or outcome is True):
                state[step] = tuning.counted(state[step], WEIGHT, WEIGHT * bool(outcome))
