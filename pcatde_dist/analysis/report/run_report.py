"""The report of one run."""

import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
from astropy.table import Column, Table

from pcatde_dist.analysis import plots
from pcatde_dist.analysis.report import cluster_sections, science_sections, sky_sections
from pcatde_dist.analysis.report.instrument_section import add_instrument
from pcatde_dist.analysis.report.page import Page, with_error
from pcatde_dist.analysis.report.verdict import BURN_IN, verdict
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.tables import summary_table
from pcatde_dist.diagnostics.settled import describe_settled
from pcatde_dist.diagnostics.traces import Trace

MOST_TRACES = 24


def run_report(run: Run) -> Page:
    page = Page(PurePath(run.store.location).name.removesuffix(".zarr"), _subtitle(run))
    if len(run.store.catalog_draws()):
        _add_posterior(page, run)
    else:
        page.verdict = BURN_IN
        sky_sections.add_data(page, run)
        if run.store.warmup_draws:
            page.section("Burn-in")
            _add_traces(page, run.traces[:MOST_TRACES])
    _add_configuration(page, run)
    return page


def _subtitle(run: Run) -> str:
    store, bands = run.store, run.problem.bands
    rows, columns = bands[0].image.shape
    size = f"{columns} \u00d7 {rows} pixels"
    if bands[0].pixel_size:
        size += f" of {bands[0].pixel_size:.3g}\u2033"
    chains = "1 chain" if store.chains == 1 else f"{store.chains} chains"
    draws = f"{chains} of {store.draws:,} draws, after {store.warmup_draws:,} of burn-in"
    names = ", ".join(band.name for band in bands)
    return " \u00b7 ".join(["Probabilistic catalogue of " + names, size, draws, store.committed_at[:10]])


def _add_posterior(page: Page, run: Run) -> None:
    traces, local, condensed = run.traces, run.local_rhat(), run.condense()
    page.verdict = verdict(run, local)
    sky_sections.add_fit(page, run)
    sky_sections.add_components(page, run)
    if run.fields:
        page.section(
            "Noise and fields", "A pilot chain settled these strengths, and every chain then kept them."
        )
        page.listing("\n".join(describe_settled(run.fields)))
    add_instrument(page, run, condensed)
    sky_sections.add_draws(page, run, condensed)
    science_sections.add_populations(page, run, condensed)
    if run.problem.templates:
        science_sections.add_templates(page, run)
    if run.problem.lens:
        cluster_sections.add_lens(page, run)
    cluster_sections.add_sz(page, run)
    if len(run.hyperparameters):
        page.section("Inferred priors", "These were sampled with the sources.")
        _add_summary(page, run.hyperparameters)
    page.section("Convergence")
    _add_summary(page, summary_table(run.verdict.shown))
    rhat = run.summary["rhat"][: len(traces)]  # the details come last, and have no traces
    worst = np.sort(np.argsort(-np.nan_to_num(rhat), kind="stable")[:MOST_TRACES])
    _add_traces(page, [traces[t] for t in worst], of=len(traces))
    sky_sections.add_local_rhat(page, run.problem.bands[0], local)
    moves = run.store.array("sample_stats/move")[:].tolist()
    with page.figure(
        "Acceptance by kind of move. A dot is one chain.", 0.7 + 0.3 * len(moves), 6, layout="constrained"
    ) as figure:
        plots.plot_acceptance(figure.add_subplot(), run.store.array("sample_stats/acceptance")[:], moves)
    science_sections.add_predictive_checks(page, run)
    science_sections.add_sources(page, run, condensed)


def _add_summary(page: Page, summary: Table) -> None:
    table = summary["quantity", "unit", "rhat", "ess_bulk", "ess_tail"]
    cells = list(map(with_error, summary["mean"], summary["sd"]))
    table.add_column(Column(cells, "posterior", meta={"numeric": True}), 1)
    caption = "Means and standard deviations, R-hat, and effective sample sizes. A dash marks a constant."
    page.table(table, caption, {"rhat": ".3f", "ess_bulk": ".0f", "ess_tail": ".0f"})


def _add_traces(page: Page, traces: list[Trace], of: int = 0) -> None:
    rows, ranked = -(-len(traces) // 2), traces[0].values.size > 0
    height = 1.25 * rows + 0.3
    caption = "Each chain against draw number, with burn-in shaded."
    if ranked:
        caption += " Beside it are the chains' ranks among all draws, which are flat when they agree."
    if of > len(traces):
        caption += f" These are the {len(traces)} of {of} quantities with the highest R-hat."
    with page.figure(caption, height) as figure:
        halves = figure.add_gridspec(
            rows,
            2,
            left=0.06,
            right=0.99,
            bottom=0.3 / height,
            top=1 - 0.3 / height,
            hspace=0.65,
            wspace=0.16,
        )
        for t, trace in enumerate(traces):
            pair = halves[t].subgridspec(1, 2, width_ratios=[3, 1], wspace=0.05)
            ax = figure.add_subplot(pair[0] if ranked else halves[t])
            ax.set_title(", ".join(filter(None, [trace.label, trace.unit])), y=1.0, pad=4, fontsize=9)
            plots.plot_trace(ax, trace.values, trace.warmup)
            if ranked:
                plots.plot_ranks(figure.add_subplot(pair[1]), trace.values)


def _add_configuration(page: Page, run: Run) -> None:
    attributes = run.store.attributes
    page.section("Configuration", "The settings as the run used them, with the defaults filled in.")
    page.listing("\n".join(_dotted(json.loads(attributes["settings"]), "")))
    versions = ", ".join(f"{name} {version}" for name, version in json.loads(attributes["versions"]).items())
    page.text(f"Made with {versions}. The fingerprint of model and data is {attributes['fingerprint'][:16]}.")


def _dotted(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _dotted(item, f"{key}.{name}" if key else name)
    elif value is not None:
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
