"""Differential number counts."""

from collections.abc import Iterable

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from pcatde_dist.analysis.sky import on_map
from pcatde_dist.analysis.tables import bin_columns, column
from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem
from pcatde_dist.store.reader import Store

INTERVALS = {"lo95": 2.5, "lo": 15.865, "hi": 84.135, "hi95": 97.5}  # column suffix: percentile


def number_counts(problem: Problem, draws: Iterable[Catalog], edges: ArrayLike, band: int = 0) -> Table:
    """dN/dS of the sources on usable pixels, for each bin between `edges`. A truth is a list of one draw.

    The intervals are those of this field's own counts. `dnds_poisson` is the further scatter between fields.
    """
    reference, edges = problem.bands[0], np.asarray(edges, float)
    flux_unit, per_flux = problem.bands[band].flux_unit, problem.bands[band].per_flux_unit
    area, unit = float(reference.usable.sum()), f"{per_flux} pix-2"
    if reference.pixel_size is not None:
        area, unit = area * (reference.pixel_size / 3600) ** 2, f"{per_flux} deg-2"
    counts = np.array([np.histogram(d.flux[on_map(reference, d.x, d.y), band], edges)[0] for d in draws])
    mean, per_source = counts.mean(0), 1 / (np.diff(edges) * area)
    return Table(
        [
            *bin_columns(edges, flux_unit),
            column("n", mean, "", "Mean number of sources in the bin"),
            column("dnds", mean * per_source, unit, "Posterior mean of dN/dS"),
            *(
                column(f"dnds_{name}", np.percentile(counts, q, 0) * per_source, unit, f"Percentile {q:.3g}")
                for name, q in INTERVALS.items()
            ),
            column("dnds_poisson", np.sqrt(mean) * per_source, unit, "Poisson error of a field this size"),
        ]
    )


def inferred_counts(store: Store, fluxes: Floats, limit: int = 2000) -> Floats:
    """(draw, flux): dN/dS of the inferred power law, which neither noise nor blending has boosted."""
    step = -(-store.chains * store.draws // limit)
    at_knots, slopes = (store.array(f"posterior/{name}")[:, ::step] for name in ("counts", "slope"))
    knots = store.problem.sources.knots
    segment = (np.searchsorted(knots, fluxes, "right") - 1).clip(0)
    curves = at_knots[..., segment] * (fluxes / knots[segment]) ** -slopes[..., segment]
    return np.asarray(curves).reshape(-1, len(fluxes))


def flux_edges(faintest: float, brightest: float, per_decade: int = 6) -> Floats:
    """Logarithmic bins that start at `faintest` and take in `brightest`."""
    bins = int(per_decade * np.log10(max(brightest / faintest, 1))) + 1
    return np.asarray(faintest * 10 ** (np.arange(bins + 1) / per_decade))
