"""A picture of the inputs as they were understood: one row a band."""

from typing import Any

import numpy as np
from astropy.visualization import AsinhStretch, ImageNormalize
from matplotlib import colormaps
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from scipy.ndimage import maximum_filter

from pcatde_dist.arrays import Floats
from pcatde_dist.maps.grid import Grid
from pcatde_dist.model.band import Band
from pcatde_dist.model.problem import Problem

_MOST_PIXELS = 1000  # along a side of a panel
_MARKED_PEAKS = 5
_LEGEND = "Grey: left out. Dashed: where sources may lie. Circles: the first band's brightest peaks."
_LEFT_OUT, _MARKS = "#c9ccd1", "#56e0ff"


def draw_inputs(problem: Problem) -> Figure:
    """Each band's map, errors, beam and templates, under one sky grid."""
    by_band = [[each for each in problem.templates if band.name in each.images] for band in problem.bands]
    columns = 3 + max(map(len, by_band))
    figure = Figure(figsize=(4.6 * columns, 3.8 * len(by_band) + 0.4), layout="constrained")
    cells = figure.add_gridspec(len(by_band), columns)
    peaks = _brightest_peaks(problem.bands[0])
    for row, (band, templates) in enumerate(zip(problem.bands, by_band, strict=True)):
        axes = _draw_map(figure, cells[row, 0], band, band.image, band.name, band.level_unit, "inferno")
        _outline_domain(axes, problem, band)
        axes.scatter(
            *band.from_reference(*peaks), s=220, facecolors="none", edgecolors=_MARKS, linewidths=0.9
        )
        _draw_map(figure, cells[row, 1], band, band.error, f"{band.name} error", band.level_unit, "viridis")
        _draw_beam(figure, cells[row, 2], band)
        for column, template in enumerate(templates, 3):
            image = np.where(band.usable, template.images[band.name], np.nan)
            unit = "at amplitude 1" if template.unit else band.level_unit
            _draw_map(
                figure, cells[row, column], band, image, f"template {template.label}", unit, "viridis", 0
            )
    figure.supxlabel(_LEGEND, fontsize="medium")
    return figure


def _draw_map(
    figure: Figure,
    cell: SubplotSpec,
    band: Band,
    image: Floats,
    title: str,
    unit: str,
    colors: str,
    clip: float = 0.3,
) -> Any:
    wcs = Grid.of_band(band).wcs
    axes: Any = figure.add_subplot(cell, projection=wcs)
    rows, columns = image.shape
    step = -(-max(rows, columns) // _MOST_PIXELS)
    low, high = np.nanpercentile(image, [clip, 100 - clip])
    if high - low <= 1e-6 * abs(high):
        low, high = low - 0.5 * abs(low), high + 0.5 * abs(high) or 1
    shown = axes.imshow(
        image[::step, ::step],
        origin="lower",
        extent=(-0.5, columns - 0.5, -0.5, rows - 0.5),
        cmap=colormaps[colors].with_extremes(bad=_LEFT_OUT),
        norm=ImageNormalize(vmin=low, vmax=high, stretch=AsinhStretch(0.5)),
        interpolation="nearest",
    )
    figure.colorbar(shown, ax=axes, label=unit, shrink=0.85)
    axes.set(title=title, facecolor=_LEFT_OUT)
    if wcs is None:
        axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
        return axes
    # ICRS in every band, whatever its own frame, so that the lines can be compared.
    for own in axes.coords:
        own.set_visible(False)
    sky = axes.get_coords_overlay("icrs")
    sky.grid(color="white", alpha=0.45, linewidth=0.6)
    north = np.linalg.solve(Grid.of_band(band).tangent(icrs=True), [0, 1])
    sides = "bl" if abs(north[1]) >= abs(north[0]) else "lb"
    for axis, label, side in zip(sky, ("RA", "Dec"), sides, strict=True):
        axis.set_axislabel(label, minpad=0.5)
        axis.set_major_formatter("d.dd" if max(rows, columns) * (band.pixel_size or 0) > 200 else "d.dddd")
        axis.set_ticks(number=4)
        axis.set_ticklabel(size="small", exclude_overlapping=True)
        for place in (axis.set_ticks_position, axis.set_ticklabel_position, axis.set_axislabel_position):
            place(side)
    return axes


def _outline_domain(axes: Any, problem: Problem, band: Band) -> None:
    step = -(-max(problem.domain.mask.shape) // _MOST_PIXELS)
    inside = np.pad(problem.domain.mask[::step, ::step], 1)
    y, x = (np.indices(inside.shape, float) - 1) * step - problem.domain.border
    x, y = band.from_reference(x, y)
    axes.contour(x, y, inside, levels=[0.5], colors="#0072b2", linewidths=1, linestyles="dashed")
    axes.set(xlim=(min(x.min(), 0) - 1, max(x.max(), band.image.shape[1])))
    axes.set(ylim=(min(y.min(), 0) - 1, max(y.max(), band.image.shape[0])))


def _draw_beam(figure: Figure, cell: SubplotSpec, band: Band) -> None:
    axes = figure.add_subplot(cell)
    reach = band.beam.reach(1e-3) + 1
    offsets = np.linspace(-reach, reach, 201)
    image = band.beam(offsets, offsets[:, None]) / band.beam.peak
    extent = (-reach, reach, -reach, reach)
    shown = axes.imshow(
        image, origin="lower", extent=extent, cmap="magma", norm=SymLogNorm(1e-3, 0.3, vmin=0, vmax=1)
    )
    axes.contour(offsets, offsets, image, levels=[0.5], colors="black", linewidths=0.8)
    axes.plot(0, 0, "k+")
    axes.set(title=f"beam, FWHM {band.beam.fwhm:.3g} pixels", xlabel="x (pixels)", ylabel="y (pixels)")
    figure.colorbar(shown, ax=axes, label="of the peak", shrink=0.85)


def _brightest_peaks(band: Band) -> tuple[Floats, Floats]:
    significance = np.nan_to_num((band.image - np.nanmedian(band.image)) / band.error)
    is_peak = significance == maximum_filter(significance, 2 * int(2 * band.beam.fwhm) + 1)
    rows, columns = np.nonzero(is_peak & (significance > 0))
    brightest = np.argsort(-significance[rows, columns])[:_MARKED_PEAKS]
    return columns[brightest].astype(float), rows[brightest].astype(float)
