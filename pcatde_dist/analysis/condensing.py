"""One catalogue from all the chains' draws."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Column, Table

from pcatde_dist.analysis.flags import Flag, in_crowd, near_edge, outside
from pcatde_dist.analysis.listed_columns import add_listed_columns
from pcatde_dist.analysis.objects import Stacked, find_objects, without_knots
from pcatde_dist.analysis.photometry import Photometry, Spread, coincident_fluxes
from pcatde_dist.analysis.reliability import reliability
from pcatde_dist.analysis.rows import find_rows
from pcatde_dist.analysis.shapes import shape_columns
from pcatde_dist.analysis.surroundings import FittedMaps, Surroundings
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
SECURE_RELIABILITY, SECURE_SIGMAS = 0.9, 4.0
NEVER_SECURE = Flag.OUTSIDE | Flag.CROWD | Flag.KNOT


def condense_draws(
    problem: Problem,
    chains: Sequence[Sequence[Catalog]],
    maps: FittedMaps | None = None,
    min_prevalence: float = MIN_PREVALENCE,
    flux_draws: bool = False,
) -> Table:
    """One row a source, brightest first, from chains of equal length. A list's rows lead each draw."""
    if not 0.01 <= min_prevalence <= 1:
        raise InputError(f"the least prevalence must lie between 0.01 and 1, not {min_prevalence}")
    draws = [draw for chain in chains for draw in chain]
    reference, objects = problem.bands[0], find_objects(problem, draws)
    rows = find_rows(Stacked(problem, draws), objects, min(min_prevalence, MIN_PREVALENCE))
    tracks, known, present = rows.tracks, rows.known >= 0, rows.tracks.pieces > 0
    x, y, covariance = _positions(tracks, present | ~present.any(1, keepdims=True))
    around = [Surroundings.of(problem, b, maps, x, y) for b in range(len(problem.bands))]
    is_empty = known & (tracks.prevalence <= 0.5)
    coincident = coincident_fluxes(problem, draws, x, y, is_empty)
    photometry = Photometry(problem.bands, tracks.flux, present, is_empty, coincident, around)
    brightness = problem.sources.brightness(np.transpose([each.median for each in photometry.spreads]))
    faintest = problem.sources.brightness(np.transpose([each.ends["lo95"] for each in photometry.spreads]))
    rhat, ess = mixing(tracks.flux.reshape(*tracks.flux.shape[:2], len(chains), len(chains[0])))
    rhat, ess = np.fmax.reduce(rhat), np.fmin.reduce(ess)
    split = np.count_nonzero(tracks.pieces > 1, axis=1) / present.sum(1).clip(1)
    groups = blend_groups(tracks, problem.fwhm, ~rows.has_knots)
    members = np.bincount(groups)[groups]

    by_chance = rows.abundance.within(MATCH_RADIUS * problem.fwhm, faintest)
    few = without_knots(problem, draws[:: max(1, len(draws) // 20)], objects)
    raised = {
        Flag.BLEND: members > 1,
        Flag.EDGE: near_edge(problem, x, y),
        Flag.POOR_FIT: np.any([local.is_poorly_fitted for local in around], 0),
        Flag.CHAINS_DISAGREE: rhat > disagreement_limit(len(chains[0])),
        Flag.SPLIT: split > 0.25,
        Flag.OUTSIDE: outside(problem, x, y),
        Flag.CONFUSED: ~known & (tracks.prevalence.clip(max=0.99) < -np.expm1(-2 * by_chance)),
        Flag.CROWD: in_crowd(reference, few, x, y),
        Flag.KNOT: rows.parent >= 0,
    }
    flags = np.asarray(sum(np.where(on, int(flag), 0) for flag, on in raised.items()), np.int32)
    reliable, sigmas = reliability(problem, rows, brightness), photometry.significance.max(0)
    is_secure = (reliable >= SECURE_RELIABILITY) & (sigmas >= SECURE_SIGMAS) & (flags & NEVER_SECURE == 0)

    table = Table([*position_columns(problem, x, y), *_error_columns(reference, x, y, covariance)])
    table.add_columns(
        [
            column("secure", is_secure, "", "Whether it is reliable, significant and a source of its own"),
            column("significance", sigmas, "", "Flux over its error or the local noise, in its best band"),
            column("reliability", reliable, "", "Chance of a real source near it, within a factor 2 in flux"),
            column("prevalence", tracks.prevalence, "", "Share of the draws that hold the source"),
            *photometry.flux_columns(),
            *photometry.band_columns(tracks.prevalence >= SECURE_RELIABILITY),
            *photometry.color_columns(),
        ]
    )
    if problem.resolved:
        table.add_columns(shape_columns(reference, tracks, x, y))
        table.add_column(
            column("parent", rows.parent, "", "Rank of the object on which it is a knot; 0 for none")
        )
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
    for each in photometry.draw_columns() if flux_draws else ():
        table.add_column(each)
    order = np.argsort(-brightness, kind="stable")
    table = _ranked(table, problem, order[(known | (tracks.prevalence >= min_prevalence))[order]], rows.known)
    table.meta["draws"] = len(draws)
    return table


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


def _group_columns(band: Band, flux: Floats, groups: Ints, table: Table) -> list[Column]:
    """A row outside any group repeats its own flux."""
    name = f"flux_{band.name}"
    median, error = np.array(table[name]), np.array(table[f"{name}_err"])
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(rows) > 1:
            total = Spread(flux[rows].sum(0, keepdims=True), np.ones((1, flux.shape[1]), bool))
            median[rows], error[rows] = total.median, total.error
    return [
        column(f"group_{name}", median, band.flux_unit, f"Median of the group's summed flux in {band.name}"),
        column(f"group_{name}_err", error, band.flux_unit, "Half the width of that sum's 68% interval"),
    ]


def _ranked(table: Table, problem: Problem, order: Ints, listed: Ints) -> Table:
    """Those rows in that order, with their names and all that refers to a rank."""
    ranks = np.zeros(len(table) + 1, np.int32)  # the last is for no parent
    table, listed, ranks[order] = table[order], listed[order], np.arange(1, len(order) + 1)
    if problem.resolved:
        table.replace_column("parent", table["parent"].copy(data=ranks[table["parent"]]))
    names = problem.known.names if problem.known else ()
    ids = [names[row] if row >= 0 else f"pcat_{rank}" for rank, row in enumerate(listed, 1)]
    table.add_column(column("id", np.array(ids, str), "", "A known source's identifier, else pcat_RANK"), 0)
    table.add_column(column("known", listed >= 0, "", "Whether it is from the list of known sources"))
    table.add_column(
        column("rank", np.arange(1, len(table) + 1, dtype=np.int32), "", "In brightness, from 1"), 0
    )
    _, brightest, group = np.unique(table["group"], return_index=True, return_inverse=True)
    table["group"][:] = np.where(table["group_size"] > 1, brightest[group] + 1, 0)
    add_listed_columns(table, problem, listed)
    reference = problem.bands[0]
    radius = reference.beam.fwhm / 2 * (reference.pixel_size or 1)  # arcsec, or pixels with no WCS
    table.meta.update(bands=problem.band_names, beam_radius=float(radius))
    return table
