"""The last band's offset along x, which has a normal prior. It takes one Metropolis step a draw."""

import numpy as np

from pcatde_dist.model.response import band_factors
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.update import Update
from pcatde_dist.variables import Variable

PRIOR_SD, STEP = 0.5, 0.1  # pixels


class Pointing(Update):
    def variables(self):
        return {"pointing": Variable("hyperparameter", "pix", "The last band's offset along x")}

    def first(self):
        return {"pointing": np.array(0.0)}

    def step(self, state, workspace, rng, turn):
        if turn.ends_draw:
            pointing, offset = state["pointing"] + STEP * rng.standard_normal(), state["offset"].copy()
            offset[-1, 0] = pointing
            proposed = {"pointing": np.array(pointing), "offset": offset}
            before = log_density(state, workspace)
            if metropolis.accepts(log_density(state | proposed, workspace) - before, rng):
                state |= proposed
            workspace.rebuild(state)


def log_density(state, workspace):
    workspace.rebuild(state)
    return -(workspace.residual.chi2() @ band_factors(state).weight + (state["pointing"] / PRIOR_SD) ** 2) / 2
