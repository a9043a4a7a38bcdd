"""What a state makes of each band's noise and diffuse emission."""

from typing import NamedTuple

from pcatde_dist.arrays import Floats
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State


class BandFactors(NamedTuple):
    color: Floats  # on the diffuse field
    weight: Floats  # on the inverse variances


def band_factors(state: State) -> BandFactors:
    return BandFactors(state["fourier_color"], state["error_scale"] ** -2.0)


def fields_of(problem: Problem, state: State) -> Fields | None:
    """None in the ideal model. Their `problem` has the white noise for its errors."""
    return Fields(problem, Settled.of(state)) if problem.fields else None
