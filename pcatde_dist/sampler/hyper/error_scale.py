"""The factor on each band's errors."""

from typing import TYPE_CHECKING

import numpy as np

from pcatde_dist.model.hyperpriors import ERROR_SHAPE
from pcatde_dist.model.state import State
from pcatde_dist.sampler.update import Turn, Update
from pcatde_dist.variables import Variable, Variables

if TYPE_CHECKING:
    from pcatde_dist.sampler.workspace import Workspace


class ErrorScale(Update):
    """A Gibbs draw. To the gamma prior of 1 / scale^2, n pixels add n / 2 in shape and chi2 / 2 in rate."""

    def variables(self) -> Variables:
        if "error_scale" not in self.problem.inferred:
            return {}
        bands = {"band": self.problem.band_names}
        return {"error_scale": Variable("hyperparameter", "1", "Factor on each band's errors", bands)}

    def step(self, state: State, workspace: "Workspace", rng: np.random.Generator, turn: Turn) -> None:
        if "error_scale" not in self.problem.inferred or not turn.major or turn.cooling:
            return
        chi2 = workspace.residual.chi2()
        for b in np.flatnonzero(self.problem.infers_in_bands("error_scale")):
            pixels = np.count_nonzero(self.problem.bands[b].usable)
            precision = rng.gamma(ERROR_SHAPE + pixels / 2) / (ERROR_SHAPE + chi2[b] / 2)
            state["error_scale"][b] = precision**-0.5
