"""The diffuse field's factor in each band."""

from typing import TYPE_CHECKING

import numpy as np

from pcatde_dist.model.hyperpriors import FOURIER_COLOR_SHARE
from pcatde_dist.model.state import State
from pcatde_dist.sampler.update import Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.residual import Residual
    from pcatde_dist.sampler.workspace import Workspace


class FieldColor(Update):
    """A Gibbs draw of a band's factor together with its background, which the field's mean would else pin.

    Given the field, the map is linear in both, so they are jointly Gaussian.
    """

    def variables(self) -> Variables:
        if "fourier_color" not in self.problem.inferred:
            return {}
        bands = {"band": self.problem.band_names}
        return {
            "fourier_color": Variable("hyperparameter", "1", "Diffuse field's factor in each band", bands)
        }

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if "fourier_color" in self.problem.inferred and turn.major:
            for b in np.flatnonzero(self.problem.infers_in_bands("fourier_color")).tolist():
                self._draw(b, state, workspace.residual, rng)

    def _draw(self, b: int, state: State, residual: "Residual", rng: np.random.Generator) -> None:
        assert self.problem.fourier
        field = residual.field(b, state["linear"])
        maps = np.array([field.ravel(), np.ones(field.size)])
        center, scale = self.problem.fourier.colors[b], state["error_scale"][b] ** -2
        prior = np.array([FOURIER_COLOR_SHARE * center, self.problem.background_sd]) ** -2.0
        off = np.array([state["fourier_color"][b] - center, state["linear"][b]])
        root = np.linalg.cholesky(scale * (maps * residual.weights[b].ravel()) @ maps.T + np.diag(prior))
        gradient = scale * maps @ residual.weighted[b].ravel() - prior * off
        of_color, of_background = np.linalg.solve(
            root.T, np.linalg.solve(root, gradient) + rng.standard_normal(2)
        )
        residual.subtract(b, of_color * field + of_background)
        state["fourier_color"][b] += of_color
        state["linear"][b] += of_background
