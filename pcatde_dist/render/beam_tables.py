"""A beam as a short sum of products of x and y profiles, tabulated by sub-pixel phase.

A circular Gaussian is one product. Brighter sources use wider windows, more products and finer phases,
in tiers of flux. The tier depends on the source alone, so adding and removing a source cancel exactly.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from pcatde_dist.arrays import Floats
from pcatde_dist.model.beam import Beam, GaussianBeam

TOLERANCE = 0.05  # of the smallest pixel error; half of what the model allows, since sources overlap
TIER_RATIO = 4
# The first and finest levels kept, as shares of the peak. A Gaussian's tails cost little, and end where
# float32 does; no measured beam is known as well.
GAUSSIAN_LEVELS, IMAGE_LEVELS = (1e-3, 2e-7), (1e-2, 3e-5)
SAMPLES_PER_FWHM = 32
MAX_SAMPLES = 601


class Tier(NamedTuple):
    max_flux: float
    along_x: Floats  # (phase, product, pixel); the last phase is the next pixel's first
    along_y: Floats


def beam_tiers(beam: Beam, least_error: float, brightest: float) -> list[Tier]:
    """For peaks up to `brightest`."""
    level, finest = GAUSSIAN_LEVELS if isinstance(beam, GaussianBeam) else IMAGE_LEVELS
    flux_per_level = TOLERANCE * least_error / beam.peak
    tiers = []
    while flux_per_level / level < brightest / beam.peak and level / TIER_RATIO > finest:
        tiers.append(Tier(flux_per_level / level, *_tabulate(beam, level)))
        level /= TIER_RATIO
    return [*tiers, Tier(np.inf, *_tabulate(beam, level))]


@lru_cache(256)
def _tabulate(beam: Beam, level: float) -> tuple[Floats, Floats]:
    """Profiles whose products, interpolated between phases, are the beam to `level` of its peak."""
    width = int(np.ceil(2 * beam.reach(level)))
    samples = min(int(SAMPLES_PER_FWHM * width / beam.fwhm) | 1, MAX_SAMPLES)
    offsets, spacing = np.linspace(-width / 2, width / 2, samples, retstep=True)
    image = beam(offsets, offsets[:, None])
    allowed = level * beam.peak
    along_y, along_x = _separate(image, 0.75 * allowed)
    curvature = sum(np.abs(np.diff(image, 2, axis)).max() for axis in (0, 1)) / spacing**2
    phases = int(np.ceil(np.sqrt(curvature / (8 * min(0.25 * allowed, 1e-4 * beam.peak)))))
    at = np.linspace(0, 1, phases + 1)[:, None] + np.arange(width) - width / 2
    x, y = (CubicSpline(offsets, profiles)(at).transpose(0, 2, 1) for profiles in (along_x, along_y))
    return x, y


def _separate(image: Floats, allowed: float) -> tuple[Floats, Floats]:
    """The fewest leading singular vectors that leave no sample off by more than `allowed`."""
    along_y, strengths, along_x = np.linalg.svd(image)
    rest = image.copy()
    for rank, strength in enumerate(strengths, 1):
        rest -= strength * np.outer(along_y[:, rank - 1], along_x[rank - 1])
        if np.abs(rest).max() <= allowed:
            break
    root = np.sqrt(strengths[:rank])
    return along_y[:, :rank] * root, along_x[:rank].T * root
