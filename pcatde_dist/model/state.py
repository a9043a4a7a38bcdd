"""A point of the posterior, as named arrays.

| Name | Holds |
|---|---|
| `x`, `y`, `flux`, `identity` | The `Sources` |
| `linear` | The backgrounds, template amplitudes and Fourier coefficients, as `LinearTerms` lays them out |
| `field`, `settled.*` | The Gaussian fields of `fields.layers`, and their strengths; not in the ideal model |
| `mean_count` | The mean number of blind sources above `min_flux` |
| the rest | The hyperparameters of `stated_values` |
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model import colors
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import Problem

State = dict[str, NDArray[Any]]


class Sources(NamedTuple):
    x: Floats  # zero-based reference pixels
    y: Floats
    flux: Floats  # (source, band)
    identity: Ints  # 0 for a blind source, and n for the nth known one

    @classmethod
    def of(cls, state: State) -> "Sources":
        return cls(state["x"], state["y"], state["flux"], state["identity"])

    @property
    def known_rows(self) -> Ints:
        """In the order of their list."""
        rows = np.flatnonzero(self.identity)
        return rows[self.identity[rows].argsort()]


def stated_values(problem: Problem) -> State:
    """Each hyperparameter at its fixed value or, where it is inferred, at its default."""
    sources, fourier, bands = problem.sources, problem.fourier, len(problem.bands)
    log_width, partial = colors.widths_and_partials(sources.color_covariance)
    values = {
        "slope": [sources.slope] * (1 + sources.first_counted) + list(sources.later_slopes),  # by knot
        "color_mean": sources.color_mean,
        "color_log_width": log_width,
        "color_partial": partial,
        # Of ln flux, for the known sources that have no prior of their own.
        "known_log_median": np.log(sources.min_flux),
        "known_log_width": 0,
        "fourier_log_rms": np.log(fourier.rms) if fourier else 0,
        "fourier_index": fourier.index if fourier else 0,
        "fourier_color": fourier.colors if fourier else np.ones(bands),
        # The bands' responses.
        "optics": np.zeros(OpticsTerms(problem).size),
        "error_scale": np.ones(bands),
    }
    return {name: np.array(value, float) for name, value in values.items()}
