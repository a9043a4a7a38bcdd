"""Plots of pooled results. Each draws on the matplotlib axes that it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes

from pcatde_dist.analysis.amplitudes import density
from pcatde_dist.analysis.plots.style import BLUE, GREY, plain_log_ticks
from pcatde_dist.analysis.pooling.amplitudes import pooled_samples
from pcatde_dist.analysis.pooling.members import Amplitude, Measured
from pcatde_dist.analysis.sz.cluster import Estimate

MOST_CURVES = 40
# By column of the sources' table: the axis' label, and what a perfect fit gives.
CURVES = {
    "completeness": ("Completeness", None),
    "false_discovery": ("False discovery rate", None),
    "counts_ratio": ("Counts / truth", 1.0),
    "flux_boost": ("Measured / true flux", 1.0),
    "coverage": ("Coverage of 68% intervals", 0.68),
}


def plot_by_flux(ax: Axes, table: Table, name: str, bars: bool = True, **style: Any) -> None:
    """One column of a case's table of sources, with its scatter where it has one."""
    label, ideal = CURVES[name]
    has_scatter = bars and f"{name}_scatter" in table.colnames
    scatter = np.nan_to_num(np.asarray(table[f"{name}_scatter"])) if has_scatter else None
    style.setdefault("marker", "o")
    ax.errorbar(np.asarray(table["flux"]), np.asarray(table[name]), scatter, ms=3, elinewidth=0.6, **style)
    if ideal:
        ax.axhline(ideal, color=GREY, linestyle="--", linewidth=0.8)
    if ideal != 1:
        ax.set_ylim(-0.03, 1.03)
    ax.set(xscale="log", xlabel=f"Flux, {table['flux'].unit}", ylabel=label)
    ends = np.array(
        [table["flux_lo"][0], table["flux_hi"][-1], *(ax.get_xlim() if ax.containers[1:] else ())]
    )
    ax.set_xlim(ends.min(), ends.max())
    plain_log_ticks(ax.xaxis)


def plot_pooled_amplitude(ax: Axes, members: Sequence[Measured], label: str) -> None:
    first = members[0].amplitudes[label]
    for member in members[:MOST_CURVES]:
        ax.plot(*density(member.amplitudes[label].samples), color=GREY, linewidth=0.5, alpha=0.4)
    ax.fill_between(*density(*pooled_samples(members, label)), color=BLUE, alpha=0.5, linewidth=0)
    if np.isfinite(first.true):
        ax.axvline(first.true, color="black", linestyle="--", linewidth=1)
    ax.set(xlabel=", ".join(filter(None, [label, first.unit])), ylabel="Density", yticks=[], ylim=(0, None))


def plot_fields(ax: Axes, names: Sequence[str], amplitudes: Sequence[Amplitude | None], label: str) -> None:
    means, sds = np.array([(each.mean, each.sd) if each else (np.nan, 0) for each in amplitudes]).T
    ax.errorbar(means, range(len(names)), xerr=sds, fmt="o", markersize=4, color=BLUE)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))


def plot_temperatures(ax: Axes, by_member: Mapping[str, Estimate]) -> None:
    median, low, high = np.reshape(list(by_member.values()), (-1, 3)).T
    ax.hlines(rows := range(len(median)), low, high, color=BLUE)
    ax.plot(median, rows, "o", markersize=4, color=BLUE)
    ax.set_yticks(rows, list(by_member), parse_math=False, fontsize=7)
    ax.set(xlabel="Temperature, keV", xlim=(0, None), ylim=(len(median) - 0.5, -0.5))
