"""The slopes of the counts, and the mean number of points that follow them.

Given N such points, that mean has a gamma distribution of shape N + 1, whose rate is exp(penalty) plus the
number of sources under min_flux for each one above it. The slopes walk with the mean integrated out, so a
fresh draw of it must follow.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import kernel, subkernel
from pcatde_dist.model import counts
from pcatde_dist.model.hyperpriors import min_last_slope
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import uncounted_area
from pcatde_dist.model.state import State
from pcatde_dist.sampler.hyper.random_walk import Steps, Walker, metropolis_walk
from pcatde_dist.variables import Variable, Variables


class PowerLaw(NamedTuple):
    log_knots: Floats
    first_counted: int
    penalty: float
    min_last_slope: float
    faint_area: float = 0.0  # of the listed sources under the floor, as in `counts.areas`


class Counts(Walker):
    names = ("slope",)

    def __init__(self, problem: Problem) -> None:
        prior = problem.sources
        log_knots = prior.log_knots.copy()  # Ray's is read-only, for which numba would compile again
        self._law = PowerLaw(log_knots, prior.first_counted, float(prior.penalty), min_last_slope(problem))
        super().__init__(problem)

    def free(self) -> Bools:
        """The slope under min_flux always is."""
        is_confusion = np.arange(len(self._law.log_knots)) < self._law.first_counted
        return is_confusion | ("slope" in self.problem.inferred)

    def joint_directions(self) -> Floats:
        """Two neighbouring slopes against each other, which lifts the knot between them."""
        return -np.diff(np.eye(len(self._law.log_knots)), axis=0)

    def run(self, state: State, vector: Floats, steps: Steps) -> None:
        law = self._law._replace(faint_area=uncounted_area(self.problem, state))
        brightness = self.problem.sources.brightness(state["flux"])
        _walk_slopes(law, brightness[~self.problem.is_certain(state["identity"])], vector, steps)

    def draw_mean(self, state: State, rng: np.random.Generator) -> None:
        below, above = counts.areas(self._law.log_knots, state["slope"], self._law.first_counted)
        log_rate = log_gamma_rate(self._law.penalty, (below + uncounted_area(self.problem, state)) / above)
        count = np.count_nonzero(~self.problem.is_certain(state["identity"]))
        state["mean_count"] = np.array(rng.gamma(count + 1) * math.exp(-log_rate))

    def variables(self) -> Variables:
        first, knots = self.problem.bands[0], knot_labels(self.problem)
        density = f"{first.per_flux_unit} {'deg-2' if first.pixel_size else 'pix-1'}"
        return {
            "counts": Variable(
                "hyperparameter", density, "dN/dS at each flux, without any certain sources", knots
            ),
            "slope": Variable(
                "hyperparameter", "1", "-d ln(dN/dS) / d ln S, from each flux to the next", knots
            ),
        }

    def record(self, state: State) -> dict[str, Any]:
        log_knots, slope = self._law.log_knots, state["slope"]
        log_density = counts.log_density(self.problem, slope, float(state["mean_count"]))
        log_counts = log_density + counts.log_height(log_knots, log_knots, slope) - log_knots
        pixels_a_degree = 3600 / (self.problem.bands[0].pixel_size or 3600)
        return {"counts": np.exp(log_counts) * pixels_a_degree**2, "slope": slope}


def knot_labels(problem: Problem) -> dict[str, list[str]]:
    return {"knot": [f"{flux:.6g}" for flux in problem.sources.knots]}


def log_gamma_rate(penalty: float, uncounted: float) -> float:
    return penalty + math.log1p(uncounted * math.exp(-penalty))


class _Sums(NamedTuple):
    law: PowerLaw
    points: int
    beyond_knots: Floats  # the sum of ln(flux / knot), over the points above each knot


_areas, _log_gamma_rate = subkernel(counts.areas), subkernel(log_gamma_rate)


@subkernel
def _log_likelihood(sums: _Sums, slope: Floats) -> float:
    law = sums.law
    if slope[-1] < law.min_last_slope:
        return -math.inf
    below, above = _areas(law.log_knots, slope, law.first_counted)
    log_rate = _log_gamma_rate(law.penalty, (below + law.faint_area) / above)
    value = -sums.points * math.log(above) - (sums.points + 1) * log_rate
    for k in range(len(slope)):
        value += ((slope[k - 1] if k else 1.0) - slope[k]) * sums.beyond_knots[k]
    return value


_walk = metropolis_walk(_log_likelihood)


@kernel
def _walk_slopes(law: PowerLaw, brightness: Floats, slope: Floats, steps: Steps) -> None:
    beyond = np.zeros(len(slope))
    for each in brightness:
        log_brightness = math.log(each)
        for k in range(len(beyond)):
            beyond[k] += max(log_brightness - law.log_knots[k], 0.0)
    _walk(_Sums(law, len(brightness), beyond), slope, steps)
