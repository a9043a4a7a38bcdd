"""A campaign's report: whether its members converged, and what they measure."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from astropy.table import Column, Table

from pcatde_dist.analysis.pooling import plots
from pcatde_dist.analysis.pooling.amplitudes import simulated_labels
from pcatde_dist.analysis.pooling.members import Measured
from pcatde_dist.analysis.pooling.pooled import Pooled
from pcatde_dist.analysis.report.page import Page, with_error
from pcatde_dist.analysis.report.science_sections import panels
from pcatde_dist.analysis.report.verdict import Finding
from pcatde_dist.analysis.scoring import reliable_above
from pcatde_dist.analysis.sz.of_run import NOT_LENSED

MOST_PLOTTED = 12  # cases; the tables hold them all
SHARES = dict.fromkeys(["completeness", "false_discovery", "by_chance", "coverage", "coverage_above"], ".2f")
MOCK_METHOD = (
    "A draw's source and a true one above the flux floor match within a third of the first band's FWHM. "
    "Flux boost and coverage are those of the condensed catalogue."
)
INJECTION_METHOD = (
    "A draw recovers an injected source if it has one within a third of the first band's FWHM and a factor "
    "of 2 in flux; by_chance is the same test on the fit with nothing added. A source is false if it "
    "matches neither an injected one nor one in an independent draw of that fit, so an artefact that both "
    "fits find counts as real. Flux boost and coverage are those of the condensed catalogue, and include "
    "the light of real sources underneath. All realizations share the map's own sky and noise. "
    "Row completeness and purity, with their errors, are of the condensed rows over 0.5 prevalence. Purity "
    "counts the rows that the negated maps give as false, so it shows noise, but not pieces of a cloud."
)


def verdict(pooled: Pooled) -> list[Finding]:
    total, counted = len(pooled.entries), pooled.measured
    worst = np.fmax.reduce([member.verdict.rhat for member in counted.values()])
    findings = []
    if unconverged := pooled.unconverged:
        verdicts = {name: counted[name].verdict for name in unconverged}
        details = [f"{name}: R-hat {each.rhat:.3f}, ESS {each.ess:.0f}" for name, each in verdicts.items()]
        headline = f"{len(unconverged)} of {total} members have not converged, and count all the same."
        findings.append(Finding("bad", headline, details))
    else:
        headline = (
            f"{len(counted)} of {total} members have met their targets; the highest R-hat is {worst:.3f}."
        )
        findings.append(Finding("good", headline))
    if pooled.left_out:
        by_cause: dict[str, list[str]] = {}
        for name, cause in pooled.left_out.items():
            by_cause.setdefault(cause, []).append(name)
        details = [f"{', '.join(names)}: {cause}" for cause, names in by_cause.items()]
        findings.append(
            Finding("warning", f"{len(pooled.left_out)} of {total} members are left out.", details)
        )
    if warnings := [f"{name}: {line}" for name, member in counted.items() for line in member.warnings]:
        findings.append(Finding("warning", "Some fits need a look; `pcatde report` shows each.", warnings))
    return findings


def pooled_report(pooled: Pooled) -> Page:
    page = Page(PurePath(pooled.folder.location).name, f"A campaign of {len(pooled.entries)} members")
    page.verdict = verdict(pooled)
    if real := [member for member in pooled.measured.values() if member.entry.kind == "real"]:
        _add_fields(page, real)
    if len(pooled.amplitudes):
        _add_amplitudes(page, pooled)
    if len(pooled.clusters):
        _add_clusters(page, pooled)
    for injected in (False, True):
        tables = {k: t for k, t in pooled.sources_by_case.items() if ("by_chance" in t.colnames) == injected}
        if tables := {name: table for name, table in tables.items() if len(table)}:
            _add_sources(page, pooled, tables, injected)
    page.section("Members", "R-hat and ESS are each member's own. pooled.ecsv has every column.")
    shown = pooled.members.colnames[: pooled.members.colnames.index("processor_time") + 1]
    page.table(pooled.members[shown], "", {"rhat": ".3f", "ess": ".0f", "processor_time": ".1f"})
    return page


def title(member: Measured) -> str:
    """Of the member's case."""
    labels = member.entry.labels
    return ", ".join(v if len(labels) == 1 else f"{k.rpartition('.')[2]} {v}" for k, v in labels.items())


def _add_fields(page: Page, members: Sequence[Measured]) -> None:
    page.section("Real maps", "Each row is a posterior of its own, and none is averaged with another.")
    names = [title(member) or member.entry.name for member in members]
    table = Table({"field": names})
    kinds = dict.fromkeys((k, each.unit) for member in members for k, each in member.amplitudes.items())
    found = {
        kind: [
            each if (each := m.amplitudes.get(kind[0])) and each.unit == kind[1] else None for m in members
        ]
        for kind in kinds
    }
    for (label, unit), own in found.items():
        cells = [with_error(each.mean, each.sd) if each else "" for each in own]
        table.add_column(Column(cells, label, unit=unit, meta={"numeric": True}), rename_duplicate=True)
    if any(len(member.amplitudes) == 2 for member in members):
        pairs = [
            member.covariance if len(member.amplitudes) == 2 else np.full((2, 2), np.nan)
            for member in members
        ]
        table["correlation"] = [c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) for c in pairs]
    counts = [member.posterior["n_sources"].values for member in members]
    table["sources"] = Column([with_error(n.mean(), n.std()) for n in counts], meta={"numeric": True})
    table["rhat"], table["ess"] = [m.verdict.rhat for m in members], [m.verdict.ess for m in members]
    caption = (
        "Posterior means and standard deviations." + any(m.lacks_lens for m in members) * f" {NOT_LENSED}"
    )
    page.table(table, caption, {"rhat": ".3f", "ess": ".0f", "correlation": ".2f"})
    if kinds and len(members) > 1:
        height = 1.2 + 0.2 * min(len(members), 100)
        with panels(page, len(kinds), "Means and standard deviations.", 2, height) as axes:
            for ax, (kind, own) in zip(axes, found.items(), strict=True):
                plots.plot_fields(ax, names[:100], own[:100], ", ".join(filter(None, kind)))


def _add_amplitudes(page: Page, pooled: Pooled) -> None:
    page.section("Template amplitudes", "Every realization has the same weight, whatever its length.")
    table = pooled.amplitudes.copy()
    if len(set(table["unit"])) == 1:
        table.remove_column("unit")
    table.rename_column("map", "MAP")
    names = table.colnames[: table.colnames.index("realizations")]
    page.table(
        table[[*names, "realizations", "true", "MAP", "lo", "hi"]],
        "The peak of the pooled posterior, and its 68% highest-density interval."
        + pooled.lacks_lens * f" {NOT_LENSED}",
        dict.fromkeys(table.colnames, ".3g"),
    )
    shares = ["pull_mean", "pull_rms", "coverage_68", "coverage_95"]
    page.table(
        table[[*names, "bias", "bias_err", "scatter", "sd", *shares]],
        "Bias and scatter are those of the posterior means, and sd is one realization's error. A pull is "
        "(mean - truth) / sd: if the errors are honest, its mean is 0 and its rms 1.",
        dict.fromkeys(table.colnames, ".2g") | dict.fromkeys(shares, ".2f"),
    )
    shown = [
        (own, label) for own in list(pooled.cases.values())[:MOST_PLOTTED] for label in simulated_labels(own)
    ]
    caption = "The pooled posterior in colour, single realizations in grey, and the truth dashed."
    with panels(page, len(shown), caption, across=2 if len(shown) % 2 == 0 else 3, height=2.3) as axes:
        for ax, (members, label) in zip(axes, shown, strict=True):
            plots.plot_pooled_amplitude(ax, members, label)
            ax.set_title(title(members[0]), parse_math=False)


def _add_clusters(page: Page, pooled: Pooled) -> None:
    page.section(
        "Temperatures",
        "The clusters of a sample have log-normal temperatures, and share one calibration. X-ray "
        "temperatures enter the ratio to them and each cluster's own interval, but not the sample's mean.",
    )
    table = pooled.clusters
    page.table(table, "Medians, and shortest 68% intervals.", dict.fromkeys(table.colnames, "#.3g"))
    shown = {m.entry.name: m.sz.temperature for m in list(pooled.measured.values())[:100] if m.sz}
    with panels(page, 1, "Each cluster's median and 68% interval.", 2, 1.2 + 0.15 * len(shown)) as (ax,):
        plots.plot_temperatures(ax, shown)


def _add_sources(page: Page, pooled: Pooled, tables: dict[str, Table], injected: bool) -> None:
    page.section(*(("Injected sources", INJECTION_METHOD) if injected else ("Sources", MOCK_METHOD)))
    names = {name: title(pooled.cases[name][0]) for name in tables}
    curves = [
        "completeness",
        "false_discovery",
        "flux_boost",
        "coverage",
        *([] if injected else ["counts_ratio"]),
    ]
    caption = "Bars give the scatter between realizations, and dashed lines what a perfect fit would give."
    with panels(page, len(curves), caption, across=2 if injected else 3) as axes:
        for ax, curve in zip(axes, curves, strict=True):
            for name in list(tables)[:MOST_PLOTTED]:
                plots.plot_by_flux(ax, tables[name], curve, label=names[name].replace("$", r"\$") + " ")
        if len(tables) > 1:
            axes[0].legend(fontsize=7)
    for name, table in tables.items():
        reliable = reliable_above(table["flux"], table["false_discovery"])
        parts = [names[name], f"{len(pooled.cases[name])} realizations"]
        if np.isfinite(reliable):
            parts.append(f"90% reliable above {reliable:.3g} {table['flux'].unit}")
        hidden = ("flux", "dnds", "dnds_true", "dnds_scatter", "dnds_true_scatter", "coverage_above")
        shown = table[[column for column in table.colnames if column not in hidden]]
        for column in ("completeness", "false_discovery"):
            cells = zip(table[column], shown.columns.pop(f"{column}_scatter"), strict=True)
            shown[column] = Column([_with_scatter(*cell) for cell in cells], meta={"numeric": True})
        for column in {"row_completeness", "purity"} & set(table.colnames):
            cells = zip(table[column], shown.columns.pop(f"{column}_err"), strict=True)
            shown[column] = Column([_with_scatter(*cell) for cell in cells], meta={"numeric": True})
        formats = SHARES | {"counts_ratio": ".2f", "flux_boost": ".2f", "n_found": ".1f"}
        page.table(shown, "; ".join(filter(None, parts)) + ".", formats)


def _with_scatter(mean: float, scatter: float) -> str:
    if np.isnan(mean):
        return "\u2013"
    return f"{mean:.2f} \u00b1 {scatter:.2f}" if np.isfinite(scatter) else f"{mean:.2f}"
