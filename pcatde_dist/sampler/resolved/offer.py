"""What a move of resolved sources is.

It picks some *actors*, each of one or two sources or of none, and offers each a few options, of which the
first is what it holds. The same offer must be one that it could have made from any of those options.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.resolved.marginal import Marginal


class Round(NamedTuple):
    problem: Problem
    state: State
    marginal: Marginal
    participation: float
    rng: np.random.Generator

    def chance(self, x: Floats, y: Floats) -> Floats:
        """That something at those places takes part."""
        return self.participation * self.marginal.share(x, y)

    def pick(self, sources: Shaped, interest: Floats) -> Ints:
        """The rows of those that take part, each by that chance times its interest."""
        return np.flatnonzero(self.rng.random(len(sources.x)) < interest * self.chance(sources.x, sources.y))


class Offer(NamedTuple):
    sources: Shaped  # of all the options, in their order
    option: Ints  # of each of those: its actor's number times the number of options, plus its own
    # (actor, option): ln of the density of making this offer from there, but for any factor that they share.
    log_density: Floats
    rows: Ints  # among the state's sources, of those in the first options
    alike: int = 1  # the options come in runs of so many, within which a change is not worth its cost
    tries: int = 1  # of the sources' mean numbers, among which the round chooses too


# Each is the `offer` of its module. It gives None where there is no actor.
Move = Callable[[Round, Shaped], Offer | None]
