"""The median and width of the flux prior that known sources share in the ideal model."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import kernel, subkernel
from pcatde_dist.model.counts import LOGISTIC_RATE
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.hyper.random_walk import Steps, Walker, metropolis_walk
from pcatde_dist.variables import Variable, Variables


class KnownFluxes(Walker):
    names = ("known_log_median", "known_log_width")

    def free(self) -> Bools:
        return np.full(len(self.names), self._shares.any())

    def run(self, state: State, vector: Floats, steps: Steps) -> None:
        sources = Shaped.of(state)
        _walk_known(np.log(sources.flux[self._shares[sources.identity], 0]), vector, steps)

    def variables(self) -> Variables:
        unit = self.problem.bands[0].flux_unit
        return {
            "known_median_flux": Variable(
                "hyperparameter", unit, "Of the known sources that have no flux prior"
            ),
            "known_dex": Variable("hyperparameter", "dex", "Scatter of their fluxes"),
        }

    def record(self, state: State) -> dict[str, Any]:
        return {
            "known_median_flux": np.exp(state["known_log_median"]),
            "known_dex": np.exp(state["known_log_width"]) / np.log(10),
        }

    @cached_property
    def _shares(self) -> Bools:
        """By identity."""
        shares = np.array([False, *(self.problem.known.shares_flux_prior if self.problem.known else ())])
        return np.asarray(shares & ~self.problem.may_be_empty)


@subkernel
def _log_likelihood(log_fluxes: Floats, vector: Floats) -> float:
    log_median, log_width = vector
    rate, value = LOGISTIC_RATE * math.exp(-log_width), 0.0
    for log_flux in log_fluxes:
        z = rate * abs(log_flux - log_median)
        value -= log_width + z + 2 * math.log1p(math.exp(-z))
    return value


_walk = metropolis_walk(_log_likelihood)


@kernel
def _walk_known(log_fluxes: Floats, vector: Floats, steps: Steps) -> None:
    _walk(log_fluxes, vector, steps)
