"""Completeness, false discovery, counts and flux errors: of one realization, and over a case's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from astropy.table import Column, Table

from pcatde_dist.analysis.condensing import condense_draws
from pcatde_dist.analysis.counts import number_counts
from pcatde_dist.analysis.matching import match, stack
from pcatde_dist.analysis.pooling.purity import completeness_columns
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.scoring import score
from pcatde_dist.analysis.sky import on_map
from pcatde_dist.analysis.tables import as_catalog, bin_columns, column
from pcatde_dist.arrays import Floats
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem

# Bins on round numbers, the same for every member, of which only those in use are reported.
LADDER = np.array([float(f"{step}e{power}") for power in range(-6, 12) for step in (1, 1.5, 2, 3, 5, 7)])
MATCH_RADIUS = 1 / 3  # of the reference band's FWHM
INJECTED_DEX = 0.3  # among real sources a place alone would too often match by chance
SCORED_DRAWS, CONDENSED_DRAWS = 48, 200


class Matches(NamedTuple):
    """True sources that the condensed catalogue holds."""

    true: Floats
    measured: Floats
    covered: Floats  # 1 where the 68% interval holds the truth


class SourceTally(NamedTuple):
    unit: str
    floor: float  # the prior's
    by_bin: dict[str, Floats]
    matches: Matches


def tally_mock(run: Run, truth: Catalog, edges: Floats) -> SourceTally:
    problem, draws, radius = run.problem, run.draws(CONDENSED_DRAWS), _radius(run.problem)
    scores = score(problem, _few(draws), truth, edges, radius=radius)
    found, true = (number_counts(problem, each, edges) for each in (draws, [truth]))
    by_bin = {
        "n_true": true["n"],
        "n_found": found["n"],
        "completeness": scores["completeness"],
        "false_discovery": scores["false_discovery"],
        "dnds": found["dnds"],
        "dnds_true": true["dnds"],
    }
    return _tally(
        run, draws, truth.take(problem.sources.brightness(truth.flux) >= problem.sources.min_flux), by_bin
    )


def tally_injection(run: Run, injected: Catalog, baseline: Sequence[Catalog], edges: Floats) -> SourceTally:
    """The real sky is unknown, so draws from the `baseline` fit of the untouched maps stand in for it."""
    problem, draws, radius = run.problem, run.draws(CONDENSED_DRAWS), _radius(run.problem)
    recovered, by_chance = (
        score(problem, _few(each), injected, edges, radius=radius, min_flux=0, max_dex=INJECTED_DEX)
        for each in (draws, baseline)
    )
    against_sky = [
        score(problem, [draw], stack([injected, sky])[0], edges, radius=radius, min_flux=0)
        for draw, sky in zip(_few(draws), _few(baseline)[::-1], strict=False)
    ]
    false, found = (np.mean([each[name] for each in against_sky], 0) for name in ("n_false", "n_found"))
    by_bin = {
        "n_true": recovered["n_true"],
        "n_found": found,
        "completeness": recovered["completeness"],
        "by_chance": by_chance["completeness"],
        "false_discovery": _ratio(false, found),
    }
    return _tally(run, draws, injected, by_bin)


def source_table(
    tallies: Sequence[SourceTally], edges: Floats, trim: bool, purity: Sequence[Column] = ()
) -> Table:
    """One row a flux bin. `trim` drops the bins under the flux floor, and the empty ones at either end."""
    unit, injected = tallies[0].unit, "by_chance" in tallies[0].by_bin
    by_bin = {name: np.array([each.by_bin[name] for each in tallies]) for name in tallies[0].by_bin}
    n_true, n_found = by_bin["n_true"].sum(0), by_bin["n_found"].sum(0)
    table = Table(
        [
            *bin_columns(edges, unit),
            column("n_true", n_true.astype(int), "", "True or injected sources, in all realizations"),
            column("n_found", n_found, "", "Sources in a draw, summed over the realizations"),
            *_averaged(by_bin, "completeness", "", "Share of the true sources that a draw matches"),
            *_averaged(by_bin, "false_discovery", "", "Share of a draw's sources with no partner"),
        ]
    )
    if injected:
        table.add_column(_averaged(by_bin, "by_chance", "", "Completeness of the fit with nothing added")[0])
    else:
        density = str(tallies[0].by_bin["dnds"].unit)  # type: ignore[attr-defined]
        table.add_column(column("counts_ratio", _ratio(n_found, n_true), "", "n_found / n_true"))
        table.add_columns(_averaged(by_bin, "dnds", density, "Posterior mean of dN/dS"))
        table.add_columns(_averaged(by_bin, "dnds_true", density, "True dN/dS"))
    matches = Matches(*map(np.concatenate, zip(*(each.matches for each in tallies), strict=True)))
    table.add_columns(_flux_columns(matches, edges, injected))
    if injected:
        is_near = np.abs(np.log10(matches.measured / matches.true)) < INJECTED_DEX
        table.add_columns(
            [*completeness_columns(np.histogram(matches.true[is_near], edges)[0], n_true), *purity]
        )
    if not trim:
        return table
    above_floor = edges[:-1] >= max(each.floor for each in tallies)
    used = np.flatnonzero((n_true > 0) & (injected | above_floor))
    return table[used[0] : used[-1] + 1] if len(used) else table[:0]


def row_fluxes(run: Run) -> Floats:
    return as_catalog(_likely_rows(run, run.draws(CONDENSED_DRAWS))).flux[:, 0]


def _likely_rows(run: Run, draws: list[Catalog]) -> Table:
    length = len(draws) // run.store.chains
    rows = condense_draws(run.problem, [draws[k : k + length] for k in range(0, len(draws), length)])
    return rows[(rows["prevalence"] > 0.5) & on_map(run.problem.bands[0], rows["x"], rows["y"])]


def _tally(run: Run, draws: list[Catalog], truth: Catalog, by_bin: dict[str, Floats]) -> SourceTally:
    problem, band, rows = run.problem, run.problem.bands[0], _likely_rows(run, draws)
    true, found = match(truth, as_catalog(rows), _radius(problem))
    flux = truth.flux[true, 0]
    measured, low, high = (np.asarray(rows[f"flux_{band.name}{end}"])[found] for end in ("", "_lo", "_hi"))
    matches = Matches(flux, measured, 1.0 * ((low <= flux) & (flux <= high)))
    return SourceTally(band.flux_unit, problem.sources.min_flux, by_bin, matches)


def _flux_columns(matches: Matches, edges: Floats, injected: bool) -> list[Column]:
    """A posterior promises coverage at a measured flux. Injected fluxes are no fair sample for that."""
    which = "true" if injected else "measured"
    flux = getattr(matches, which)
    matched, covered = (np.histogram(flux, [*edges, np.inf], weights=w)[0] for w in (None, matches.covered))
    above = _ratio(*(np.cumsum(counts[::-1])[::-1] for counts in (covered, matched)))
    ratios, bins = matches.measured / matches.true, np.digitize(matches.true, edges) - 1
    boost = [np.median(ratios[bins == b]) if b in bins else np.nan for b in range(len(edges) - 1)]
    return [
        column("flux_boost", boost, "", "Median of measured over true flux, by true flux"),
        column("n_matched", matched[:-1], "", f"Condensed sources with a true partner, by {which} flux"),
        column("coverage", _ratio(covered, matched)[:-1], "", "Share of those whose 68% interval holds it"),
        column("coverage_above", above[:-1], "", "The same, for all fluxes above flux_lo"),
    ]


def _averaged(by_bin: dict[str, Floats], name: str, unit: str, description: str) -> list[Column]:
    """Over the realizations in which the bin is not empty."""
    values = by_bin[name]
    count = np.isfinite(values).sum(0)
    mean = _ratio(np.nansum(values, 0), count)
    scatter = np.sqrt(_ratio(np.nansum((values - mean) ** 2, 0), count - 1))
    return [
        column(name, mean, unit, f"{description}: mean of the realizations"),
        column(f"{name}_scatter", scatter, unit, "Its standard deviation between them"),
    ]


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0))


def _radius(problem: Problem) -> float:
    return MATCH_RADIUS * problem.bands[0].beam.fwhm


def _few(draws: Sequence[Catalog]) -> Sequence[Catalog]:
    return draws[:: -(-len(draws) // SCORED_DRAWS)]
