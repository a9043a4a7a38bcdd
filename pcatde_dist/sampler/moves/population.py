"""The mean number of sources, their counts and their colours, given the catalogue."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.model import hyperpriors
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.population_density import COLORS, COUNTS, KNOWN, Hyperprior, walk, write_rules
from pcatde_dist.sampler.rules import LOG_FLUX_MEAN, LOG_FLUX_SD, known_table
from pcatde_dist.sampler.state import ChainState

PASSES = 8


class Population:
    def __init__(self, problem: Problem) -> None:
        self._problem, sources, inferred = problem, problem.sources, problem.inferred
        self.known = known_table(problem)
        self._shares = np.isnan(self.known[:, LOG_FLUX_MEAN])
        counted_from = int(sources.confusion_flux is not None)
        slopes = [sources.slope] * (1 + counted_from) + list(sources.later_slopes)
        names = [band.name for band in problem.bands[1:]]
        log_widths, partial = _unconstrain(sources.color_covariance)

        # Each entry of the vector: its part, first value, whether it is free, its prior's centre and width.
        entries = [
            *(
                (COUNTS, s, inferred.slope or k < counted_from, s, hyperpriors.SLOPE_SD)
                for k, s in enumerate(slopes)
            ),
            *(
                (COLORS, v, name in inferred.color_ratio, v, hyperpriors.LOG_RATIO_SD)
                for name, v in zip(names, sources.color_mean, strict=True)
            ),
            *(
                (COLORS, v, name in inferred.color_dex, v, hyperpriors.LOG_DEX_SD)
                for name, v in zip(names, log_widths, strict=True)
            ),
            *(
                (COLORS, v, inferred.color_correlation, 0.0, hyperpriors.PARTIAL_CORRELATION_SD)
                for v in partial
            ),
            (
                KNOWN,
                np.log(sources.min_flux),
                self._shares.any(),
                np.log(sources.min_flux),
                hyperpriors.KNOWN_LOG_FLUX_SD,
            ),
            (KNOWN, 0.0, self._shares.any(), 0.0, hyperpriors.KNOWN_LOG_WIDTH_SD),
        ]
        parts, self.first, free, centers, widths = (np.array(column) for column in zip(*entries, strict=True))
        contrasts = np.eye(len(entries))
        for k in set(range(len(slopes))) - {counted_from}:  # these slopes follow their neighbour's
            contrasts[k, k - 1 if k > counted_from else k + 1] = -1
            centers[k], widths[k] = 0.0, hyperpriors.SLOPE_CHANGE_SD

        # Besides each entry alone: two slopes against each other, which lifts one knot; and, since colours
        # are strongly correlated, all means, all widths, and all widths with the correlations.
        axes, n = np.eye(len(entries)), len(names)
        means, log_scales, correlations = np.split(axes[len(slopes) : -2], [n, 2 * n])
        together = [np.exp(log_widths) @ means, log_scales.sum(0), log_scales.sum(0) + correlations.sum(0)]
        bumps = -np.diff(axes[: len(slopes)], axis=0)
        directions = np.vstack([axes, bumps, *(together if n > 1 else [])]) * free
        directions = directions[directions.any(1)]
        self.is_inferred = len(directions) > 0
        self._prior = Hyperprior(
            log_knots=np.log(sources.knots),
            counted_from=counted_from,
            penalty=float(sources.penalty),
            log_area=float(np.log(problem.domain.area)),
            colors=len(names),
            shares_flux_prior=self._shares,
            contrasts=contrasts / widths[:, None],
            centers=centers / widths,
            min_last_slope=hyperpriors.MIN_LAST_SLOPE if inferred.slope else 1.0,
            directions=directions,
            parts=parts[np.abs(directions).argmax(1)],
        )

    def update(
        self, state: ChainState, rules: NDArray[Any], rng: np.random.Generator, counts: bool = True
    ) -> None:
        """Without `counts` the slopes stay, as they must while the flux floor is raised."""
        blind = len(state["sources"]) - (len(self.known) - 1)
        if self.is_inferred:
            uniforms = rng.random((PASSES, len(self._prior.parts), 3))
            uniforms[:, (self._prior.parts == COUNTS) & (not counts), 1] = 0.5  # a step of zero
            walk(self._prior, state["sources"], state["population"], uniforms)
        self.publish(state["population"], rng.gamma(blind + 1), rules)

    def publish(self, vector: Floats, gamma: float, rules: NDArray[Any]) -> None:
        """Hands the hyperparameters to the kernels."""
        write_rules(self._prior, vector, gamma, rules)
        if self._problem.known:
            self.known[self._shares, LOG_FLUX_MEAN], self.known[self._shares, LOG_FLUX_SD] = (
                vector[-2],
                np.exp(vector[-1]),
            )

    def record(self, vector: Floats, rules: NDArray[Any]) -> dict[str, Any]:
        """The hyperparameters as they are stored."""
        if not self.is_inferred:
            return {}
        log_knots, n = self._prior.log_knots, self._prior.colors
        slopes, means = vector[: len(log_knots)], vector[len(log_knots) :][:n]
        log_counts = (
            rules["log_density"][0] + np.cumsum([0, *((1 - slopes[:-1]) * np.diff(log_knots))]) - log_knots
        )
        covariance = np.linalg.inv(rules["color_precision"][0, :n, :n].astype(float))
        widths = np.sqrt(covariance.diagonal())
        return {
            "counts": np.exp(log_counts) * (3600 / (self._problem.bands[0].pixel_size or 3600)) ** 2,
            "slope": slopes.copy(),
            "color_ratio": np.exp(means),
            "color_dex": widths / np.log(10),
            "color_correlation": (covariance / np.outer(widths, widths))[np.tri(n, k=-1, dtype=bool)],
            "known_median_flux": np.exp(vector[-2]),
            "known_dex": np.exp(vector[-1]) / np.log(10),
        }


def _unconstrain(covariance: Floats) -> tuple[Floats, Floats]:
    """The logarithms of the widths, and artanh of the partial correlations row by row."""
    root = np.linalg.cholesky(covariance)
    rest = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1))[:, ::-1]
    below = np.tri(len(root), k=-1, dtype=bool)
    return np.log(covariance.diagonal()) / 2, np.arctanh(root[below] / rest[below])
