"""How each band responds to the sky: its beam, its offset and its noise, all of which a chain may change."""

from dataclasses import replace
from typing import NamedTuple

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State

OPTICS = ("beam_scale", "offset")  # all of the state that `with_optics` reads


class BandFactors(NamedTuple):
    color: Floats  # on the diffuse field
    weight: Floats  # on the inverse variances


def band_factors(state: State) -> BandFactors:
    return BandFactors(state["fourier_color"], state["error_scale"] ** -2.0)


def with_optics(problem: Problem, state: State) -> Problem:
    """With the state's beams and offsets. Templates stay as they were regridded and convolved on loading."""
    if (state["beam_scale"] == 1).all() and not state["offset"].any():
        return problem  # so that what is cached by the problem or its beams still serves
    return replace(problem, bands=tuple(map(_adjusted, problem.bands, state["beam_scale"], state["offset"])))


def _adjusted(band: Band, beam_scale: float, offset: Floats) -> Band:
    gain = 1 if band.flux_unit == "mJy" else beam_scale**-2  # a beam in counts keeps its sum, not its peak
    return replace(
        band,
        beam=band.beam.widened(beam_scale, gain),
        from_reference=band.from_reference.then_shifted(offset),
        to_reference=band.to_reference.after_shift(-offset),
    )


def fields_of(problem: Problem, state: State) -> Fields | None:
    """None in the ideal model. Their `problem` has the state's optics, and the white noise for its errors."""
    return Fields(with_optics(problem, state), Settled.of(state)) if problem.fields else None
