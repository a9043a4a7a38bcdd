"""Metropolis steps of the diffuse field's spectrum. `gradient` is the log likelihood's, by the terms."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import hyperpriors
from pcatde_dist.model.fourier import to_each_wave
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.diffuse.block import LinearBlock
from pcatde_dist.sampler.diffuse.curvature import Curvature

HOLDING_STEPS, SCALING_STEPS = 16, 8
# The posterior's widths where the data fix the modes. They go as 1 / order.
LOG_RMS_AT_ORDER_ONE, INDEX_AT_ORDER_ONE = 0.35, 1.4


class Spectrum:
    def __init__(self, terms: LinearTerms) -> None:
        self._terms, inferred = terms, terms.problem.inferred
        self._free = np.array(["fourier_rms" in inferred, "fourier_index" in inferred])
        self._priors = hyperpriors.normal_hyperpriors(terms.problem)

    def walk(self, block: LinearBlock, state: State, gradient: Floats, rng: np.random.Generator) -> bool:
        """A step with all the linear terms integrated out. If it moves, a fresh draw of them must follow."""
        if not self._free.any():
            return False
        proposed = self._propose(state, max(self._any_order(rng), self._any_order(rng)), 3, rng)
        before, after = (
            block.log_evidence(each, gradient) + self.log_prior(each) for each in (state, state | proposed)
        )
        if moved := metropolis.accepts(after - before, rng):
            state |= proposed
        return moved

    def rescale(self, curvature: Curvature, state: State, gradient: Floats, rng: np.random.Generator) -> None:
        """Steps that hold the modes up to some order, and scale the finer ones with their prior's width.

        Holding suits modes that the data fix, and changes only their prior. Scaling suits those that the data
        do not see. Its Jacobian cancels the change in their prior, which leaves that in the likelihood. The
        terms and `gradient` change in place.
        """
        if not self._free.any():
            return
        terms, order = self._terms, self._terms.order
        coefficients, variances = terms.coefficients(state["linear"]), terms.variances(*spectrum_of(state))
        chi2 = np.square(coefficients).reshape(order, 2, order, 2).sum((1, 3)) / variances
        for held in [order] * HOLDING_STEPS + [self._any_order(rng) for _ in range(SCALING_STEPS)]:
            reach = np.exp(rng.uniform(0, 3) if held == order else rng.uniform(-1, 1))
            proposed = self._propose(state, held, reach, rng)
            growth, low = terms.variances(*spectrum_of(proposed)) / variances, np.s_[:held, :held]
            log_ratio = self.log_prior(proposed) - self.log_prior(state)
            log_ratio += (chi2[low] * (1 - 1 / growth[low]) - 4 * np.log(growth[low])).sum() / 2
            change: Floats = np.zeros(1)
            lost_gradient = change
            if held < order:
                stretch = np.sqrt(growth) - 1
                stretch[low] = 0
                change = np.append(np.zeros(curvature.few), to_each_wave(stretch) * coefficients)
                lost_gradient = curvature.times(change.astype(np.float32), *band_factors(state))
                log_ratio += change @ (gradient - lost_gradient / 2)
            if metropolis.accepts(log_ratio, rng):
                state |= proposed
                variances = variances * growth
                chi2[low] /= growth[low]
                state["linear"] += change
                gradient -= lost_gradient

    def log_prior(self, state: State) -> float:
        return sum(
            self._priors[name].log_density(state[name]) for name in ("fourier_log_rms", "fourier_index")
        )

    def _propose(self, state: State, order: int, reach: float, rng: np.random.Generator) -> State:
        """A symmetric step, `reach` times what the modes up to `order` allow. It tilts about their middle."""
        size, (z_rms, z_index) = reach / (order + 0.1), self._free * rng.standard_normal(2)
        # Far beyond the hyperprior's width, the evidence would be lost in rounding.
        of_log_rms = min(size * LOG_RMS_AT_ORDER_ONE, hyperpriors.LOG_RMS_SD) * z_rms
        of_index = min(size * INDEX_AT_ORDER_ONE, hyperpriors.INDEX_SD) * z_index
        log_rms, index = state["fourier_log_rms"] + of_log_rms, state["fourier_index"] + of_index
        if self._free.all():
            before, after = (
                self._terms.variances(1, float(each))[order // 2, order // 2]
                for each in (state["fourier_index"], index)
            )
            log_rms += np.log(before / after) / 2
        return {"fourier_log_rms": np.array(log_rms), "fourier_index": np.array(index)}

    def _any_order(self, rng: np.random.Generator) -> int:
        """The data may see the modes up to any order, or none."""
        return min(int(np.exp(rng.uniform(-0.7, np.log(self._terms.order + 1)))), self._terms.order)
