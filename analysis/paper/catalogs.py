"""Section 5 and Appendix B: the catalogues."""

from itertools import pairwise

import numpy as np
from matplotlib import colormaps

from analysis.paper.results import Results
from analysis.paper.separation import DEEP, LEVELS, ORDERS
from pcatde_dist.analysis import plots
from pcatde_dist.analysis.blending import parsimony_scale, predict_blending
from pcatde_dist.analysis.counts import number_counts
from pcatde_dist.analysis.plots.style import GREY, PALETTE, VERMILION, plain_log_ticks
from pcatde_dist.analysis.pooling.plots import plot_by_flux
from pcatde_dist.analysis.scoring import reliable_above
from pcatde_dist.analysis.sky import on_map

FLUX_BINS = (3, 4, 5, 6.5, 8, 10, 12, 16, 20, 25, 35, 50, 100)  # mJy
CURVES = ("completeness", "false_discovery")
SHOWN_PIXELS = 50  # a side
BLENDINGS = 10  # random ones, of each true catalogue
PIXELS = {1: 100**2, 3: 100**2 + 72**2 + 50**2}  # of a 10 arcmin field, by the number of bands


def figure_7(results: Results) -> None:
    titles = {
        "none": "No cirrus",
        "unmodelled": "1x cirrus, no Fourier terms",
        "modelled": "1x cirrus, order 5",
    }
    rows = []
    with results.figure(7, (12, 4.2), 1, 3) as axes:
        for ax, (label, title) in zip(axes, titles.items(), strict=True):
            run, known = results.first(label)
            plots.plot_draws(ax, run.problem.bands[0], run.draws(200))
            truth = known.catalog.take(known.catalog.flux[:, 0] >= run.problem.sources.min_flux)
            ax.scatter(
                truth.x, truth.y, 4 * truth.flux[:, 0], VERMILION, marker="+", linewidths=0.8, zorder=3
            )
            ax.set(title=title, xticks=[], yticks=[], xlim=(0, SHOWN_PIXELS), ylim=(0, SHOWN_PIXELS))
            table = results.sources(label)
            false = np.nansum(table["n_found"] * table["false_discovery"])
            rows.append([title, table["n_true"].sum(), f"{table['n_found'].sum():.0f}", f"{false:.0f}"])
    results.table("Sources from 3 to 100 mJy", ["", "True", "In a draw", "Of those, false"], rows)


def figure_8(results: Results) -> None:
    levels, rows = results.labels("cirrus"), []
    with results.figure(8, (9, 3.6), 1, 2) as axes:
        for noise, line in zip(results.labels("noise"), ("-", "--"), strict=False):
            tables = [results.sources(noise, level) for level in levels]
            for table, level, color in zip(tables, levels, PALETTE, strict=False):
                for ax, curve in zip(axes, CURVES, strict=True):
                    plot_by_flux(ax, table, curve, color=color, ls=line, label=f"{level}, {noise} mJy/beam")
            limits = (reliable_above(table["flux"], table["false_discovery"]) for table in tables)
            rows.append([f"{noise} mJy/beam", *(f"{flux:.1f}" for flux in limits)])
        axes[1].axhline(0.1, color=GREY, lw=0.8)
        axes[1].legend(title="Cirrus, noise")
    results.table("Flux in mJy above which 90% of a draw's sources are real", ["Noise", *levels], rows)


def figure_9(results: Results) -> None:
    tables = {level: results.sources(DEEP, level) for level in results.labels("cirrus")}
    first, rng, blended = next(iter(tables)), np.random.default_rng(1), []
    for member in results.members(DEEP, first):
        run, known = results.open(member)
        truth = known.catalog.take(known.catalog.flux[:, 0] >= run.problem.sources.min_flux)
        draws = [predict_blending(run.problem.bands[0], truth, rng) for _ in range(BLENDINGS)]
        blended.append(number_counts(run.problem, draws, FLUX_BINS)["dnds"])
    flux, true = (np.asarray(tables[first][name]) for name in ("flux", "dnds_true"))
    predicted = np.mean(blended, 0)
    with results.figure(9, (9, 3.6), 1, 2) as axes, np.errstate(all="ignore"):
        for ax, scale in zip(axes, (flux**2.5, 1 / true), strict=True):
            ax.plot(flux, true * scale, color="black", label="Truth")
            ax.plot(flux, predicted * scale, "--", color=GREY, label="Truth, blended")
            for step, (level, table) in enumerate(tables.items()):
                counts, scatter = (np.asarray(table[name]) * scale for name in ("dnds", "dnds_scatter"))
                ax.errorbar(flux * 1.025 ** (step - 1.5), counts, scatter, fmt="o", ms=3, lw=0.7, label=level)
            ax.set(xscale="log", xlabel="Flux, mJy")
            plain_log_ticks(ax.xaxis)
        axes[0].set(ylim=(0, None), ylabel="S$^{2.5}$ dN/dS, mJy$^{1.5}$ / deg$^2$")
        axes[1].set(ylabel="Counts / truth")
        axes[0].legend(ncols=3, fontsize=8, loc="lower center")
    wide = [3, 5, 8, 12, 16, 25, 100]
    starts = [FLUX_BINS.index(edge) for edge in wide[:-1]]
    curves = {level: np.asarray(table["dnds"]) for level, table in tables.items()} | {"Predicted": predicted}
    total = np.add.reduceat(true * np.diff(FLUX_BINS), starts)
    rows = [
        [name, *(f"{ratio:.2f}" for ratio in np.add.reduceat(dnds * np.diff(FLUX_BINS), starts) / total)]
        for name, dnds in curves.items()
    ]
    rows.append(["True sources", *np.add.reduceat(np.asarray(tables[first]["n_true"]), starts)])
    heading = ["mJy", *(f"{low}-{high}" for low, high in pairwise(wide))]
    results.table(f"Counts over the truth, at {DEEP} mJy/beam", heading, rows)


def figure_10(results: Results) -> None:
    levels, orders, rows = results.labels(LEVELS), results.labels(ORDERS), []
    colors = colormaps["viridis"](np.linspace(0.9, 0, len(orders)))
    with results.figure(10, (9, 3.6), 1, 2) as axes:
        for ax, level in zip(axes, (levels[0], levels[-1]), strict=True):
            rows.append([f"{level}x"])
            for order, color in zip(orders, colors, strict=True):
                table = results.sources(level, order)
                plot_by_flux(ax, table, "completeness", False, color=color, marker="^", label=order)
                plot_by_flux(ax, table, "false_discovery", False, color=color, marker="*", ls="--")
                bright = table[table["flux_lo"] >= 8]
                false = np.nansum(bright["n_found"] * bright["false_discovery"])
                rows[-1].append(f"{false:.0f} of {bright['n_found'].sum():.0f}")
            ax.set(title=f"{level}x cirrus", ylabel="Completeness; dashed, false discovery")
        axes[0].legend(title="Order")
    results.table("False sources of 8 to 100 mJy in a draw, by Fourier order", ["Level", *orders], rows)


def figure_13(results: Results) -> None:
    fits = [results.open(member) for member in results.members(DEEP, results.labels("cirrus")[0])]
    band, floor = fits[0][0].problem.bands[0], fits[0][0].problem.sources.min_flux
    bright = [known.catalog.take(known.catalog.flux[:, 0] >= floor) for _, known in fits]
    actual = np.mean([on_map(band, each.x, each.y).sum() for each in bright]) * PIXELS[1] / band.image.size
    counts, rows = np.linspace(0, 1500), []
    with results.figure(13, (5, 3.6)) as ax:
        for (bands, pixels), color in zip(PIXELS.items(), PALETTE, strict=False):
            rows.append([bands])
            for order, line in ((15, "-"), (0, "--")):
                label = f"{bands} band{'s' * (bands > 1)}, order {order}"
                ax.plot(
                    counts / 100,
                    parsimony_scale(pixels, counts, bands, order),
                    line,
                    color=color,
                    label=label,
                )
                rows[-1].append(f"{parsimony_scale(pixels, actual, bands, order):.2f}")
        ax.axvline(actual / 100, color=GREY, lw=0.8)
        ax.set(xlabel="Sources a square arcmin", ylabel="Parsimony scale, rho")
        ax.legend()
    title = f"Rho for the mocks' {actual / 100:.1f} sources a square arcmin above {floor:g} mJy"
    results.table(title, ["Bands", "Order 15", "No Fourier terms"], rows)
