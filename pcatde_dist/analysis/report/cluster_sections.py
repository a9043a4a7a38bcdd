"""The sections of a run's report on a cluster: its lens, and its y and temperature."""

import numpy as np

from pcatde_dist.analysis import plots
from pcatde_dist.analysis.plots.sz import plot_sz_spectrum, plot_y_and_temperature
from pcatde_dist.analysis.report.page import Page
from pcatde_dist.analysis.report.science_sections import panels
from pcatde_dist.analysis.report.sky_sections import map_row
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.sz.cluster import Estimate
from pcatde_dist.analysis.sz.of_run import sz_result_if_any


def add_lens(page: Page, run: Run) -> None:
    page.section(
        "Lens",
        "The cluster lifts some of the galaxies behind it over the flux floor, and their light is then "
        "missing under the floor. The fit includes that, so do not correct the amplitudes for it again.",
    )
    if "einstein_radius" in run.store.variables:
        radius = Estimate.of(np.ravel(run.store.array("posterior/einstein_radius")[:]))
        page.text(f"For sources at a redshift of 2, the Einstein radius is {radius:.0f} arcsec, at 68%.")
    band = run.problem.bands[0]
    with map_row(page, band, [f"{band.name}: the lens's deficit"], "The posterior mean.") as (ax,):
        plots.plot_map(ax, band, run.maps[band.name]["deficit"].mean)


def add_sz(page: Page, run: Run) -> None:
    if not (result := sz_result_if_any(run)):
        return
    page.section("Compton y and temperature")
    if isinstance(result, str):
        page.text(result)
        return
    for line in result.warnings:
        page.text(line)
    settings, table = result.spectrum.settings, result.table
    page.table(
        table,
        "Medians and shortest 68% intervals, from the relativistic spectrum through the bands' responses. "
        f"They include calibration errors of {settings.common_calibration_error:.1%} in all bands "
        f"together and {settings.band_calibration_error:.1%} in each. y is that where the template is 1.",
        {name: ".2e" if name.startswith("y") else ".1f" for name in table.colnames},
    )
    caption = "Given all the data. The band holds 68%, and the contours 68% and 95%."
    with panels(page, 2, caption, across=2, height=3.2) as (left, right):
        plot_sz_spectrum(left, result)
        plot_y_and_temperature(right, result)
