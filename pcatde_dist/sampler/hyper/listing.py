"""The chance that a source is listed, and the mean number of empty places, whose prior is flat."""

import math
from typing import Any, NamedTuple

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.kernels.accelerate import kernel, subkernel
from pcatde_dist.model import counts, listing
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.hyper.counts import knot_labels
from pcatde_dist.sampler.hyper.random_walk import Steps, Walker, metropolis_walk
from pcatde_dist.variables import Variable, Variables

PASSES = 3  # each step reads every source


class _Sources(NamedTuple):
    listed: Floats  # ln of each one's brightness
    unlisted: Floats
    log_floor: float
    at_floor: float  # their mean number in a unit of ln brightness


class Listing(Walker):
    names = ("listing",)

    def free(self) -> Bools:
        return np.full(3, self.problem.infers_listing)

    def step(self, state: State, uniforms: Floats, rng: np.random.Generator) -> None:
        self.walk(state, uniforms[:PASSES])
        self.draw_mean(state, rng)

    def draw_mean(self, state: State, rng: np.random.Generator) -> None:
        state["mean_empty"] = np.array(rng.gamma(self.problem.empty_rows(Shaped.of(state).identity) + 1))

    def run(self, state: State, vector: Floats, steps: Steps) -> None:
        problem, sources = self.problem, Shaped.of(state)
        sources = sources.take(~problem.is_certain(sources.identity))
        level, is_listed = np.log(problem.sources.brightness(sources.flux)), sources.identity > 0
        density = math.exp(counts.log_density(problem, state["slope"], float(state["mean_count"])))
        given = _Sources(
            level[is_listed],
            level[~is_listed],
            float(problem.sources.log_knots[0]),
            density * problem.domain.area,
        )
        _walk_listing(given, vector, steps)

    def variables(self) -> Variables:
        knots = knot_labels(self.problem)
        return {
            "listed_share": Variable("hyperparameter", "1", "Chance that a source is listed, by flux", knots),
            "n_empty": Variable("hyperparameter", "1", "Listed places that hold no source", dtype="int32"),
        }

    def record(self, state: State) -> dict[str, Any]:
        return {
            "listed_share": np.exp(listing.log_listed(state["listing"], self.problem.sources.log_knots)),
            "n_empty": self.problem.empty_rows(Shaped.of(state).identity),
        }


_faint_moment = subkernel(listing.faint_moment)


@subkernel
def _log_likelihood(given: _Sources, vector: Floats) -> float:
    ceiling, sharpness = 1 / (1 + math.exp(-vector[0])), math.exp(vector[2])
    value = len(given.listed) * math.log(ceiling)
    value -= given.at_floor * _faint_moment(vector, given.log_floor, 0.0)
    for level in given.listed:
        value -= math.log(1 + math.exp(sharpness * (vector[1] - level)))
    for level in given.unlisted:
        value += math.log(1 - ceiling / (1 + math.exp(sharpness * (vector[1] - level))))
    return value


_walk = metropolis_walk(_log_likelihood)


@kernel
def _walk_listing(given: _Sources, vector: Floats, steps: Steps) -> None:
    _walk(given, vector, steps)
