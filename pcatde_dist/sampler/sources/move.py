"""What a move is, and how the kernel calls the registered ones.

A proposal has two sides, such as a parent and its two children. The batch's `terms` hold the sources of the
first side and then those of the second. A lane that goes `forward` holds the first and is offered the second.
"""

import math
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NamedTuple

from pcatde_dist.kernels.accelerate import inline, macro
from pcatde_dist.kernels.lanes import Lanes, Mask, spread
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler import registry
from pcatde_dist.sampler.sources.batch import Batch


class Proposal(NamedTuple):
    first_side: int  # how many terms each side has
    second_side: int
    forward: Mask
    # ln of the density of going back from the second side to the first, over that of going forward, times any
    # Jacobian. Densities are by area and by ln of each flux. NaN where there is nothing to propose.
    log_ratio: Lanes
    first_band: int  # the bands before it do not change


class Move(NamedTuple):
    """Each module of `moves` has one, called MOVE."""

    # Takes a step size. It writes its terms, and in `tiles.replaced` the slots of those that a lane holds.
    propose: Callable[[Batch, float], Proposal]
    turns: Callable[[Problem], int]  # in a cycle of about thirty; 0 where it is of no use
    first_step: float = 1.0
    target_acceptance: float = math.nan  # to which burn-in tunes the step; NaN leaves it


@inline
def in_place(sources: int, log_ratio: Lanes, first_band: int) -> Proposal:
    """A proposal that keeps the number of sources, and so always goes forward."""
    return Proposal(sources, sources, spread(1.0) > 0, log_ratio, first_band)


def allows_blind_sources(problem: Problem) -> bool:
    return not (problem.known and problem.known.complete)


def registered_moves() -> list[Move]:
    return [import_module(f"{__package__}.moves.{label}").MOVE for label in registry.MOVES]


def any_of(moves: Sequence[Move]) -> Callable[[int, Batch, float], Proposal]:
    """For kernels: the proposal of the move that has a given place in the list."""
    first = moves[0].propose
    if len(moves) == 1:
        return macro(lambda which, batch, step: first(batch, step))
    later = any_of(moves[1:])
    return macro(
        lambda which, batch, step: first(batch, step) if which == 0 else later(which - 1, batch, step)
    )
