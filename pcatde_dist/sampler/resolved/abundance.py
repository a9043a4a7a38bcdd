"""The mean numbers of resolved sources, by size.

The maps seldom tell a small source from a point, so the number of those and its mean hold each other in
place. A round may therefore choose among several tries of the means, with its actors' choices summed out.
"""

from typing import TYPE_CHECKING

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.hyperpriors import RESOLVED_COUNT_SHAPE
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import Shaped

if TYPE_CHECKING:
    from pcatde_dist.sampler.resolved.offer import Offer, Round


def by_size(problem: Problem, sources: Shaped) -> Floats:
    """(source, bin of size): 1 where the source counts towards that bin's mean."""
    assert problem.resolved
    is_drawn = sources.is_resolved & ~problem.is_certain(sources.identity)
    bins = np.eye(len(problem.resolved.counts))[problem.resolved.size_bin(sources.shape[:, 0])]
    return np.asarray(bins * is_drawn[:, None])


def draw_means(problem: Problem, counts: Floats, rng: np.random.Generator, share: float = 1) -> Floats:
    """Given the counts in that share of the field."""
    assert problem.resolved
    return rng.gamma(RESOLVED_COUNT_SHAPE + counts) / (RESOLVED_COUNT_SHAPE / problem.resolved.counts + share)


class Tries:
    """The first is what the state holds. The rest are drawn given the sources that take no part."""

    def __init__(self, at: "Round", offer: "Offer", present: Shaped) -> None:
        others = by_size(at.problem, present)
        others[offer.rows] = 0
        counts = np.tile(others.sum(0), (offer.tries, 1))
        self.means = draw_means(at.problem, counts, at.rng, 1 - at.participation)
        self.means[0] = held = at.state["resolved_counts"]
        of_options = np.zeros((offer.log_density.size, len(held)))
        np.add.at(of_options, offer.option, by_size(at.problem, offer.sources))
        # Against the first try: each option's ln prior, and the try's own over its density.
        self.of_options = (np.log(self.means / held) @ of_options.T).reshape(-1, *offer.log_density.shape)
        self.log_weights = -at.participation * (self.means - held).sum(1)

    def log_chances(self, logs: Floats) -> Floats:
        """Of each try, given the (actor, option) ln posteriors under the first."""
        summed = self.log_weights + np.log(np.exp(logs + self.of_options).sum(2)).sum(1)
        return np.asarray(summed - np.logaddexp.reduce(summed))
