"""What a run will cost, roughly. docs/performance.md has the measurements behind the rates."""

from pcatde_dist.config.run import RunSettings
from pcatde_dist.inputs.footprint import expected_sources
from pcatde_dist.model.beam import ImageBeam
from pcatde_dist.model.problem import Problem

# Processor seconds a draw.
PER_SOURCE, PER_SOURCE_AND_BAND, PER_COEFFICIENT_AND_BAND = 3.3e-6, 3.2e-6, 2e-6
BEAMS_A_SOURCE = 11  # searching this many square FWHM costs as much as one source
IMAGE_BEAM_FACTOR, RESOLVED_FACTOR = 3, 1.5
COMPENSATION_FACTOR, PER_SITE_AND_PLANE, PER_FURTHER_BAND = 3, 4e-7, 5e-3
PER_CUBED_COLOR = 2e-5  # where their correlations are inferred
# Draws a chain, in burn-in and after it.
TYPICAL_DRAWS, DRAWS_WHEN_SLOW = (100, 400), (100, 1900)


def describe_cost(problem: Problem, run: RunSettings) -> str:
    known = len(problem.known.names) if problem.known else 0
    blind = 0.0 if problem.known and problem.known.complete else expected_sources(problem)
    sources, bands = blind + known, len(problem.bands)
    sites = sources + problem.domain.area / problem.bands[0].beam.fwhm ** 2 / BEAMS_A_SOURCE
    patches = sum(
        IMAGE_BEAM_FACTOR if isinstance(band.point_response, ImageBeam) else 1 for band in problem.bands
    )
    coefficients = 4 * problem.fourier.order**2 if problem.fourier else 0
    seconds = (
        sites * (PER_SOURCE + PER_SOURCE_AND_BAND * patches) + PER_COEFFICIENT_AND_BAND * coefficients * bands
    )
    if problem.fields:  # the moves also weigh the fields, and trajectories move them
        of_trajectories = PER_SITE_AND_PLANE * problem.fields.lattice.size * (bands + 2)
        seconds = COMPENSATION_FACTOR * seconds + of_trajectories + PER_FURTHER_BAND * (bands - 1)
    seconds *= RESOLVED_FACTOR if problem.resolved else 1
    seconds += PER_CUBED_COLOR * (bands - 1) ** 3 * ("color_correlation" in problem.inferred)
    stored = 4 * (coefficients + (known + blind / run.catalog_every) * (2 + bands))
    has_faint_counts = "slope" in problem.inferred and not problem.fields  # the fields raise the floor
    burn_in, kept = DRAWS_WHEN_SLOW if has_faint_counts or problem.resolved else TYPICAL_DRAWS
    draws = (burn_in if run.burn_in is None else run.burn_in) + (run.draws or min(kept, run.max_draws))
    megabytes = max(_one_figure(stored * run.chains * draws / 1e6), 1)
    return (
        f"expected cost, to a factor of a few: {_one_figure(sources):,.0f} sources; "
        f"{_duration(seconds * run.chains * draws)} of one core and "
        f"{megabytes:,.0f} MB of disk, for {draws:,} draws in each of "
        f"{run.chains} chains"
    )


def _one_figure(value: float) -> float:
    return float(f"{value:.1g}")


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.0f} h"
