"""Adapting the proposals, during burn-in only. All chains share one tuning, which their states hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import log_over_floor
from pcatde_dist.model.state import Shaped, State

# Every entry of a state that has this type is tuned. Its counts run from the last tuning.
STEP = np.dtype([("size", "f8"), ("target_acceptance", "f8"), ("proposed", "i8"), ("accepted", "i8")])
STEP_LIMITS = (0.05, 6.0)
SOURCES_A_TILE = 15
TILE_FWHMS = (4, 12)  # the least and greatest side
PROPOSALS_A_SOURCE = 11  # in a sweep
PROPOSALS_A_BEAM = 1.0  # more, for each square FWHM, so that empty sky is searched too
LEAST_WITH_FIELDS = 4.0  # a square FWHM: the fields' trajectories cost as much as that
CELL_FWHMS = 2
REMEMBERED = "remembered"
WIDE, DOUBTFUL = 0.8, 2.5  # a size in FWHM, and a brightness over the floor
REMEMBERED_A_BEAM = 0.1  # at the most, for each square FWHM


def first_step(size: float, target_acceptance: float) -> NDArray[Any]:
    """With a target of NaN, the size stays."""
    return np.array((size, target_acceptance, 0, 0), STEP)


def counted(step: NDArray[Any], proposed: int, accepted: int) -> NDArray[Any]:
    size, target, proposed_before, accepted_before = step.item()
    return np.array((size, target, proposed_before + proposed, accepted_before + accepted), STEP)


def first_tiling(problem: Problem) -> State:
    return _tiling(problem, np.full(_cells(problem), 0.5 / problem.fwhm**2))


def retune(problem: Problem, states: list[State]) -> list[State]:
    """From the chains' present catalogues, and their acceptance since the last call."""
    tuning = _tiling(problem, _source_density(problem, states))
    if problem.resolved:
        tuning[REMEMBERED] = _remembered(problem, states)
    for name, step in states[0].items():
        if step.dtype == STEP:
            proposed, accepted = (sum(state[name][n] for state in states) for n in ("proposed", "accepted"))
            surplus = np.nan_to_num((accepted - step["target_acceptance"] * proposed) / (proposed + 100))
            size = np.clip(step["size"] * np.exp(2 * surplus), *STEP_LIMITS)
            tuning[name] = first_step(size, float(step["target_acceptance"]))
    return [state | tuning for state in states]


def by_pixel(problem: Problem, by_cell: Floats) -> Floats:
    """From the coarse cells in which a state holds `proposal_density`, to the domain's grid."""
    cell, (rows, columns) = _cell_side(problem), problem.domain.mask.shape
    return by_cell.repeat(cell, 0).repeat(cell, 1)[:rows, :columns]


def _remembered(problem: Problem, states: list[State]) -> Floats:
    """The latest of the wide, doubtful sources that any chain has held, as `Shaped.vectors`."""
    vectors = [states[0][REMEMBERED]]
    for state in states:
        resolved = Shaped.resolved(state)
        is_doubtful = (resolved.identity == 0) & (log_over_floor(problem, state, resolved) < np.log(DOUBTFUL))
        vectors.append(
            resolved.take(is_doubtful & (resolved.shape[:, 0] > np.log(WIDE * problem.fwhm))).vectors()
        )
    return np.concatenate(vectors)[-max(int(REMEMBERED_A_BEAM * problem.domain.area / problem.fwhm**2), 1) :]


def _cell_side(problem: Problem) -> int:
    return int(np.ceil(CELL_FWHMS * problem.fwhm))


def _cells(problem: Problem) -> tuple[int, ...]:
    return tuple(-(-length // _cell_side(problem)) for length in problem.domain.mask.shape)


def _source_density(problem: Problem, states: list[State]) -> Floats:
    """Sources a pixel, in each cell."""
    cell, counts = _cell_side(problem), np.zeros(_cells(problem))
    for state in states:
        row, column = ((state[axis] + 0.5 + problem.domain.border).astype(int) // cell for axis in "yx")
        np.add.at(counts, (row, column), 1)
    return counts / (len(states) * cell**2)


def _tiling(problem: Problem, source_density: Floats) -> State:
    """The tiles' side, and each cell's proposals a pixel and sweep."""
    fwhm = problem.fwhm
    typical = source_density.sum() * _cell_side(problem) ** 2 / problem.domain.area
    side = np.clip(np.sqrt(SOURCES_A_TILE / (typical + 1e-12)), *np.multiply(TILE_FWHMS, fwhm))
    proposals = PROPOSALS_A_SOURCE * source_density + PROPOSALS_A_BEAM / fwhm**2
    if problem.fields:
        proposals = np.maximum(proposals, LEAST_WITH_FIELDS / fwhm**2)
    return {"tile_side": np.array(int(np.ceil(side))), "proposal_density": proposals}
