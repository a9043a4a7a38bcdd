"""Adds or removes blind resolved sources.

Ghosts, which give no light, are drawn from a Poisson process. Each ghost may become a source, and each source
a ghost. An option with no source holds a ghost in its place, so its density is the ghosts' intensity there.
Ghosts and sources take part by the same chance, which therefore cancels.

Most ghosts are like the prior's sources, but far denser. The rest lie about the sources that burn-in
remembers, since a wide source near its floor would else come and go very seldom.
"""

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.arrays import Floats
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import ELLIPTICITY_SD, draw_fluxes, log_intensity, resolved_floor
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler.resolved.offer import Offer, Round
from pcatde_dist.sampler.resolved.widths import Widths, log_normal
from pcatde_dist.sampler.tuning import REMEMBERED

GHOSTS, GHOST_TAIL = 100, 1.0  # for each of the smallest sources that is expected; and their `resolved_tail`
GHOSTS_A_MEMORY = 2.0


def offer(at: Round, present: Shaped) -> Offer | None:
    problem = at.problem
    assert problem.resolved
    of_ghosts = at.state | {
        "resolved_counts": GHOSTS * np.sqrt(problem.resolved.counts * problem.resolved.counts[0]),
        "resolved_tail": np.array(GHOST_TAIL),
        "listing": np.array([-np.inf, 0, 0]),  # no list thins them
    }
    remembered = _Remembered(at)
    ghosts = Shaped.joined(_draw(problem, of_ghosts, at.rng), remembered.draw(at.rng))
    picked = at.pick(present, 1.0 * (present.is_resolved & (present.identity == 0)))
    sources = Shaped.joined(present.take(picked), ghosts.take(at.pick(ghosts, np.ones(1))))
    if not len(sources.x) or (problem.known and problem.known.complete):
        return None
    actors = np.arange(len(sources.x))
    is_ghost, log_density = actors >= len(picked), np.zeros((len(actors), 2))
    log_density[actors, 1 - is_ghost] = np.logaddexp(
        log_intensity(problem, of_ghosts, sources), remembered.log_intensity(sources)
    )
    return Offer(sources, 2 * actors + is_ghost, log_density, picked)


class _Remembered:
    """A Gaussian about each, which is cut off far from its place."""

    def __init__(self, at: Round) -> None:
        self._centers = at.state[REMEMBERED]
        sources = Shaped.of_vectors(self._centers)
        self._reach = np.hypot(np.exp(sources.shape[:, 0]), at.problem.fwhm)
        self._roots = (
            Widths(at).roots(sources) if len(self._centers) else np.zeros((0, *[self._centers.shape[1]] * 2))
        )

    def draw(self, rng: np.random.Generator) -> Shaped:
        of = np.repeat(range(len(self._centers)), rng.poisson(GHOSTS_A_MEMORY, len(self._centers))).astype(
            int
        )
        offsets = np.linalg.solve(self._roots[of], rng.standard_normal((*self._centers[of].shape, 1)))[..., 0]
        return Shaped.of_vectors((self._centers[of] + offsets)[np.hypot(*offsets.T[:2]) < self._reach[of]])

    def log_intensity(self, sources: Shaped) -> Floats:
        vectors, total = sources.vectors(), np.full(len(sources.x), -np.inf)
        if len(self._centers):
            near = KDTree(vectors[:, :2]).query_ball_point(self._centers[:, :2], self._reach)
            of, rows = np.repeat(range(len(near)), list(map(len, near))), np.concatenate(near).astype(int)
            np.logaddexp.at(total, rows, log_normal(self._roots[of], vectors[rows] - self._centers[of]))
        return np.asarray(total + np.log(GHOSTS_A_MEMORY))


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
