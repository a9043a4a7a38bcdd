"""Columns that always carry a unit and a description."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Column, Table
from numpy.typing import ArrayLike

from pcatde_dist.arrays import Floats
from pcatde_dist.diagnostics.convergence import Diagnosis
from pcatde_dist.maps.on_sky import to_sky
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem


def column(name: str, values: ArrayLike, unit: str, description: str) -> Column:
    """`unit` is "" for a pure number."""
    return Column(values, name=name, unit=unit, description=description)


def bin_columns(edges: Floats, unit: str) -> list[Column]:
    return [
        column("flux_lo", edges[:-1], unit, "Lower edge of the flux bin"),
        column("flux_hi", edges[1:], unit, "Upper edge of the flux bin"),
        column("flux", np.sqrt(edges[:-1] * edges[1:]), unit, "Geometric centre of the flux bin"),
    ]


def position_columns(problem: Problem, x: Floats, y: Floats) -> list[Column]:
    """`ra` and `dec` where the map has a WCS, then `x` and `y`."""
    columns = [
        column("x", x, "pix", "Column of the reference map, from 0 at the first pixel's centre"),
        column("y", y, "pix", "Row of the reference map, from 0 at the first pixel's centre"),
    ]
    if problem.bands[0].wcs is None:
        return columns
    ra, dec = to_sky(problem.bands[0], x, y)
    return [
        column("ra", ra, "deg", "Right ascension (ICRS)"),
        column("dec", dec, "deg", "Declination (ICRS)"),
        *columns,
    ]


def source_table(problem: Problem, catalog: Catalog) -> Table:
    """One row a source."""
    fluxes = [
        column(f"flux_{band.name}", catalog.flux[:, b], band.flux_unit, f"Flux in {band.name}")
        for b, band in enumerate(problem.bands)
    ]
    return Table([*position_columns(problem, catalog.x, catalog.y), *fluxes])


def summary_table(diagnoses: Sequence[Diagnosis]) -> Table:
    """One row a quantity. R-hat and ESS are NaN for one that never changes."""

    def field(name: str, kind: type, description: str, title: str = "") -> Column:
        values: ArrayLike = np.array([getattr(each, name) for each in diagnoses], kind)
        return column(title or name, values, "", description)

    return Table(
        [
            field("label", str, "Stored variable, and its labels", "quantity"),
            field("mean", float, "Posterior mean"),
            field("sd", float, "Posterior standard deviation"),
            field("unit", str, "Of the mean and sd"),
            field("rhat", float, "Rank-normalised split R-hat"),
            field("ess_bulk", float, "Bulk effective sample size"),
            field("ess_tail", float, "Tail effective sample size"),
        ]
    )


def as_catalog(table: Table) -> Catalog:
    """From a table with `x`, `y` and `flux_BAND` columns, such as a mock's truth or a condensed catalogue."""
    bands = table.meta.get("bands")
    names = [f"flux_{b}" for b in bands] if bands else [n for n in table.colnames if n.startswith("flux_")]
    return Catalog.of_table(table, names)
