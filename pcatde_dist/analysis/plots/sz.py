"""Plots of a cluster's SZ spectrum and of its temperature."""

import numpy as np
from matplotlib.axes import Axes

from pcatde_dist.analysis.plots.populations import plot_contours
from pcatde_dist.analysis.plots.style import BLUE, GREY, ORANGE
from pcatde_dist.analysis.sz.cluster import SzResult
from pcatde_dist.maps.sz_spectrum import sz_spectrum

CURVES = 400
Y_UNIT = 1e-4


def plot_sz_spectrum(ax: Axes, result: SzResult) -> None:
    """The measurements, and the 68% band of the spectra that fit them."""
    spectrum, fitted = result.spectrum, len(result.spectrum.bands)
    at = np.array([np.average(each.frequencies, weights=each.weights) for each in spectrum.bandpasses])
    frequencies = np.linspace(30, max(1.1 * at.max(), 1000), 200)
    curves = result.y[:CURVES, None] * sz_spectrum(frequencies, result.temperature[:CURVES, None])
    low, high = np.percentile(curves, [15.865, 84.135], 0)
    ax.fill_between(frequencies, low, high, color=BLUE, alpha=0.3, linewidth=0, label="Fitted spectrum")
    errors = np.sqrt(spectrum.covariance.diagonal())
    for part, color, label in (
        (slice(fitted), "black", "These maps"),
        (slice(fitted, None), ORANGE, "Given"),
    ):
        if len(at[part]):
            ax.errorbar(at[part], spectrum.mean[part], errors[part], fmt="o", ms=4, color=color, label=label)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel="Frequency, GHz", ylabel="Amplitude, MJy/sr")
    ax.legend(loc="lower right")


def plot_y_and_temperature(ax: Axes, result: SzResult) -> None:
    """The regions that hold 68% and 95%."""
    plot_contours(ax, result.temperature, result.y / Y_UNIT)
    ax.set(xlabel="Temperature, keV", ylabel=r"Compton y, $10^{-4}$")
    ax.set_xlim(max(ax.get_xlim()[0], 0))
