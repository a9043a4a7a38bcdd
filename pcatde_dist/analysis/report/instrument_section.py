"""The section of a run's report on its beams, offsets and bad pixels."""

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes

from pcatde_dist.analysis import plots
from pcatde_dist.analysis.plots.style import BLUE, ORANGE, VERMILION
from pcatde_dist.analysis.report.page import Page
from pcatde_dist.analysis.report.sky_sections import map_row
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.stacking import Stack, stack_residual
from pcatde_dist.diagnostics.instrument import describe_instrument
from pcatde_dist.model.band import Band
from pcatde_dist.model.flaws import Flaw, places_of

ACROSS = 3
MARKS = {Flaw.GLITCH: ("x", VERMILION), Flaw.CLIPPED: ("+", ORANGE), Flaw.NEGATIVE: ("v", BLUE)}


def add_instrument(page: Page, run: Run, condensed: Table) -> None:
    lines = describe_instrument(run.store)
    stacks = [
        (band, stack)
        for band in run.as_fitted.bands
        if (stack := stack_residual(band, run.maps[band.name]["residual"].mean, condensed))
    ]
    if not (lines or stacks):
        return
    page.section("Beams, offsets and bad pixels")
    if lines:
        page.listing("\n".join(lines))
    caption = (
        "The residual about the brightest sources, stacked, as a share of their peaks. A wrong beam leaves "
        "rings or lobes, and a wrong offset a red and a blue side. The scale ends at five times its error."
    )
    for first in range(0, len(stacks), ACROSS):
        with page.figure(
            caption if first + ACROSS >= len(stacks) else "", 2.9, layout="constrained"
        ) as figure:
            for n, (band, stack) in enumerate(stacks[first : first + ACROSS], 1):
                _plot_stack(figure.add_subplot(1, ACROSS, n), band, stack)
    caption = "Crosses mark glitches, plus signs clipped cores, and triangles negative sources."
    for band in run.problem.bands:
        if band.flaws is not None:
            with map_row(page, band, [f"{band.name}: bad pixels, which were left out"], caption, 2) as (ax,):
                _plot_flaws(ax, band)


def _plot_stack(ax: Axes, band: Band, stack: Stack) -> None:
    limit, reach = 500 * float(np.nanmedian(stack.error)), stack.offsets[-1]
    extent = (-reach, reach, -reach, reach)
    shown = ax.imshow(100 * stack.residual, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", extent=extent)
    ax.figure.colorbar(shown, label="% of the peak", shrink=0.8)
    ax.set(title=f"{band.name}: {stack.sources} stacked", xlabel="x, pixels", ylabel="y, pixels")


def _plot_flaws(ax: Axes, band: Band) -> None:
    plots.plot_map(ax, band, band.image, cmap="Greys", bar=False)
    for flaw, (marker, color) in MARKS.items():
        if len(places := places_of(band, flaw)):
            ax.scatter(places[:, 0], places[:, 1], 50, color, marker=marker)
