"""The chance that a real source lies within half a FWHM of a row, and within a factor of two of its flux."""

import numpy as np

from pcatde_dist.analysis.rows import Rows
from pcatde_dist.analysis.tracks import MATCH_RADIUS
from pcatde_dist.arrays import Floats
from pcatde_dist.model.listing import FAINT_SLOPE
from pcatde_dist.model.problem import Problem

FACTOR = 2.0
NEAR_FLOOR = 1.3  # the sources up to so many times the floor give the counts there
ON_PEAKS = 2.5  # rows lie on peaks, so sources under the floor are this much commoner there, as mocks show


def reliability(problem: Problem, rows: Rows, brightness: Floats) -> Floats:
    """The draws give it, but for the sources under the floor, which may match a blind row too."""
    tracks, floor = rows.tracks, problem.sources.min_flux
    drawn, median = problem.sources.brightness(np.moveaxis(tracks.flux, 0, -1)), brightness[:, None]
    of_draws = np.mean((median / FACTOR < drawn) & (drawn < FACTOR * median), 1)
    power = FAINT_SLOPE - 1  # under the floor, N(> S) = at_floor * (floor / S) ** power
    above = rows.abundance.within(MATCH_RADIUS * problem.fwhm, floor * np.array([1, NEAR_FLOOR]))
    at_floor = (above[0] - above[1]) / (1 - NEAR_FLOOR**-power)
    faintest = np.minimum(np.maximum(brightness, floor) / FACTOR, floor)
    fainter = at_floor * ((floor / faintest) ** power - 1) * (rows.known < 0)
    return np.asarray(1 - (1 - of_draws) * np.exp(-ON_PEAKS * fainter))
