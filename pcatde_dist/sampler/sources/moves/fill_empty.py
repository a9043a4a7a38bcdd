"""Picks a listed place, and adds a source there if it is empty, or else removes its source.

A newborn's offset has its prior's density p. Its x = ln(brightness / floor) has a logistic density f, and its
colours have the density g. The same place must be picked to go back. So the ratio is 1 / (p f g).
"""

import math

import numpy as np

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store, unit_vector
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import sqrt, where
from pcatde_dist.model.listing import FREEDOM
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.sources import newborn
from pcatde_dist.sampler.sources.batch import Batch, is_known, place
from pcatde_dist.sampler.sources.choose import any_place, fetch
from pcatde_dist.sampler.sources.move import Move, Proposal
from pcatde_dist.sampler.sources.prior import gather_known, log_offset, squared_offset

MIDDLE, SCALE = -0.5, 0.5  # of x
TURNS_A_PLACE = 8  # where there is one for each square FWHM


@inline
def propose(batch: Batch, step: float) -> Proposal:
    tiles, source = batch.tiles, batch.terms[0]
    slot = any_place(batch, source)
    gather_known(batch, source)
    tail = exp(log(uniform(tiles.stream)) * (-2 / FREEDOM)) - 1
    distance, (cosine, sine) = (
        load(tiles.known_position_sd) * sqrt(FREEDOM * tail),
        unit_vector(uniform(tiles.stream) - 0.5),
    )
    place(source, load(tiles.known_x) + distance * cosine, load(tiles.known_y) + distance * sine)
    newborn.draw_fluxes(batch, source, MIDDLE + SCALE * log(1 / uniform(tiles.stream) - 1))
    fetch(batch, slot, source)
    store(tiles.replaced, slot)

    excess = newborn.excess_of(batch, source)
    z = (excess - MIDDLE) / SCALE
    of_flux = -z - 2 * log(1 + exp(-z)) - math.log(SCALE)
    log_density = log_offset(batch, squared_offset(batch, source)) + of_flux
    log_density += newborn.log_colors(batch, source, excess)
    return Proposal(0, 1, slot < 0, where(is_known(source), -log_density, math.nan), 0)


def turns(problem: Problem) -> int:
    places = np.count_nonzero(problem.may_be_empty) * problem.fwhm**2 / problem.domain.area
    return min(math.ceil(TURNS_A_PLACE * places), 2 * TURNS_A_PLACE)


MOVE = Move(propose, turns)
