"""The diffuse field's spectrum, held as (ln rms, index). `gradient` is the log likelihood's."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import hyperpriors
from pcatde_dist.model.fourier import to_each_wave
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.linear.curvature import Curvature
from pcatde_dist.sampler.moves.gibbs import LinearBlock
from pcatde_dist.sampler.state import ChainState, band_factors

WIDTHS = np.array([hyperpriors.LOG_RMS_SD, hyperpriors.INDEX_SD])
HOLDING_STEPS, SCALING_STEPS = 16, 8
WIDTHS_AT_ORDER_ONE = np.array(
    [0.35, 1.4]
)  # of ln amplitude and index, given the modes; they go as 1 / order


def first_spectrum(problem: Problem) -> Floats:
    return np.array([np.log(problem.fourier.rms), problem.fourier.index]) if problem.fourier else np.zeros(2)


def _free(problem: Problem) -> Floats:
    return np.array([problem.inferred.fourier_rms, problem.inferred.fourier_index], float)


def _log_prior(problem: Problem, spectrum: Floats) -> float:
    off = (spectrum - first_spectrum(problem)) / WIDTHS
    return -float(off @ off) / 2


def _propose(
    terms: LinearTerms, spectrum: Floats, order: int, reach: float, rng: np.random.Generator
) -> Floats:
    """A symmetric step, `reach` times what the modes up to `order` allow. It tilts about their middle."""
    free = _free(terms.problem)
    # Far beyond the hyperprior's width, the evidence would be lost in rounding.
    widths = np.minimum(reach / (order + 0.1) * WIDTHS_AT_ORDER_ONE, WIDTHS)
    proposed = spectrum + free * widths * rng.standard_normal(2)
    if free.all():
        before, after = (
            terms.variances(1, index)[order // 2, order // 2] for index in (spectrum[1], proposed[1])
        )
        proposed[0] += np.log(before / after) / 2
    return np.asarray(proposed)


def _any_order(terms: LinearTerms, rng: np.random.Generator) -> int:
    """The data may see the modes up to any order, or none."""
    return min(int(np.exp(rng.uniform(-0.7, np.log(terms.order + 1)))), terms.order)


def walk_spectrum(
    terms: LinearTerms, block: LinearBlock, state: ChainState, gradient: Floats, rng: np.random.Generator
) -> bool:
    """A step with all the linear terms integrated out. If it moves, a fresh draw of them must follow."""
    if not _free(terms.problem).any():
        return False

    def log_density(spectrum: Floats) -> float:
        return block.log_evidence(state | {"spectrum": spectrum}, gradient) + _log_prior(
            terms.problem, spectrum
        )

    proposed = _propose(terms, state["spectrum"], max(_any_order(terms, rng), _any_order(terms, rng)), 3, rng)
    if moved := bool(np.log(rng.random()) < -log_density(state["spectrum"]) + log_density(proposed)):
        state["spectrum"] = proposed
    return moved


def rescale_spectrum(
    terms: LinearTerms, curvature: Curvature, state: ChainState, gradient: Floats, rng: np.random.Generator
) -> None:
    """Steps that hold the modes up to some order, and scale the finer ones with their prior.

    Holding suits modes that the data fix, and scaling those that they do not see. The terms and `gradient`
    change in place.
    """
    problem, order = terms.problem, terms.order
    if not _free(problem).any():
        return
    coefficients = terms.coefficients(state["linear"])
    variances = terms.variances(np.exp(state["spectrum"][0]), state["spectrum"][1])
    chi2 = np.square(coefficients).reshape(order, 2, order, 2).sum((1, 3)) / variances
    for held in [order] * HOLDING_STEPS + [_any_order(terms, rng) for _ in range(SCALING_STEPS)]:
        reach = np.exp(rng.uniform(0, 3) if held == order else rng.uniform(-1, 1))
        proposed = _propose(terms, state["spectrum"], held, reach, rng)
        growth, low = terms.variances(np.exp(proposed[0]), proposed[1]) / variances, np.s_[:held, :held]
        gain = _log_prior(problem, proposed) - _log_prior(problem, state["spectrum"])
        gain += (chi2[low] * (1 - 1 / growth[low]) - 4 * np.log(growth[low])).sum() / 2
        change: Floats = np.zeros(1)
        back = change
        if held < order:
            stretch = np.sqrt(growth) - 1
            stretch[low] = 0
            change = np.append(np.zeros(curvature.few), to_each_wave(stretch) * coefficients)
            back = curvature.times(change.astype(np.float32), *band_factors(state))
            gain += change @ (gradient - back / 2)
        if np.log(rng.random()) < gain:
            state["spectrum"], variances = proposed, variances * growth
            chi2[low] /= growth[low]
            state["linear"] += change
            gradient -= back
