"""Dispersed starts. Sources are found from the brightest down, on maps that are first made noisier."""

from typing import Any, NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.render import render_points
from pcatde_dist.model.state import Sources

FLOOR_SIGMAS = 4  # while the noise is raised, the flux floor stays this far above it
SWEEPS_AN_OCTAVE, LEAST_SWEEPS = 12, 20
SOURCES_A_BEAM, DISPERSION = 0.1, 2.0  # the prior's density for each square FWHM, and its range in ln
AFFORDABLE_PIXELS, LONGEST_SWEEP = 20_000, 6


class Cooling(NamedTuple):
    """The noise and the counts of one sweep of the start. The counts have a slope of 2."""

    error_scale: float
    step_scale: float  # on the proposals
    min_flux: float
    log_density: float  # of the sources a pixel and unit of ln flux, at min_flux


def cooling_schedule(problem: Problem, rng: np.random.Generator) -> list[Cooling]:
    band, floor = problem.bands[0], float(problem.sources.knots[0])
    noise = problem.flux_noise
    limit = FLOOR_SIGMAS * noise[0]
    peak = noise[0] * max([float(np.nanmax(_excess(each))) for each in problem.bands] / noise)
    first, last = max(peak / 4, floor), min(floor, limit)
    log_density = np.log(SOURCES_A_BEAM / problem.fwhm**2) + rng.uniform(-DISPERSION, DISPERSION)
    levels = np.geomspace(first, last, LEAST_SWEEPS + int(SWEEPS_AN_OCTAVE * np.log2(first / last)))
    # Raised noise also hides the Gaussian fields' fine scales, so that they take no part of a bright source.
    white = FLOOR_SIGMAS * band.flux_noise
    return [
        Cooling(
            max(level / white, 1) if level > limit else 1,
            max(level / limit, 1),
            max(level, floor),
            log_density,
        )
        for level in levels
    ]


def sweep_length(problem: Problem) -> float:
    """Finding the right blends is worth longer sweeps, where the map is small enough to afford them."""
    return float(np.clip(AFFORDABLE_PIXELS / problem.domain.area, 1, LONGEST_SWEEP))


def first_sources(problem: Problem) -> Sources:
    """The sources that are certain to exist, each with its share of the pixel under it."""
    if not (known := problem.known):
        return Sources(np.zeros(0), np.zeros(0), np.zeros((0, len(problem.bands))), np.zeros(0, np.int32))
    fluxes = []
    for band in problem.bands:
        x, y = band.from_reference(known.x, known.y)
        pixel = tuple(
            np.rint(v).astype(int).clip(0, n - 1) for v, n in zip((y, x), band.image.shape, strict=True)
        )
        crowding = np.maximum(render_points(band, x, y, np.ones(len(x)))[pixel] / band.beam.peak, 0.5)
        fluxes.append(
            np.fmax(_excess(band)[pixel], min(band.flux_noise, problem.sources.min_flux)) / crowding
        )
    identity = np.arange(1, len(known.names) + 1, dtype=np.int32)
    sources: tuple[Any, ...] = known.x.astype(float), known.y.astype(float), np.column_stack(fluxes), identity
    return Sources(*(column[problem.is_certain(identity)] for column in sources))


def _excess(band: Band) -> Floats:
    """The flux of a source that would lift each pixel from the map's faint level."""
    return np.asarray((band.image - np.nanpercentile(band.image, 20)) / band.beam.peak)
