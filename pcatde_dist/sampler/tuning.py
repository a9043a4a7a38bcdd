"""Adapting the proposals, during burn-in only. All chains share one tuning."""

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.variables import MOVES
from pcatde_dist.sampler.state import ChainState, X, Y

# By move: its turns in a cycle, its first step, and the acceptance at which the step aims.
SCHEDULE = {
    "single": (10, 1.6, 0.3),
    "pair": (4, 1.3, 0.3),
    "split_merge": (8, 1.0, np.nan),
    "birth_death": (2, 1.0, np.nan),
    "recolor": (3, 2.0, np.nan),
    "recolor_pair": (2, 1.6, 0.35),
    "exchange": (3, 3.0, np.nan),
    "slide": (1, 1.0, np.nan),
}
EASY_BIRTH_SIGMAS, EASY_BIRTH_TURNS = 3.2, 6  # under a floor this low, births often succeed
STEP_LIMITS = (0.05, 6.0)
SOURCES_A_TILE = 15
TILE_FWHMS = (4, 12)  # the least and greatest side
PROPOSALS_A_SOURCE = 11  # in a sweep
PROPOSALS_A_BEAM = 1.0  # more, for each square FWHM, so that empty sky is searched too
CELL_FWHMS = 2


def move_cycle(problem: Problem) -> Ints:
    """The moves that the problem needs, evenly interleaved."""
    unused = {"recolor", "recolor_pair"} if len(problem.bands) == 1 else set()
    if problem.domain.area == np.count_nonzero(problem.bands[0].usable):
        unused |= {"slide"}
    if not problem.known:
        unused |= {"exchange"}
    elif problem.known.complete:
        unused |= {"split_merge", "birth_death"}
    turns = {MOVES.index(move): SCHEDULE[move][0] for move in MOVES if move not in unused}
    if (
        "birth_death" not in unused
        and problem.sources.knots[0] < EASY_BIRTH_SIGMAS * problem.bands[0].flux_noise
    ):
        turns[MOVES.index("birth_death")] = EASY_BIRTH_TURNS
    return np.array(
        [move for _, move in sorted(((n + 0.5) / k, move) for move, k in turns.items() for n in range(k))]
    )


def first_tuning(problem: Problem) -> ChainState:
    density = np.full(_cells(problem), 0.5 / problem.bands[0].beam.fwhm ** 2)
    return _for_density(problem, density) | {"steps": np.array([SCHEDULE[move][1] for move in MOVES])}


def retune(problem: Problem, states: list[ChainState]) -> list[ChainState]:
    """From the chains' present catalogues, and their acceptance since the last call."""
    weighed, accepted = sum(state["tally"] for state in states).T  # type: ignore[union-attr]
    aims = np.array([SCHEDULE[move][2] for move in MOVES])
    surplus = np.nan_to_num((accepted - aims * weighed) / (weighed + 100))
    steps = np.clip(states[0]["steps"] * np.exp(2 * surplus), *STEP_LIMITS)
    tuning = _for_density(problem, _source_density(problem, states)) | {"steps": steps}
    return [state | tuning | {"tally": np.zeros_like(state["tally"])} for state in states]


def effort_map(problem: Problem, effort: Floats) -> Floats:
    """Proposals a sweep for each pixel of the domain's grid, from the state's coarse cells."""
    cell, (rows, columns) = _cell_side(problem), problem.domain.mask.shape
    return effort.repeat(cell, 0).repeat(cell, 1)[:rows, :columns]


def _cell_side(problem: Problem) -> int:
    return int(np.ceil(CELL_FWHMS * problem.bands[0].beam.fwhm))


def _cells(problem: Problem) -> tuple[int, ...]:
    return tuple(-(-length // _cell_side(problem)) for length in problem.domain.mask.shape)


def _source_density(problem: Problem, states: list[ChainState]) -> Floats:
    """Sources a pixel, in each cell."""
    cell, sources = _cell_side(problem), np.concatenate([state["sources"] for state in states])
    row, column = ((sources[:, axis] + 0.5 + problem.domain.border).astype(int) // cell for axis in (Y, X))
    counts = np.zeros(_cells(problem))
    np.add.at(counts, (row, column), 1)
    return counts / (len(states) * cell**2)


def _for_density(problem: Problem, density: Floats) -> ChainState:
    fwhm = problem.bands[0].beam.fwhm
    typical = density.sum() * _cell_side(problem) ** 2 / problem.domain.area
    side = np.clip(np.sqrt(SOURCES_A_TILE / (typical + 1e-12)), *np.multiply(TILE_FWHMS, fwhm))
    effort = PROPOSALS_A_SOURCE * density + PROPOSALS_A_BEAM / fwhm**2
    return {"tile_side": np.array(int(np.ceil(side))), "effort": effort}
