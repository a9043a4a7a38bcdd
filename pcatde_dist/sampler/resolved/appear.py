"""Adds or removes blind resolved sources.

Ghosts, which give no light, are drawn from a Poisson process like the sources' own but far denser. Each ghost
may become a source, and each source a ghost. An option with no source holds a ghost in its place, so its
density is the ghosts' intensity there. Ghosts and sources take part by the same chance, which therefore
cancels.
"""

import numpy as np

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import ELLIPTICITY_SD, draw_fluxes, log_intensity, resolved_floor
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.resolved.offer import Offer, Round

GHOSTS, GHOST_TAIL = 60, 0.8  # for each of the smallest sources that is expected; and their `resolved_tail`


def offer(at: Round, present: Shaped) -> Offer | None:
    problem = at.problem
    assert problem.resolved
    of_ghosts = at.state | {
        "resolved_counts": GHOSTS * np.sqrt(problem.resolved.counts * problem.resolved.counts[0]),
        "resolved_tail": np.array(GHOST_TAIL),
    }
    ghosts = _draw(problem, of_ghosts, at.rng)
    picked = at.pick(present, 1.0 * (present.is_resolved & (present.identity == 0)))
    sources = Shaped.joined(present.take(picked), ghosts.take(at.pick(ghosts, np.ones(1))))
    if not len(sources.x) or (problem.known and problem.known.complete):
        return None
    actors = np.arange(len(sources.x))
    is_ghost, log_density = actors >= len(picked), np.zeros((len(actors), 2))
    log_density[actors, 1 - is_ghost] = log_intensity(problem, of_ghosts, sources)
    return Offer(sources, 2 * actors + is_ghost, log_density, picked)


def _draw(problem: Problem, state: State, rng: np.random.Generator) -> Shaped:
    """Blind ones, from their prior."""
    assert problem.resolved
    domain, edges = problem.resolved.domain, problem.resolved.log_sizes
    size_bin = np.repeat(range(len(edges) - 1), rng.poisson(state["resolved_counts"]))
    count = len(size_bin)
    pixels = np.unravel_index(rng.choice(np.flatnonzero(domain.mask), count), domain.mask.shape)
    y, x = np.add(pixels, rng.uniform(-0.5, 0.5, (2, count))) - domain.border
    log_size = rng.uniform(edges[size_bin], edges[size_bin + 1])
    brightness = resolved_floor(problem, state, x, y, log_size) * np.exp(
        rng.exponential(1 / state["resolved_tail"], count)
    )
    shape = np.column_stack([log_size, rng.normal(0, ELLIPTICITY_SD, (count, 2))])
    return Shaped(
        x, y, draw_fluxes(problem.sources, state, brightness, rng), np.zeros(count, np.int32), shape
    )
