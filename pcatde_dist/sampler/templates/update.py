"""The templates' amplitudes and shapes, and the lens.

The shapes and the lens take Metropolis steps with every amplitude integrated out, and a draw of those
follows. Each step is reversible under its own prior, so only the maps and the sources' places decide.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pcatde_dist.model.source_prior import lens_crowding
from pcatde_dist.model.state import Sources, State
from pcatde_dist.sampler.metropolis import accepts
from pcatde_dist.sampler.update import Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.templates.lines import Amplitudes
    from pcatde_dist.sampler.workspace import Workspace

SWEEPS_A_STEP, LENS_PROPOSALS = 4, 2
PARTS = (slice(0, 2), slice(2, 3), slice(3, 5))  # of a shape, which the data may know unequally well
FIRST_PASSES = (0, 10, 10, 10)  # over those, in a chain's start
SHORTEST_STEP = 0.02  # over the prior's width. Most are long, since the data seldom narrow it by much


class TemplatesAndLens(Update):
    def variables(self) -> Variables:
        problem, declared = self.problem, {}
        if problem.shapes:
            names = {"profile": [shape.name for shape in problem.shapes]}
            size = "arcsec" if problem.bands[0].pixel_size else "pix"
            declared = {
                "template_x": Variable("hyperparameter", "pix", "Column of the profile's centre", names),
                "template_y": Variable("hyperparameter", "pix", "Row of the profile's centre", names),
                "template_size": Variable("hyperparameter", size, "Geometric mean of its two axes", names),
                "template_ellipticity": Variable(
                    "hyperparameter",
                    "1",
                    "Half of ln(axis ratio), along the x axis and at 45 degrees to it",
                    {**names, "component": ("plus", "cross")},
                ),
            }
        if problem.lens:
            declared["lens_deficit"] = Variable(
                "hyperparameter", "1", "Light that the lens takes from under the floor, over that expected"
            )
        if problem.lens and problem.lens.last[0]:
            declared["einstein_radius"] = Variable(
                "hyperparameter", "arcsec", "For sources at a redshift of 2"
            )
        if problem.lens and problem.lens.last[1]:
            declared["lens_nfw_share"] = Variable(
                "hyperparameter", "1", "From 0 for an isothermal lens to 1 for NFW"
            )
        return declared

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        problem = self.problem
        is_due = turn.major and bool(problem.shapes) if turn.cooling else turn.number % SWEEPS_A_STEP == 0
        if not (problem.fields and (problem.templates or problem.lens) and is_due):
            return
        from pcatde_dist.sampler.templates.lines import Amplitudes, Lines

        amplitudes = Amplitudes(workspace.derived(Lines), state)
        if not turn.cooling:  # in raised noise a shape would stray, and sources would make up for that
            self._walk_shapes(state, amplitudes, rng, 1)
        if (lens := problem.lens) and lens.last.any() and not turn.cooling:
            crowding = lens_crowding(problem, Sources.of(state))

            def log_density(state: State) -> float:
                of_places = np.log(lens.shares(state["lens"]) @ crowding).sum()
                return amplitudes.log_evidence(state) + float(of_places)

            _walk(state, [self.moved_lens] * LENS_PROPOSALS, log_density, rng)
        amplitudes.draw(state, rng)

    def marginalize(self, state: State, workspace: "Workspace") -> None:
        """Finds the shapes before any source can take their light."""
        if self.problem.shapes and not state["adjustable"][0]:  # as only a new state has it
            from pcatde_dist.render.fields.noise_maps import mean_fields
            from pcatde_dist.sampler.templates.lines import Amplitudes, Lines

            residual, rng = workspace.residual, np.random.default_rng(0)
            for count in FIRST_PASSES:
                if state["field"].size:  # the lines are only rough, so the fields must be near their mean
                    mean = mean_fields(residual.conditional, residual.with_fields(state))
                    residual.shift_fields(state, mean - state["field"])
                amplitudes = Amplitudes(workspace.derived(Lines), state)
                self._walk_shapes(state, amplitudes, rng, count)
                amplitudes.draw(state, rng)

    def _walk_shapes(
        self, state: State, amplitudes: "Amplitudes", rng: np.random.Generator, count: int
    ) -> None:
        proposals = [
            partial(self.reshaped, n, part)
            for n, shape in enumerate(self.problem.shapes)
            for part in PARTS
            if shape.sd[part].any()
        ]
        _walk(state, proposals * count, amplitudes.log_evidence, rng)

    def reshaped(self, n: int, part: slice, state: State, rng: np.random.Generator) -> State:
        """A Crank-Nicolson step (Cotter et al. 2013)."""
        shape, vectors, step = self.problem.shapes[n], state["template_shape"].copy(), _step_length(rng)
        kept = np.sqrt(1 - step**2) * (vectors[n] - shape.stated)
        vectors[n, part] = (shape.stated + kept + step * shape.sd * rng.standard_normal(len(kept)))[part]
        return {"template_shape": vectors}

    def moved_lens(self, state: State, rng: np.random.Generator) -> State:
        """A symmetric step, which the ends of the range reflect."""
        assert self.problem.lens
        last = self.problem.lens.last
        moved = np.abs(state["lens"] + last * rng.uniform(-1, 1, 2) * [_step_length(rng), 1])
        return {"lens": last - np.abs(last - moved)}

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        vectors, lens = state["template_shape"], self.problem.lens
        row: dict[str, Any] = {
            "template_x": vectors[:, 0],
            "template_y": vectors[:, 1],
            "template_size": np.exp(vectors[:, 2]) * (self.problem.bands[0].pixel_size or 1),
            "template_ellipticity": vectors[:, 3:],
        }
        if lens:
            row["lens_deficit"] = state["adjustable"][-1]
            row["lens_nfw_share"] = lens.nfw_share(state["lens"])
            row["einstein_radius"] = lens.radius_at(state["lens"])
        return row


def _step_length(rng: np.random.Generator) -> float:
    return float(SHORTEST_STEP ** (rng.random() ** 2))


def _walk(
    state: State,
    proposals: Sequence[Callable[[State, np.random.Generator], State]],
    log_density: Callable[[State], float],
    rng: np.random.Generator,
) -> None:
    present = log_density(state) if proposals else 0
    for propose in proposals:
        proposed = log_density(state | (change := propose(state, rng)))
        if accepts(proposed - present, rng):
            state |= change
            present = proposed
