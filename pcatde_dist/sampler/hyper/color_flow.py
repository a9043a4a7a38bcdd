"""Changes the usual colours' distribution, and carries the faint points' colours along with it.

The data say little of a faint source's colours. So they and their distribution hold each other, and turns at
either alone crawl. One colour is a regression on X, which is 1, the drift and the earlier colours, with the
scatter s. A step adds d to its coefficients and t to ln s, and the later colours follow by their own
regressions. Each point keeps its brightness, and goes along by a share w, which is 1 where the data say
nothing. Its residual e follows de = (w t e - (1 - w) X d) du from u = 0 to 1, so the opposite step undoes it.
The backgrounds make up for the mean light, which is a shear.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model import colors
from pcatde_dist.model.hyperpriors import max_partial, normal_hyperpriors
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.source_prior import color_kinds, governing_flux
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.residual import Residual

NAMES = ("color_mean", "color_drift", "color_log_width", "color_partial")
LOG_GUESS_SD = 0.7  # w is set by a guess at s, which is drawn about s. Its density is in the ratio
# Of each number of a step. A map that fits badly may ask for one that would overflow.
LEAST_PRECISION, LONGEST = 4.0, 3.0
OVERSHOOT = 0.5


class Hold(NamedTuple):
    """The data's hold on each point's flux in each band, with the others fixed."""

    gradient: Floats
    information: Floats  # which no step changes


class Expansion(NamedTuple):
    """The log posterior along the steps from a state, to second order and as if no points overlapped."""

    log_prior: float
    gradient: Floats
    precision: Floats
    features: Floats  # (point, number): X, and then e

    def log_density(self, step: Floats) -> float:
        off = step - (1 + OVERSHOOT) * np.linalg.solve(self.precision, self.gradient)
        square = off @ self.precision @ off / (1 - OVERSHOOT**2)
        return float(np.linalg.slogdet(self.precision)[1] - square) / 2


class ColorFlow:
    def __init__(self, residual: Residual) -> None:
        self._residual, problem = residual, residual.problem
        self._problem, self._drifts = problem, "color_drift" in problem.inferred
        self._hyperpriors = normal_hyperpriors(problem)
        self._typical = np.exp([0, *problem.sources.color_mean])
        self._total_weights = np.array([weights.sum(dtype=float) for weights in residual.weights])

    def move(self, state: State, picked: list[int], rng: np.random.Generator) -> None:
        """A step for each of those colours."""
        residual, is_certain = self._residual, self._problem.is_certain(state["identity"])
        probes = np.outer(governing_flux(self._problem.sources, state["flux"], is_certain), self._typical)
        # Until the end the residual has no mean, so that gradients allow for the backgrounds' part.
        aside = self._take_means()
        up, down = (residual.point_gains(state, sign * probes) for sign in (1, -1))
        hold = Hold((up - down) / (2 * probes), -(up + down).clip(max=0) / probes**2)
        for k in picked:
            hold = self._step(state, k, hold, probes, is_certain, rng)
        for b, mean in enumerate(aside):
            residual.subtract(b, -mean)

    def _step(
        self, state: State, k: int, hold: Hold, probes: Floats, is_certain: Bools, rng: np.random.Generator
    ) -> Hold:
        residual, prior, root = self._residual, self._problem.sources, _root(state)
        along = np.append(0, root[:, k] / root[k, k])
        log_guess = np.log(root[k, k]) + LOG_GUESS_SD * rng.standard_normal()
        signals = (probes * (along - along[prior.leading_band])) ** 2 * hold.information
        share = 1 / (1 + np.exp(2 * log_guess) * signals.sum(1) / prior.brightness(self._typical) ** 2)
        here = self._expand(state, k, hold, share, log_guess, is_certain)
        step = metropolis.gaussian_step(here.precision, here.gradient, rng, OVERSHOOT)
        if np.abs(step).max() > LONGEST:
            return hold
        moved = state | self._stepped(state, k, step)
        if (np.abs(moved["color_partial"]) > max_partial(self._problem)).any():
            return hold

        shift, stretch = here.features[:, :-1] @ step[:-1], share * step[-1]
        change = shift + np.expm1(stretch) * here.features[:, -1] - (1 - share) * shift * exprel(stretch)
        flux = state["flux"] * np.exp(np.outer(change, along))
        held, reached = (governing_flux(prior, each, is_certain) for each in (state["flux"], flux))
        moved["flux"] = flux * (held / reached)[:, None]
        kept, before = residual.flat.weighted_residual.copy(), residual.chi2()
        for b in range(len(before)):
            residual.subtract_points(b, state["x"], state["y"], moved["flux"] - state["flux"])
        moved["linear"] = state["linear"].copy()
        moved["linear"][residual.terms.backgrounds] += self._take_means()

        later = hold._replace(
            gradient=residual.point_gains(moved, probes) / probes + hold.information * probes / 2
        )
        there = self._expand(moved, k, later, share, log_guess, is_certain)
        log_ratio = band_factors(state).weight @ (before - residual.chi2()) / 2 + stretch.sum()
        log_ratio += there.log_prior - here.log_prior + there.log_density(-step) - here.log_density(step)
        if metropolis.accepts(log_ratio, rng):
            state |= moved
            return later
        residual.flat.weighted_residual[:] = kept
        return hold

    def _take_means(self) -> Floats:
        residual = self._residual
        means = np.array([weighted.sum(dtype=float) for weighted in residual.weighted]) / self._total_weights
        for b, mean in enumerate(means):
            residual.subtract(b, mean)
        return np.asarray(means)

    def _stepped(self, state: State, k: int, step: Floats) -> State:
        root = _root(state)
        along = root[:, k] / root[k, k]
        root[:, :k] += np.outer(along, step[len(step) - 1 - k : -1])
        root[:, k] *= np.exp(step[-1])
        means = state["color_mean"] + along * step[0], state["color_drift"] + along * step[1] * self._drifts
        return dict(zip(NAMES, (*means, *colors.widths_and_partials(root @ root.T)), strict=True))

    def _expand(
        self, state: State, k: int, hold: Hold, share: Floats, log_guess: float, is_certain: Bools
    ) -> Expansion:
        problem, root, flux = self._problem, _root(state), state["flux"]
        prior, sources, scatter = problem.sources, Shaped.of(state), root[k, k]
        kinds = color_kinds(prior, state, sources.flux, problem.is_certain(sources.identity))
        of_sources, off_guess = kinds.log_density, (log_guess - np.log(scatter)) / LOG_GUESS_SD
        backgrounds = state["linear"][self._residual.terms.backgrounds] / problem.background_sd
        log_prior = sum(self._hyperpriors[name].log_density(state[name]) for name in NAMES)
        log_prior += (
            of_sources.sum() - (off_guess**2 + backgrounds @ backgrounds) / 2 + _log_jacobian(root, k)
        )

        points = slice(len(flux))
        drift, whitened = kinds.drift[points], kinds.offsets[points] @ np.linalg.inv(root).T
        features = np.column_stack(
            [drift**0, *[drift] * self._drifts, whitened[:, :k], scatter * whitened[:, k]]
        )
        left_behind = np.exp(kinds.log_usual - of_sources)[points] * (1 - share)
        of_prior = features.T * (left_behind * (1 - share) / scatter**2) @ features
        of_prior[-1, -1] *= 2

        along = np.append(0, root[:, k] / scatter)
        leading = 0 if prior.band_weights is None else (flux * prior.band_weights).argmax(1)
        response = flux * (along - along[leading * ~is_certain, None]) * share[:, None]
        gradient = ((response * hold.gradient).sum(1) + left_behind * whitened[:, k] / scatter) @ features
        gradient[-1] += off_guess / LOG_GUESS_SD - left_behind.sum()
        of_data = features.T * (response**2 * hold.information).sum(1) @ features
        return Expansion(
            log_prior, gradient, of_prior + of_data + LEAST_PRECISION * np.eye(len(gradient)), features
        )


def _root(state: State) -> Floats:
    return colors.covariance_root(state["color_log_width"], state["color_partial"])


def _log_jacobian(root: Floats, k: int) -> float:
    """Of the widths and partials, by the root's other columns and ln of the scale of column `k`."""
    return float((len(root) - 1 - k) * np.log(root[k, k]) - np.log(colors.unexplained_widths(root)).sum())
