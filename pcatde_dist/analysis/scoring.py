"""Completeness and false discovery against a true catalogue, as expectations over draws (section 5)."""

from collections.abc import Iterable

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from pcatde_dist.analysis.matching import match
from pcatde_dist.analysis.sky import on_map
from pcatde_dist.analysis.tables import bin_columns, column
from pcatde_dist.errors import InputError
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem

MATCH_ARCSEC = 6.0


def score(
    problem: Problem,
    draws: Iterable[Catalog],
    truth: Catalog,
    edges: ArrayLike,
    *,
    radius: float | None = None,
    min_flux: float | None = None,
    max_dex: float = np.inf,
) -> Table:
    """One row for each bin of reference-band flux, between `edges`; the last edge may be infinite.

    Sources match within `radius` reference pixels (6 arcsec unless given) and `max_dex` in flux. True
    sources under `min_flux` (the prior's unless given) match nothing. Only sources on usable pixels are
    scored, though their partners may lie beyond. An empty bin gives NaN.
    """
    reference = problem.bands[0]
    if radius is None:
        if reference.pixel_size is None:
            raise InputError("the map has no WCS, so give the match radius in pixels")
        radius = MATCH_ARCSEC / reference.pixel_size
    edges = np.asarray(edges, float)
    truth = truth.take(
        problem.sources.brightness(truth.flux) >= (problem.sources.min_flux if min_flux is None else min_flux)
    )

    def binned(catalog: Catalog) -> np.ndarray:
        return np.histogram(catalog.flux[on_map(reference, catalog.x, catalog.y), 0], edges)[0]

    tallies = []
    for draw in draws:
        true, found = match(truth, draw := draw.take(draw.is_lit), radius, max_dex)
        as_resolved = true[truth.is_resolved[true] & draw.is_resolved[found]]
        parts = truth.take(true), draw.take(found), draw, truth.take(as_resolved), draw.take(draw.is_resolved)
        tallies.append(list(map(binned, parts)))
    recovered, real, n_found, resolved_recovered, resolved_found = np.mean(tallies, 0)
    of_resolved = [
        column(
            "n_true_resolved", binned(truth.take(truth.is_resolved)), "", "True sources that are resolved"
        ),
        column(
            "n_recovered_resolved",
            resolved_recovered,
            "",
            "Of those, the mean number matched by a resolved one",
        ),
        column("n_found_resolved", resolved_found, "", "Mean number of a draw's resolved sources in the bin"),
    ]
    n_true = binned(truth)
    with np.errstate(invalid="ignore"):
        return Table(
            [
                *bin_columns(edges, reference.flux_unit),
                column("n_true", n_true, "", "True sources in the bin"),
                column("n_recovered", recovered, "", "Of those, the mean number that a draw matches"),
                column("n_found", n_found, "", "Mean number of a draw's sources in the bin"),
                column("n_false", n_found - real, "", "Of those, the mean number with no true partner"),
                column("completeness", recovered / n_true, "", "n_recovered / n_true"),
                column("false_discovery", 1 - real / n_found, "", "n_false / n_found"),
                *(of_resolved if problem.resolved or truth.spread is not None else ()),
            ]
        )


def reliable_above(flux: ArrayLike, false_discovery: ArrayLike, reliability: float = 0.9) -> float:
    """The flux above which the curve stays at least this reliable, interpolated in log flux.

    The first flux if it always is, and NaN if the brightest point is not.
    """
    flux, false = np.asarray(flux, float), np.asarray(false_discovery, float)
    known = np.isfinite(flux) & np.isfinite(false)
    flux, false = flux[known], false[known]
    failing = np.flatnonzero(false > 1 - reliability)
    if not len(flux) or len(flux) - 1 in failing:
        return np.nan
    if not len(failing):
        return float(flux[0])
    either_side = [failing[-1] + 1, failing[-1]]
    return float(np.exp(np.interp(1 - reliability, false[either_side], np.log(flux[either_side]))))
