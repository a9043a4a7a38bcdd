"""Maps on sky axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Ellipse
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pcatde_dist.analysis.local import LocalRhat
from pcatde_dist.analysis.matching import stack
from pcatde_dist.analysis.plots.style import BLANK, BLUE, VERMILION
from pcatde_dist.arrays import Floats
from pcatde_dist.maps.on_sky import spread_in_pixels, wcs_of
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.ellipses import axes_of

AXIS_NAMES = {
    "RA": "Right ascension",
    "DEC": "Declination",
    "GLON": "Galactic longitude",
    "GLAT": "Galactic latitude",
}
MOST_POINTS = 150_000


def sky_axes(figure: Figure, band: Band, *where: Any, label_y: bool = True) -> Axes:
    """Adds axes in the band's sky coordinates, or else its pixels. `where` goes to `add_subplot`."""
    if band.wcs is None:
        ax = figure.add_subplot(*where, xlabel="x, pixels", ylabel="y, pixels" if label_y else "")
        ax.tick_params(labelleft=label_y)
        return ax
    wcs = wcs_of(band)
    sky: Any = figure.add_subplot(*where, projection=wcs)
    turned = abs(wcs.pixel_scale_matrix[0, 1]) > abs(wcs.pixel_scale_matrix[0, 0])
    for coordinate, kind, side in zip(sky.coords, wcs.wcs.ctype, "lb" if turned else "bl", strict=True):
        shown, name = (side if label_y or side == "b" else ""), kind[:4].rstrip("-")
        coordinate.set_ticks(number=4, size=3)
        coordinate.set_ticks_position(side)
        coordinate.set_ticklabel_position(shown)
        coordinate.set_axislabel_position(shown)
        coordinate.set_ticklabel(size=8, exclude_overlapping=True)
        coordinate.set_axislabel(AXIS_NAMES.get(name, name), minpad=0.6)
        coordinate.set_separator(("h", "m", "s") if name == "RA" else ("\u00b0", "\u2032", "\u2033"))
    return sky  # type: ignore[no-any-return]


def stretch(band: Band, image: Floats) -> Normalize:
    """Linear through the bulk of the pixels, and logarithmic up to the bright sources."""
    low, middle, high = np.percentile(image[band.usable], [0.5, 84, 99.95])
    if high - low <= 1e-9 * abs(high):
        return Normalize(low - 1, high + 1)
    knee = max(middle - low, (high - low) / 100)
    functions = (lambda v: np.arcsinh((v - low) / knee), lambda v: low + knee * np.sinh(v))
    return FuncNorm(functions, low, high) if high - low > 2 * knee else Normalize(low, high)


def plot_map(
    ax: Axes,
    band: Band,
    image: Floats,
    norm: Normalize | None = None,
    cmap: str = "cividis",
    unit: str | None = None,
    bar: bool = True,
) -> AxesImage:
    """A map on the band's pixels. Those that were not fitted are grey."""
    shown = ax.imshow(
        np.where(band.usable, image, np.nan),
        origin="lower",
        norm=norm or stretch(band, image),
        cmap=colormaps[cmap].with_extremes(bad=BLANK),
        interpolation="nearest" if max(image.shape) < 400 else "antialiased",
    )
    if bar:
        _color_bar(ax, shown, band.level_unit if unit is None else unit)
    return shown


def plot_residual(ax: Axes, band: Band, residual: Floats) -> AxesImage:
    """Data minus model, over the error."""
    return plot_map(ax, band, residual / band.error, Normalize(-5, 5), "RdBu_r", "residual / error")


def plot_draws(
    ax: Axes, band: Band, draws: Sequence[Catalog], condensed: Table | None = None, dot: float = 1.6
) -> None:
    """Stacked draws over the map, as in Figure 7. Rings mark the condensed sources that most draws hold."""
    plot_map(ax, band, band.image, cmap="Greys", bar=False).set_alpha(0.55)
    ax.autoscale(False)
    draws = draws[:: 1 + sum(len(draw.x) for draw in draws) // MOST_POINTS]
    sources, _ = stack([draw.take(draw.is_lit) for draw in draws])
    alpha = float(np.clip(20 / len(draws), 0.03, 1))
    ax.plot(*band.from_reference(sources.x, sources.y), "o", ms=dot, mew=0, color=BLUE, alpha=alpha)
    if condensed is not None:
        rows = condensed[condensed["prevalence"] > 0.5][:2000]
        if "resolved" in rows.colnames:
            _plot_ellipses(ax, band, rows[rows["resolved"] > 0.5])
            rows = rows[rows["resolved"] <= 0.5]
        flux = np.asarray(rows[f"flux_{band.name}"])
        sizes = 100 * (flux / (np.median(flux) if len(flux) else 1)).clip(0.5, 6)
        x, y = band.from_reference(np.asarray(rows["x"]), np.asarray(rows["y"]))
        ax.scatter(x, y, sizes, facecolors="none", edgecolors=VERMILION, linewidths=1, zorder=3)


def _plot_ellipses(ax: Axes, band: Band, rows: Table) -> None:
    """At half the peak, after the beam."""
    x, y = band.from_reference(np.asarray(rows["x"]), np.asarray(rows["y"]))
    spread = spread_in_pixels(band, x, y, *(np.asarray(rows[name]) for name in ("major", "minor", "angle")))
    for *center, major, minor, angle in zip(
        x, y, *axes_of(spread + band.beam.core[[0, 0, 1], [0, 1, 1]]), strict=True
    ):
        ax.add_patch(
            Ellipse(
                (center[0], center[1]),
                major,
                minor,
                angle=np.degrees(angle),
                fill=False,
                color=VERMILION,
                zorder=3,
            )
        )


def plot_local_rhat(ax: Axes, band: Band, local: LocalRhat, quantity: str = "flux") -> AxesImage:
    """R-hat of the local `flux` or number of `sources`, on the reference band's axes."""
    half = (local.x[1] - local.x[0]) / 2
    shown = ax.imshow(
        getattr(local, quantity),
        origin="lower",
        extent=(local.x[0] - half, local.x[-1] + half, local.y[0] - half, local.y[-1] + half),
        norm=Normalize(1, 2 * local.limit - 1),
        cmap=colormaps["viridis"].with_extremes(bad=BLANK),
        interpolation="nearest",
    )
    ax.set(xlim=(-0.5, band.image.shape[1] - 0.5), ylim=(-0.5, band.image.shape[0] - 0.5))
    _color_bar(ax, shown, "R-hat")
    return shown


def _color_bar(ax: Axes, shown: AxesImage, unit: str) -> None:
    bar = ax.figure.colorbar(shown, cax=ax.inset_axes((1.02, 0, 0.04, 1)), label=unit)
    bar.locator = MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3)
    if isinstance(shown.norm, FuncNorm):
        fifths = np.linspace(0, 0.8, 5)[:, None] + [0.04, 0.16]
        bar.set_ticks([_roundest(*np.asarray(shown.norm.inverse(span))) for span in fifths])
    bar.formatter = FuncFormatter(lambda value, _: f"{value:.6g}")
    bar.minorticks_off()


def _roundest(low: float, high: float) -> float:
    steps = 10 ** np.floor(np.log10(high - low)) * np.array([1000, 100, 50, 10, 5, 2, 1])
    multiples = np.ceil(low / steps) * steps
    return float(multiples[np.argmax(multiples <= high)]) + 0.0  # never -0
