"""The error of the flux scale. The maps say nothing of it, so its Gibbs draw is from its normal prior."""

import numpy as np

from pcatde_dist.sampler.update import Update
from pcatde_dist.variables import Variable

PRIOR_SD = 0.05


class ZeroPoint(Update):
    def variables(self):
        return {"zero_point": Variable("hyperparameter", "mag", "Error of the flux scale")}

    def first(self):
        return {"zero_point": np.array(0.0)}

    def step(self, state, workspace, rng, turn):
        state["zero_point"] = np.array(rng.normal(0, PRIOR_SD))
