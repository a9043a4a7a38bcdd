"""What a paper needs to say about a catalogue or a map, for their headers."""

from importlib.metadata import version
from typing import Any

import numpy as np

from pcatde_dist.maps.on_sky import axes_on_sky, size_unit
from pcatde_dist.model.band import Band
from pcatde_dist.model.problem import Problem

METHOD = "Feder et al. 2023, arXiv:2307.10385"


def beam_axes(band: Band) -> list[float]:
    """Of its core, as `axes_on_sky` gives them."""
    y, x = np.array(band.image.shape, float)[:, None] / 2
    return [
        round(float(each[0]), 3) for each in axes_on_sky(band, x, y, band.beam.core[[[0, 0, 1]], [[0, 1, 1]]])
    ]


def provenance(problem: Problem) -> dict[str, Any]:
    """Each list has one value a band. A wavelength that is not known is None."""
    prior, first = problem.sources, problem.bands[0]
    weights = [1.0] + [0.0] * len(problem.bands[1:]) if prior.band_weights is None else prior.band_weights
    wavelengths = problem.labels.wavelengths if problem.labels else [np.nan] * len(problem.bands)
    major, minor, angle = map(list, zip(*map(beam_axes, problem.bands), strict=True))
    return {
        "version": version("pcatde-dist"),
        "method": METHOD,
        "wavelength_um": [float(each) if np.isfinite(each) else None for each in wavelengths],
        "beam_major": major,
        "beam_minor": minor,
        "beam_angle": angle,
        "beam_unit": size_unit(first),
        "min_flux": [round(float(prior.min_flux / each), 6) if each else None for each in weights],
        "flux_unit": first.flux_unit,
    }
