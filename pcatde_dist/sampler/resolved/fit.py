"""The resolved sources that would best take the place of some others, for the steps of a chain's start."""

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.source_prior import log_intensity
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Round
from pcatde_dist.sampler.resolved.widths import Widths

STEPS = 6
SETTLED = 1.0  # standard deviations
LONGEST = 0.4  # in the shape or in ln flux; and in a place, of the width after the beam


def fitted(at: Round, guesses: Shaped, replaced: Shaped, by: Ints) -> Shaped:
    """By Gauss and Newton, with finite differences. `by` names the guess for each one that is replaced."""
    vectors, widths = guesses.vectors(), Widths(at)
    (count, size), options = vectors.shape, 1 + 2 * vectors.shape[1]
    option = np.append(by * options, np.arange(count * options).reshape(count, -1)[:, 1:])
    order = np.argsort(option, kind="stable")
    for _ in range(STEPS):
        axes = np.linalg.inv(widths.roots(Shaped.of_vectors(vectors, guesses.identity))).swapaxes(1, 2)
        probes = vectors[:, None] + np.concatenate([axes, -axes], 1) / 2
        sources = Shaped.joined(replaced, Shaped.of_vectors(probes.reshape(-1, size))).take(order)
        gains = at.marginal.gains(at.state, sources.catalog, option[order], np.zeros(count, int), options)
        slopes = gains[:, 1 : 1 + size] - gains[:, 1 + size :]
        steps = (slopes[:, None] @ axes)[:, 0]
        places = np.hypot(*steps.T[:2]) / np.hypot(np.exp(vectors[:, 2]), at.problem.fwhm)
        vectors += steps / np.maximum(np.maximum(places, np.abs(steps[:, 2:]).max(1)) / LONGEST, 1)[:, None]
        if np.abs(slopes).max() < SETTLED:
            break
    return Shaped.of_vectors(vectors, guesses.identity)


def in_place_of_prior(at: Round, sources: Shaped, option: Ints, credits: Floats) -> Floats:
    """An offer's `log_density`, by which each second option has that credit, wherever the prior allows it."""
    of_prior = np.bincount(option, log_intensity(at.problem, at.state, sources), 2 * len(credits))
    return np.outer(credits, [0, 1]) - np.nan_to_num(of_prior, neginf=0).reshape(-1, 2)
