"""The means, widths and correlations of the sources' colours."""

import math
from typing import Any

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import kernel, subkernel
from pcatde_dist.model import colors
from pcatde_dist.model.hyperpriors import LOG_RATIO_SD, max_partial
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State
from pcatde_dist.sampler.hyper.random_walk import Steps, Walker, metropolis_walk
from pcatde_dist.sampler.metropolis import gaussian_step
from pcatde_dist.variables import Variable, Variables


class Colors(Walker):
    names = ("color_mean", "color_log_width", "color_partial")

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._free_means = np.flatnonzero(problem.infers_in_bands("color_ratio")[1:])

    def free(self) -> Bools:
        """The means do not walk. Where colours lie near a line, no fixed direction would follow it."""
        widths = self.problem.infers_in_bands("color_dex")[1:]
        partials = np.full(self.stated["color_partial"].size, "color_correlation" in self.problem.inferred)
        return np.concatenate([np.zeros_like(widths), widths, partials])

    def moves(self) -> bool:
        return super().moves() or len(self._free_means) > 0

    def joint_directions(self) -> Floats:
        """Colours are strongly correlated, so the widths and the correlations move together."""
        each, pairs = np.ones(len(self.problem.bands) - 1), np.ones(self.stated["color_partial"].size)
        together = [[*0 * each, *each, *0 * pairs], [*0 * each, *each, *pairs]]
        return np.array(together if len(pairs) else [])

    def draw_mean(self, state: State, rng: np.random.Generator) -> None:
        if not len(free := self._free_means):
            return
        mean, flux = state["color_mean"].copy(), state["flux"].astype(float)
        of_source = colors.precision(colors.covariance_root(state["color_log_width"], state["color_partial"]))
        gradient = of_source @ (np.log(flux[:, 1:] / flux[:, :1]) - mean).sum(0)
        gradient += (self.stated["color_mean"] - mean) / LOG_RATIO_SD**2
        precision = len(flux) * of_source + np.eye(len(mean)) / LOG_RATIO_SD**2
        mean[free] += gaussian_step(precision[np.ix_(free, free)], gradient[free], rng)
        state["color_mean"] = mean

    def log_lengths(self, log_root_count: float) -> tuple[float, float]:
        """Every source informs them."""
        return -log_root_count - 1.5, -log_root_count + 1.5

    def run(self, state: State, vector: Floats, steps: Steps) -> None:
        _walk_colors(state["flux"], max_partial(self.problem), vector, steps)

    def variables(self) -> Variables:
        bands = self.problem.band_names[1:]
        each, pairs = {"color": bands}, [f"{a}_{b}" for i, b in enumerate(bands) for a in bands[:i]]
        possible = {
            "color_ratio": Variable("hyperparameter", "1", "Median of flux over reference flux", each),
            "color_dex": Variable("hyperparameter", "dex", "Scatter of that ratio", each),
            "color_correlation": Variable(
                "hyperparameter", "1", "Between two log ratios", {"color_pair": pairs}
            ),
        }
        return {name: variable for name, variable in possible.items() if name in self.problem.inferred}

    def record(self, state: State) -> dict[str, Any]:
        root = colors.covariance_root(state["color_log_width"], state["color_partial"])
        covariance = root @ root.T
        widths = np.sqrt(covariance.diagonal())
        below = np.tri(len(widths), k=-1, dtype=bool)
        return {
            "color_ratio": np.exp(state["color_mean"]),
            "color_dex": widths / np.log(10),
            "color_correlation": (covariance / np.outer(widths, widths))[below],
        }


@subkernel
def _whitening(log_width: Floats, partial: Floats) -> Floats:
    """The inverse of `model.colors.covariance_root`, by forward substitution."""
    n, pair = len(log_width), 0
    inverse = np.zeros((n, n))
    for i in range(n):
        unexplained = math.exp(log_width[i])
        inverse[i, i] = 1.0
        for j in range(i):
            for k in range(j + 1):
                inverse[i, k] -= unexplained * math.tanh(partial[pair]) * inverse[j, k]
            unexplained, pair = unexplained / math.cosh(partial[pair]), pair + 1
        for k in range(i + 1):
            inverse[i, k] /= unexplained
    return inverse


@subkernel
def _log_likelihood(given: tuple[Floats, float], vector: Floats) -> float:
    """Given the outer products of (1, colours) summed over the sources, and the limit on the partials."""
    moments, limit = given
    n, count, value = len(moments) - 1, moments[0, 0], 0.0
    for j in range(2 * n, len(vector)):
        if abs(vector[j]) > limit:
            return -math.inf
    mean, inverse = vector[:n], _whitening(vector[n : 2 * n], vector[2 * n :])
    for i in range(n):
        value += count * math.log(inverse[i, i])
        for j in range(i + 1):
            for k in range(i + 1):
                about_mean = (
                    moments[j + 1, k + 1]
                    - mean[j] * moments[0, k + 1]
                    - mean[k] * (moments[0, j + 1] - mean[j] * count)
                )
                value -= 0.5 * inverse[i, j] * inverse[i, k] * about_mean
    return value


_walk = metropolis_walk(_log_likelihood)


@kernel
def _walk_colors(flux: Floats, limit: float, vector: Floats, steps: Steps) -> None:
    bands = flux.shape[1]
    moments, row = np.zeros((bands, bands)), np.ones(bands)
    for source in range(len(flux)):
        for i in range(1, bands):
            row[i] = math.log(flux[source, i] / flux[source, 0])
        for i in range(bands):
            for j in range(bands):
                moments[i, j] += row[i] * row[j]
    _walk((moments, limit), vector, steps)
