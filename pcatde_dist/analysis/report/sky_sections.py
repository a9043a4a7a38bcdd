"""The sections of a run's report that show the sky."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from pcatde_dist.analysis import plots
from pcatde_dist.analysis.local import LocalRhat
from pcatde_dist.analysis.plots.maps import stretch
from pcatde_dist.analysis.plots.style import ORANGE
from pcatde_dist.analysis.report.page import WIDTH, Page
from pcatde_dist.analysis.run import Run
from pcatde_dist.model.band import Band

LEFT, RIGHT, BELOW, ABOVE, GAP = 0.95, 0.75, 0.55, 0.3, 0.85  # inches around and between maps
CLOSE_UP = 10  # FWHM a side


@contextmanager
def map_row(
    page: Page, band: Band, titles: list[str], caption: str = "", across: int = 3
) -> Iterator[list[Axes]]:
    """Sky axes side by side, each as wide as if there were `across`. Two across have no colour bars."""
    gap, right = (GAP, RIGHT) if across > 2 else (LEFT + 0.2, 0.2)
    side = (WIDTH - LEFT - right - (across - 1) * gap) / across
    rows, columns = band.image.shape
    width = LEFT + right + len(titles) * (side + gap) - gap
    height = side * float(np.clip(rows / columns, 0.4, 1.5)) + BELOW + ABOVE
    with page.figure(caption, height, width) as figure:
        margins = {"left": LEFT / width, "right": 1 - right / width, "bottom": BELOW / height}
        grid = figure.add_gridspec(1, len(titles), top=1 - ABOVE / height, wspace=gap / side, **margins)
        axes = [
            plots.sky_axes(figure, band, grid[i], label_y=i == 0 or across == 2) for i in range(len(titles))
        ]
        for ax, title in zip(axes, titles, strict=True):
            ax.set_title(title, y=1.0)
        yield axes


def add_data(page: Page, run: Run) -> None:
    page.section("Data")
    for band in run.problem.bands:
        with map_row(page, band, [f"{band.name}: data", "Error"]) as (data, error):
            plots.plot_map(data, band, band.image)
            plots.plot_map(error, band, band.error)


def add_fit(page: Page, run: Run) -> None:
    page.section(
        "Data, model and residual",
        "The model is the posterior mean, on the data's colour scale. A good fit leaves a residual of "
        "featureless noise. Grey pixels were not fitted.",
    )
    for band in run.as_fitted.bands:
        maps, norm = run.maps[band.name], stretch(band, band.image)
        with map_row(page, band, [f"{band.name}: data", "Model", "Residual"]) as (data, model, residual):
            plots.plot_map(data, band, band.image, norm)
            plots.plot_map(model, band, maps["model"].mean, norm)
            plots.plot_residual(residual, band, maps["residual"].mean)


def add_components(page: Page, run: Run) -> None:
    page.section("Components", "Posterior means, each on its own colour scale.")
    for band in run.problem.bands:
        maps = run.maps[band.name]
        panels = {f"{band.name}: sources": maps["sources"].mean}
        if run.problem.fourier or run.problem.fields:
            panels["Diffuse emission and background"] = maps["diffuse"].mean
        if any(band.name in template.images for template in run.problem.templates):
            panels["Templates"] = maps["templates"].mean
        if "resolved" in maps and maps["resolved"].median.max() > np.nanmedian(band.error):
            panels["Of the sources, the resolved"] = maps["resolved"].mean
        for part, title in (("noise", "Correlated noise"), ("faint", "Galaxies under the floor")):
            if len(panels) < 3 and part in maps and maps[part].mean.any():
                panels[title] = maps[part].mean
        if len(panels) < 3:
            panels["Data minus sources"] = band.image - maps["sources"].mean
        if len(panels) < 3:
            panels["Standard deviation of the sources"] = maps["sources"].sd
        with map_row(page, band, list(panels), across=len(panels)) as axes:
            for ax, image in zip(axes, panels.values(), strict=True):
                plots.plot_map(ax, band, image)


def add_draws(page: Page, run: Run, condensed: Table) -> None:
    band, pooled = run.problem.bands[0], [draw for chain in run.chains for draw in chain]
    draws = pooled[:: -(-len(pooled) // 200)]
    rows, columns = band.image.shape
    side = min(CLOSE_UP * band.beam.fwhm, rows, columns)
    x, y = (condensed["x"][0], condensed["y"][0]) if len(condensed) else (columns / 2, rows / 2)
    left, bottom = (float(np.clip(c - side / 2, -0.5, n - 0.5 - side)) for c, n in ((x, columns), (y, rows)))
    resolved = condensed[condensed["resolved"] > 0.5] if run.problem.resolved else None
    page.section("Catalogue draws")
    caption = (
        f"Blue points stack the sources of many draws over the {band.name} map. A tight knot is a secure "
        "source, and a haze is flux that the data cannot pin down. Rings in the close-up mark the condensed "
        "sources that most draws hold, and grow with flux. Ellipses mark resolved ones, at half their peak."
    )
    with map_row(page, band, ["Whole map", "Around the brightest source"], caption, 2) as (whole, close):
        plots.plot_draws(
            whole, band, draws, resolved, dot=float(np.clip(55 * band.beam.fwhm / max(rows, columns), 0.7, 3))
        )
        whole.add_patch(
            Rectangle((left, bottom), side, side, fill=False, color=ORANGE, linewidth=1.5, zorder=4)
        )
        near = [(abs(d.x - left - side / 2) < side) & (abs(d.y - bottom - side / 2) < side) for d in draws]
        plots.plot_draws(close, band, [d.take(n) for d, n in zip(draws, near, strict=True)], condensed, dot=3)
        close.set(xlim=(left, left + side), ylim=(bottom, bottom + side))


def add_local_rhat(page: Page, band: Band, local: LocalRhat) -> None:
    caption = (
        "R-hat of the flux and the number of sources within about a beam of each place. "
        f"Above {local.limit:.2f}, the middle of the scale, the chains disagree about that place. "
        "No draw has a source at the grey places."
    )
    with map_row(page, band, ["R-hat of local flux", "R-hat of local source count"], caption) as axes:
        for ax, quantity in zip(axes, ("flux", "sources"), strict=True):
            plots.plot_local_rhat(ax, band, local, quantity)
