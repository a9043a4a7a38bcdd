"""The backgrounds, the templates and the diffuse field, which are jointly Gaussian given the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pcatde_dist.model.linear import count_terms, spectrum_of
from pcatde_dist.model.state import State, stated_values
from pcatde_dist.sampler.update import Pace, Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.diffuse.schemes import OneBlock, ScaleByScale
    from pcatde_dist.sampler.residual import Residual
    from pcatde_dist.sampler.workspace import Workspace

DENSE_ORDER = 16  # the highest that is solved in one block


class DiffuseEmission(Update):
    """A major turn redraws all the terms and the field's spectrum. The others only over-relax the terms."""

    def variables(self) -> Variables:
        problem, level = self.problem, self.problem.bands[0].level_unit
        bands = {"band": problem.band_names}
        declared = {"background": Variable("headline", level, "Uniform level of the map", bands, "float64")}
        if problem.templates:
            units = tuple(template.unit or "1" for template in problem.templates)
            declared["template_amplitude"] = Variable(
                "headline",
                units[0] if len(set(units)) == 1 else units,
                "Factor on each template's map",
                {"template": [template.label for template in problem.templates]},
                "float64",
            )
        if problem.fourier:
            waves = [f"{kind}{n + 1}" for n in range(problem.fourier.order) for kind in ("sin", "cos")]
            declared["fourier_coefficient"] = Variable(
                "detail", level, "Diffuse field's series", {"wave_y": waves, "wave_x": waves}
            )
        if "fourier_rms" in problem.inferred:
            declared["fourier_rms"] = Variable("hyperparameter", level, "Amplitude of the diffuse field")
        if "fourier_index" in problem.inferred:
            declared["fourier_index"] = Variable("hyperparameter", "1", "Index of its power spectrum")
        return declared

    def first(self) -> State:
        first = {"linear": np.zeros(count_terms(self.problem))}
        if "fourier_rms" in self.problem.inferred:
            # A field that starts too weak is filled in with sources, which are slow to leave.
            rms, _ = spectrum_of(stated_values(self.problem))
            first["fourier_log_rms"] = np.log(rms + np.nanstd(self.problem.bands[0].image))
        return first

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if turn.major:
            workspace.derived(choose_scheme).redraw(state, rng)
        else:
            workspace.derived(choose_scheme).overrelax(state, rng, turn.number)

    def record(self, state: State, workspace: "Workspace") -> dict[str, Any]:
        linear, terms, (rms, index) = state["linear"], workspace.residual.terms, spectrum_of(state)
        background = linear[terms.backgrounds]
        if self.problem.fields:  # the data cannot tell it from the fields' mean, so it takes that in
            images = zip(workspace.residual.render_fields(state["field"]), self.problem.bands, strict=True)
            background = background + [image[band.usable].mean(dtype=float) for image, band in images]
        return {
            "background": background,
            "template_amplitude": terms.template_amplitudes(state),
            "fourier_coefficient": terms.coefficients(linear),
            "fourier_rms": rms,
            "fourier_index": index,
        }

    def marginalize(self, state: State, workspace: "Workspace") -> None:
        workspace.derived(choose_scheme).marginalize(state)

    def pace(self) -> Pace:
        fourier = self.problem.fourier
        if fourier and fourier.order > DENSE_ORDER:
            return Pace(length=1, period=12, start_period=3)
        # A change to the prior costs a factoring, which at 400 terms is worth about a small map's sweep.
        period = min(3 + int((count_terms(self.problem) / 400) ** 3), 12)
        return Pace(1 if fourier else 2, period, min(period, 6))


def choose_scheme(residual: "Residual") -> "OneBlock | ScaleByScale":
    from pcatde_dist.sampler.diffuse.schemes import OneBlock, ScaleByScale

    return OneBlock(residual) if residual.terms.order <= DENSE_ORDER else ScaleByScale(residual)
