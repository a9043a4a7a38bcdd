"""One catalogue from all the chains' draws."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Column, Table

from pcatde_dist.analysis.counts import INTERVALS
from pcatde_dist.analysis.flags import Flag, in_crowd, near_edge, outside, poorly_fitted
from pcatde_dist.analysis.objects import Stacked, find_objects, without_knots
from pcatde_dist.analysis.rows import find_rows
from pcatde_dist.analysis.shapes import shape_columns
from pcatde_dist.analysis.tables import column, position_columns
from pcatde_dist.analysis.tracks import MATCH_RADIUS, Tracks, blend_groups
from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.diagnostics.mixing import disagreement_limit, mixing
from pcatde_dist.errors import InputError
from pcatde_dist.maps.on_sky import sky_jacobian
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem

MIN_PREVALENCE = 0.1
ALONE = ", counting only its brightest piece"


def condense_draws(
    problem: Problem,
    chains: Sequence[Sequence[Catalog]],
    residuals: Sequence[Floats] | None = None,
    min_prevalence: float = MIN_PREVALENCE,
) -> Table:
    """One row a source, brightest first, from chains of equal length.

    Any known sources come first in each draw. `residuals`, one map a band, serve the poor-fit flag.
    """
    if not 0.01 <= min_prevalence <= 1:
        raise InputError(f"the least prevalence must lie between 0.01 and 1, not {min_prevalence}")
    draws = [draw for chain in chains for draw in chain]
    reference, fwhm, objects = problem.bands[0], problem.fwhm, find_objects(problem, draws)
    tracks, listed, parent, has_knots, abundance = find_rows(
        Stacked(problem, draws), objects, min(min_prevalence, MIN_PREVALENCE)
    )
    names, known = problem.known.names if problem.known else (), listed >= 0
    present = tracks.pieces > 0
    x, y, covariance = _positions(tracks, present)
    rhat, ess = mixing(tracks.flux.reshape(*tracks.flux.shape[:2], len(chains), len(chains[0])))
    rhat, ess = np.fmax.reduce(rhat), np.fmin.reduce(ess)
    split = np.count_nonzero(tracks.pieces > 1, axis=1) / present.sum(1)
    groups = blend_groups(tracks, fwhm, ~has_knots)
    members = np.bincount(groups)[groups]

    table = Table([*position_columns(problem, x, y), *_error_columns(reference, x, y, covariance)])
    table.add_column(column("prevalence", tracks.prevalence, "", "Share of the draws that hold the source"))
    for band, flux, largest in zip(problem.bands, tracks.flux, tracks.largest, strict=True):
        table.add_columns(_flux_columns(band, flux, largest, present))
    if problem.resolved:
        table.add_columns(shape_columns(reference, tracks, x, y))
        table.add_column(column("parent", parent, "", "Rank of the object on which it is a knot; 0 for none"))
    brightness, faintest = (
        problem.sources.brightness(np.transpose([table[f"flux_{name}{end}"] for name in problem.band_names]))
        for end in ("", "_lo95")
    )
    by_chance = abundance.within(MATCH_RADIUS * fwhm, faintest)
    raised = {
        Flag.BLEND: members > 1,
        Flag.EDGE: near_edge(problem, x, y),
        Flag.POOR_FIT: False if residuals is None else poorly_fitted(problem, residuals, x, y),
        Flag.CHAINS_DISAGREE: rhat > disagreement_limit(len(chains[0])),
        Flag.SPLIT: split > 0.25,
        Flag.OUTSIDE: outside(problem, x, y),
        Flag.CONFUSED: ~known & (tracks.prevalence.clip(max=0.99) < -np.expm1(-2 * by_chance)),
        Flag.CROWD: in_crowd(
            reference, without_knots(problem, draws[:: max(1, len(draws) // 20)], objects), x, y
        ),
        Flag.KNOT: parent >= 0,
    }
    flags = np.asarray(sum(np.where(on, int(flag), 0) for flag, on in raised.items()), np.int32)
    table.add_columns(
        [
            column("rhat", rhat, "", "R-hat of the flux, taken as 0 where absent; worst band"),
            column("ess", ess, "", "Bulk effective sample size of the same; worst band"),
            column("split", split, "", "Share of its draws that hold the source in pieces"),
            column("flags", flags, "", "Sum of " + ", ".join(f"{f.value} {f.name}".lower() for f in Flag)),
            column("group", groups, "", "Rank of its blend group's brightest row; 0 for none"),
            column("group_size", members.astype(np.int32), "", "Sources in the group, rare ones included"),
        ]
    )
    for band, flux in zip(problem.bands, tracks.flux, strict=True):
        table.add_columns(_group_columns(band, flux, groups, table))
    order = np.argsort(-brightness, kind="stable")
    order = order[tracks.prevalence[order] >= min_prevalence]
    table, ranks = table[order], np.zeros(len(parent) + 1, np.int32)
    if problem.resolved:
        ranks[order] = np.arange(1, len(order) + 1)
        table.replace_column("parent", table["parent"].copy(data=ranks[table["parent"]]))
    ids = [names[listed[row]] if known[row] else f"pcat_{rank}" for rank, row in enumerate(order, 1)]
    table.add_column(column("id", np.array(ids, str), "", "A known source's identifier, else pcat_RANK"), 0)
    table.add_column(column("known", known[order], "", "Whether it is from the list of known sources"))
    return _ranked(table, problem, len(draws))


def _positions(tracks: Tracks, present: Bools) -> tuple[Floats, Floats, Floats]:
    """Mean x and y, and their (row, 2, 2) covariance, over the draws that hold each row."""
    held = present.sum(1)
    at = np.divide(tracks.moment, tracks.light, where=present, out=np.zeros_like(tracks.moment))
    mean = at.sum(2, dtype=float) / held
    offsets = ((at - mean[..., None].astype(np.float32)) * present).transpose(1, 0, 2)
    return mean[0], mean[1], np.einsum("rid,rjd->rij", offsets, offsets) / held[:, None, None]


def _error_columns(band: Band, x: Floats, y: Floats, covariance: Floats) -> list[Column]:
    x_err, y_err = np.sqrt(covariance.diagonal(0, 1, 2)).T
    columns = [
        column("x_err", x_err, "pix", "Standard deviation of x"),
        column("y_err", y_err, "pix", "Standard deviation of y"),
    ]
    if band.wcs is None:
        return columns
    jacobian = sky_jacobian(band, x, y)
    east, north = np.sqrt(np.einsum("rai,rij,raj->ar", jacobian, covariance, jacobian).clip(0))
    return [
        column("ra_err", east, "arcsec", "Standard deviation of ra, as an angle on the sky"),
        column("dec_err", north, "arcsec", "Standard deviation of dec"),
        *columns,
    ]


def _flux_columns(band: Band, flux: Floats, largest: Floats, present: Bools) -> list[Column]:
    """Over the draws that hold each row.

    A row's lesser pieces may be real neighbours, so its intervals reach down to the brightest piece alone.
    """
    held, rows = present.sum(1), np.arange(len(flux))
    summed, alone = (np.sort(np.where(present, values, np.inf), 1) for values in (flux, largest))

    def percentile(q: float) -> Floats:
        at, ranked = q / 100 * (held - 1), alone if q < 50 else summed
        below, above = ranked[rows, np.floor(at).astype(int)], ranked[rows, np.ceil(at).astype(int)]
        return np.asarray(below + at % 1 * (above - below))

    name, unit = f"flux_{band.name}", band.flux_unit
    return [
        column(name, percentile(50), unit, f"Median flux in {band.name}, over the draws that hold it"),
        column(f"{name}_err", flux.std(1, float, where=present), unit, f"Standard deviation of {name}"),
        *(
            column(f"{name}_{end}", percentile(q), unit, f"Percentile {q:.3g} of {name}{ALONE * (q < 50)}")
            for end, q in INTERVALS.items()
        ),
    ]


def _group_columns(band: Band, flux: Floats, groups: Ints, table: Table) -> list[Column]:
    """A row outside any group repeats its own flux."""
    name = f"flux_{band.name}"
    median, error = np.array(table[name]), np.array(table[f"{name}_err"])
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(rows) > 1:
            total = flux[rows].sum(0)
            median[rows], error[rows] = np.median(total), total.std()
    return [
        column(f"group_{name}", median, band.flux_unit, f"Median of the group's summed flux in {band.name}"),
        column(f"group_{name}_err", error, band.flux_unit, f"Standard deviation of group_{name}"),
    ]


def _ranked(table: Table, problem: Problem, draws: int) -> Table:
    table.add_column(
        column("rank", np.arange(1, len(table) + 1, dtype=np.int32), "", "In brightness, from 1"), 0
    )
    _, brightest, group = np.unique(table["group"], return_index=True, return_inverse=True)
    table["group"][:] = np.where(table["group_size"] > 1, brightest[group] + 1, 0)
    reference = problem.bands[0]
    radius = reference.beam.fwhm / 2 * (reference.pixel_size or 1)  # arcsec, or pixels with no WCS
    table.meta.update(bands=problem.band_names, draws=draws, beam_radius=float(radius))
    return table
