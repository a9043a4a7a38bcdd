"""The sections of a run's report that give its measurements."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from astropy.table import Column, Table
from matplotlib.axes import Axes

from pcatde_dist.analysis import plots
from pcatde_dist.analysis.amplitudes import brightness_scale, template_amplitudes
from pcatde_dist.analysis.counts import flux_edges, inferred_counts, number_counts
from pcatde_dist.analysis.flags import MEANINGS, flag_names
from pcatde_dist.analysis.plots.style import BLUE, GREY, ORANGE
from pcatde_dist.analysis.report.page import WIDTH, Page, with_error
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.spectra import power_spectrum
from pcatde_dist.analysis.sz.of_run import NOT_LENSED, lacks_lens

BRIGHTEST = 20


@contextmanager
def panels(
    page: Page, count: int, caption: str, across: int = 3, height: float = 3.0
) -> Iterator[list[Axes]]:
    """Plain axes in rows of `across`."""
    rows, columns = -(-count // across), min(count, across)
    with page.figure(caption, rows * height, WIDTH * columns / across, layout="constrained") as figure:
        yield [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def add_populations(page: Page, run: Run, condensed: Table) -> None:
    problem, band = run.problem, run.problem.bands[0]
    draws = run.draws()
    brightest = max(float(draw.flux[:, 0].max(initial=0)) for draw in draws)
    counts = number_counts(problem, draws, flux_edges(problem.sources.min_flux, brightest))
    page.section("Counts and colours" if len(problem.bands) > 1 else "Counts")
    caption = (
        "Left: number counts over the usable area, with 68% and 95% intervals for this field. The faintest "
        "bins lean on the prior. Right: the power of the data and the mean components, through a Hann window."
    )
    with panels(page, 2, caption, across=2, height=3.4) as (left, right):
        plots.plot_counts(left, counts, label="Sources in the draws")
        if "counts" in run.store.variables and not problem.sources.leading_band:
            fluxes = np.geomspace(problem.sources.knots[0], counts["flux_hi"][-1], 100)
            label = f"Inferred population{' of points' * bool(problem.resolved)}" + (
                ", without the known sources" if problem.known and not problem.infers_listing else ""
            )
            plots.plot_population(left, fluxes, inferred_counts(run.store, fluxes), label=label)
            left.legend()
        left.set_title(f"Number counts in {band.name}")
        maps = run.maps[band.name]
        curves = {"Data": (band.image, "black"), "Sources": (maps["sources"].mean, BLUE)}
        if problem.fourier:
            curves["Diffuse"] = maps["diffuse"].mean, ORANGE
        curves["Residual"] = maps["residual"].mean, GREY
        spectra = {label: power_spectrum(band, image) for label, (image, _) in curves.items()}
        for label, spectrum in spectra.items():
            plots.plot_spectrum(right, spectrum, label=label, color=curves[label][1])
        if (floor := np.asarray(spectra["Data"]["power"]).min(initial=np.inf) / 30) and np.isfinite(floor):
            right.set_ylim(bottom=floor)
        right.set_title(f"Power spectra in {band.name}")
        right.legend()
    if len(problem.bands) > 1:
        caption = (
            "Flux ratios of the sources that most draws hold, with the 68% interval of the numerator. "
            "Those of faint sources lean on the colour prior."
        )
        with panels(page, len(problem.bands) - 1, caption, across=2) as axes:
            for ax, other in zip(axes, problem.bands[1:], strict=True):
                plots.plot_colors(ax, condensed, other.name)


def add_templates(page: Page, run: Run) -> None:
    templates, stored = run.problem.templates, run.store.array("posterior/template_amplitude")[:]
    scales = [brightness_scale(run.problem, template) for template in templates]
    samples = [stored[..., t] * scale for t, (scale, _) in enumerate(scales)]
    labels = [
        ", ".join(filter(None, [t.label, unit])) for t, (_, unit) in zip(templates, scales, strict=True)
    ]
    page.section("Templates")
    table = template_amplitudes(run.problem, stored)
    if len(set(table["unit"])) == 1:
        table.remove_column("unit")
    table.rename_column("map", "MAP")
    page.table(
        table,
        "The most probable amplitude (MAP) and its 68% highest-density interval (lo, hi)."
        + f" {NOT_LENSED}" * lacks_lens(run),
        dict.fromkeys(table.colnames, "#.3g"),
    )
    joint = len(templates) == 2
    caption = "The shading is the 68% interval." + joint * " The joint contours hold 68% and 95%."
    with panels(page, len(templates) + joint, caption, height=2.7) as axes:
        for ax, values, label in zip(axes, samples, labels, strict=False):
            plots.plot_amplitude(ax, values, label)
        if joint:
            plots.plot_contours(axes[-1], samples[0], samples[1])
            axes[-1].set(xlabel=labels[0], ylabel=labels[1])


def add_sources(page: Page, run: Run, condensed: Table) -> None:
    secure = condensed[condensed["secure"]]
    page.section("Brightest sources", f"Secure sources: {len(secure):,}, of {len(condensed):,} rows.")
    if len(secure):
        _add_rows(page, run, secure[:BRIGHTEST])
    if run.problem.resolved and len(resolved := secure[secure["resolved"] > 0.5]):
        page.section("Resolved sources", f"Of those, the ones that are probably resolved: {len(resolved):,}.")
        _add_shapes(page, resolved[:BRIGHTEST], condensed[condensed["prevalence"] > 0.5]["parent"])


def _add_shapes(page: Page, rows: Table, parents: Column) -> None:
    shown = rows["id", "resolved"]
    for name in ("major", "minor", "angle"):
        cells = list(map(with_error, rows[name], rows[f"{name}_err"]))
        shown[name] = Column(cells, unit=rows[name].unit, meta={"numeric": True})
    shown["knots"] = [np.count_nonzero(parents == rank) for rank in rows["rank"]]
    caption = "The probability of being resolved, the FWHM before the beam, and the angle of the major axis. "
    page.table(shown, caption + "An object's flux includes that of its knots.", {"resolved": ".2f"})


def _add_rows(page: Page, run: Run, rows: Table) -> None:
    shown = rows["id", *(("ra", "dec") if "ra" in rows.colnames else ("x", "y"))]
    for band in run.problem.bands:
        cells = list(map(with_error, rows[f"flux_{band.name}"], rows[f"flux_{band.name}_err"]))
        shown[band.name + " flux"] = Column(cells, unit=band.flux_unit, meta={"numeric": True})
    shown.add_columns([rows["significance"], rows["reliability"], rows["rhat"], rows["ess"]])
    shown["flags"] = [flag_names(flags) for flags in rows["flags"]]
    raised = int(np.bitwise_or.reduce(rows["flags"]))
    key = [f"{flag_names(flag).capitalize()}: {text}." for flag, text in MEANINGS.items() if flag & raised]
    formats = {
        "ra": ".5f",
        "dec": "+.5f",
        "x": ".2f",
        "y": ".2f",
        "significance": ".1f",
        "reliability": ".2f",
        "rhat": ".2f",
        "ess": ".0f",
    }
    page.table(
        shown, " ".join(["Fluxes are medians, with half the width of their 68% intervals.", *key]), formats
    )


def add_predictive_checks(page: Page, run: Run) -> None:
    page.section("Predictive checks")
    table = run.predictive_checks()
    table["pure noise"] = Column(
        list(map(with_error, table["replicated"], table["replicated_sd"])), meta={"numeric": True}
    )
    page.table(
        table["band", "statistic", "observed", "pure noise", "p"],
        "Statistics of each draw's residual over the errors, against noise made from those errors. A p near "
        "0 or 1 shows structure that the model misses. Sources under the flux floor, or correlated noise, "
        "show first as extra variance at the beam's scale.",
        {"observed": ".3f", "p": ".2f"},
    )
