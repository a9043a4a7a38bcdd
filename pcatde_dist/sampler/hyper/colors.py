"""The means, drifts, widths and correlations of the usual colours, and the share of the rare ones."""

import math
from typing import Any

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import kernel, subkernel
from pcatde_dist.model import colors
from pcatde_dist.model.hyperpriors import DRIFT_SD, LOG_RATIO_SD, RARE_SHARE_BETA, max_partial
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import color_kinds, drift_shares
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.hyper.random_walk import Steps, Walker, metropolis_walk
from pcatde_dist.sampler.metropolis import OVERSHOOT, gaussian_step
from pcatde_dist.variables import Variable, Variables

_MEANS, _MEAN_VARIANCES = ("color_ratio", "color_drift"), np.array([[LOG_RATIO_SD], [DRIFT_SD]]) ** 2


class Colors(Walker):
    names = ("color_mean", "color_log_width", "color_partial")
    period = 3  # a source takes about that long to forget its colours

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._free_means = np.flatnonzero([problem.infers_in_bands(name)[1:] for name in _MEANS])

    def free(self) -> Bools:
        """The means do not walk. Where colours lie near a line, no fixed direction would follow it."""
        widths = self.problem.infers_in_bands("color_dex")[1:]
        partials = np.full(self.stated["color_partial"].size, "color_correlation" in self.problem.inferred)
        return np.concatenate([np.zeros_like(widths), widths, partials])

    def moves(self) -> bool:
        return super().moves() or len(self._free_means) > 0 or self.problem.sources.band_weights is not None

    def joint_directions(self) -> Floats:
        """Colours are strongly correlated, so the widths and the correlations move together."""
        each, pairs = np.ones(len(self.problem.bands) - 1), np.ones(self.stated["color_partial"].size)
        together = [[*0 * each, *each, *0 * pairs], [*0 * each, *each, *pairs]]
        return np.array(together if len(pairs) else [])

    def step(self, state: State, uniforms: Floats, rng: np.random.Generator) -> None:
        """First draws which sources are rare, and so have no say on the rest."""
        prior, (_, _, flux, identity, _) = self.problem.sources, Shaped.of(state)
        if prior.band_weights is not None:
            of_usual, of_rare, drift, _ = color_kinds(prior, state, flux, self.problem.is_certain(identity))
            is_usual = rng.logistic(size=len(flux)) < of_usual - of_rare
            # Only a share of the sources, their rarity, could have been rare. This draws which usual ones.
            rarity, share = colors.rarity(drift), state["rare_share"]
            could_be = is_usual & (rng.random(len(flux)) < rarity * (1 - share) / (1 - rarity * share))
            kinds = np.count_nonzero(~is_usual), np.count_nonzero(could_be)
            state["rare_share"] = np.array(rng.beta(*np.add(RARE_SHARE_BETA, kinds)))
            flux, identity = flux.compress(is_usual, 0), identity[is_usual]
        usual = state | {"flux": flux, "identity": identity}
        if len(self.axes):
            self.walk(usual, uniforms)
        self.draw_mean(usual, rng)
        state |= {name: usual[name] for name in (*self.names, "color_drift")}

    def draw_mean(self, state: State, rng: np.random.Generator) -> None:
        """At the floor, and the drifts from there."""
        if not len(free := self._free_means):
            return
        values = np.array([state["color_mean"], state["color_drift"]])
        design = np.array([np.ones(len(state["flux"])), self._drift_shares(state)])
        of_source = colors.precision(colors.covariance_root(state["color_log_width"], state["color_partial"]))
        gradient = (design @ colors.of_fluxes(state["flux"]) - design @ design.T @ values) @ of_source
        gradient += ([self.stated["color_mean"], self.stated["color_drift"]] - values) / _MEAN_VARIANCES
        precision = np.multiply.outer(design @ design.T, of_source).swapaxes(1, 2).reshape(values.size, -1)
        precision += np.diag(1 / _MEAN_VARIANCES.repeat(len(of_source)))
        # With a drift, only the faint sources hold their own mean, and they follow it.
        overshoot = OVERSHOOT * ("color_drift" in self.problem.inferred)
        values.ravel()[free] += gaussian_step(
            precision[free][:, free], gradient.ravel()[free], rng, overshoot
        )
        state["color_mean"], state["color_drift"] = values

    def log_lengths(self, log_root_count: float) -> tuple[float, float]:
        """Every source informs them."""
        return -log_root_count - 1.5, -log_root_count + 1.5

    def run(self, state: State, vector: Floats, steps: Steps) -> None:
        at_floor = colors.of_fluxes(state["flux"]) - self._drift_shares(state)[:, None] * state["color_drift"]
        rows = np.column_stack([np.ones(len(at_floor)), at_floor])
        _walk_colors(rows.T @ rows, max_partial(self.problem), vector, steps)

    def variables(self) -> Variables:
        bands = self.problem.band_names[1:]
        each, pairs = {"color": bands}, [f"{a}_{b}" for i, b in enumerate(bands) for a in bands[:i]]
        possible = {
            "color_ratio": Variable("hyperparameter", "1", "Median of flux over reference flux", each),
            "color_drift": Variable(
                "hyperparameter", "dex", "Change of that ratio from the floor to the brightest sources", each
            ),
            "color_dex": Variable("hyperparameter", "dex", "Scatter of that ratio", each),
            "color_correlation": Variable(
                "hyperparameter", "1", "Between two log ratios", {"color_pair": pairs}
            ),
        }
        declared = {name: variable for name, variable in possible.items() if name in self.problem.inferred}
        if self.problem.sources.band_weights is not None:
            declared["rare_share"] = Variable(
                "hyperparameter", "1", "Share of the brightest sources with rare colours"
            )
        return declared

    def record(self, state: State) -> dict[str, Any]:
        root = colors.covariance_root(state["color_log_width"], state["color_partial"])
        covariance = root @ root.T
        widths = np.sqrt(covariance.diagonal())
        below = np.tri(len(widths), k=-1, dtype=bool)
        return {
            "color_ratio": np.exp(state["color_mean"]),
            "color_drift": state["color_drift"] / np.log(10),
            "rare_share": state["rare_share"],
            "color_dex": widths / np.log(10),
            "color_correlation": (covariance / np.outer(widths, widths))[below],
        }

    def _drift_shares(self, state: State) -> Floats:
        if "color_drift" not in self.problem.inferred:
            return np.zeros(len(state["flux"]))
        return drift_shares(self.problem.sources, state["flux"], self.problem.is_certain(state["identity"]))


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
def _walk_colors(moments: Floats, limit: float, vector: Floats, steps: Steps) -> None:
    _walk((moments, limit), vector, steps)
