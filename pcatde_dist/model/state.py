"""A point of the posterior, as named arrays.

| Name | Holds |
|---|---|
| `x`, `y`, `flux`, `identity` | The `Sources` that are points |
| `resolved.*` | The same and `shape`, for those that are not |
| `linear` | The backgrounds, template amplitudes and Fourier coefficients, as `LinearTerms` lays them out |
| `adjustable` | The amplitudes of the `AdjustableTerms` |
| `field`, `settled.*` | The Gaussian fields of `fields.layers`, and their strengths; not in the ideal model |
| `mean_count` | The mean number of points above `min_flux`, without those that are certain to exist |
| the rest | The hyperparameters of `stated_values` |
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model import colors, ellipses
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import Problem

State = dict[str, NDArray[Any]]
RESOLVED = "resolved."
RARE_SHARE = 0.1  # of the brightest sources: the mean of its prior
KNOWN_RESOLVED_SHARE = 0.05  # of those that are certain to exist
LISTED_LOG_ODDS, LISTING_SHARPNESS = 1.0, 4.0


class Sources(NamedTuple):
    x: Floats  # zero-based reference pixels
    y: Floats
    flux: Floats  # (source, band)
    identity: Ints  # 0 for a blind source, and n for the nth known one

    @classmethod
    def of(cls, state: State) -> "Sources":
        return cls(state["x"], state["y"], state["flux"], state["identity"])


class Shaped(NamedTuple):
    """Sources of both kinds."""

    x: Floats
    y: Floats
    flux: Floats
    identity: Ints
    shape: Floats  # (source, 3), as in `ellipses`

    @classmethod
    def of(cls, state: State) -> "Shaped":
        """The points come first."""
        points = cls(*Sources.of(state), np.broadcast_to(ellipses.POINT, (len(state["x"]), 3)))
        return cls.joined(points, cls.resolved(state)) if len(state[RESOLVED + "x"]) else points

    @classmethod
    def resolved(cls, state: State) -> "Shaped":
        return cls(*(state[RESOLVED + name] for name in cls._fields))

    @classmethod
    def joined(cls, *parts: "Shaped") -> "Shaped":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of_vectors(cls, vectors: Floats, identity: Ints | int = 0) -> "Shaped":
        identities = np.full(len(vectors), identity, np.int32)
        return cls(vectors[:, 0], vectors[:, 1], np.exp(vectors[:, 5:]), identities, vectors[:, 2:5])

    def vectors(self) -> Floats:
        """Each source's x, y, shape and ln fluxes: the numbers by which its prior is a density."""
        return np.column_stack([self.x, self.y, self.shape, np.log(self.flux)])

    def as_state(self) -> State:
        points, resolved = self.take(~self.is_resolved), self.take(self.is_resolved)
        of_resolved = {RESOLVED + name: values for name, values in resolved._asdict().items()}
        return Sources(*points[:-1])._asdict() | of_resolved

    def take(self, which: Any) -> "Shaped":
        rows = np.arange(len(self.x))[which]
        return Shaped(*(column.take(rows, 0) for column in self))  # far sooner than by indexing

    @property
    def catalog(self) -> Catalog:
        spread = ellipses.spread_of(self.shape) if self.is_resolved.any() else None
        return Catalog(self.x, self.y, self.flux, spread)

    @property
    def is_resolved(self) -> Bools:
        return np.isfinite(self.shape[:, 0])


def stated_values(problem: Problem) -> State:
    """Each hyperparameter at its fixed value or, where it is inferred, at its default."""
    sources, fourier, bands = problem.sources, problem.fourier, len(problem.bands)
    log_width, partial = colors.widths_and_partials(sources.color_covariance)
    values = {
        "slope": [sources.slope] * (1 + sources.first_counted) + list(sources.later_slopes),  # by knot
        "color_mean": sources.color_mean,  # at the floor
        "color_drift": 0 * sources.color_mean,  # from there to the brightest
        "rare_share": 0 if sources.band_weights is None else RARE_SHARE,
        "color_log_width": log_width,
        "color_partial": partial,
        # Of ln flux, for the known sources that have no prior of their own.
        "known_log_median": np.log(sources.min_flux),
        "known_log_width": 0,
        "known_resolved_share": KNOWN_RESOLVED_SHARE if problem.resolved else 0,
        "listing": [LISTED_LOG_ODDS, sources.log_knots[0], np.log(LISTING_SHARPNESS)],
        "mean_empty": np.count_nonzero(problem.may_be_empty),
        "resolved_counts": problem.resolved.counts if problem.resolved else [],
        "resolved_tail": 1,  # N(> S) goes as S to minus this
        "fourier_log_rms": np.log(fourier.rms) if fourier else 0,
        "fourier_index": fourier.index if fourier else 0,
        "fourier_color": fourier.colors if fourier else np.ones(bands),
        "adjustable": [0] * len(problem.shaped_templates) + [1] * bool(problem.lens),
        "template_shape": np.reshape([shape.stated for shape in problem.shapes], (-1, 5)),
        "lens": problem.lens.last / 2 if problem.lens else [],
        # The bands' responses.
        "optics": np.zeros(OpticsTerms(problem).size),
        "error_scale": np.ones(bands),
    }
    none = Shaped(np.zeros(0), np.zeros(0), np.zeros((0, bands)), np.zeros(0, np.int32), np.zeros((0, 3)))
    return {name: np.array(value, float) for name, value in values.items()} | {
        RESOLVED + name: empty for name, empty in none._asdict().items()
    }
