"""The posterior of one cluster's y and temperature."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.table import Column, Table
from scipy.special import softmax

from pcatde_dist.analysis.amplitudes import ONE_SIGMA, peak_and_interval
from pcatde_dist.analysis.sz.spectrum import STEP, TEMPERATURES, Spectrum
from pcatde_dist.analysis.tables import column
from pcatde_dist.arrays import Floats
from pcatde_dist.config.sz import HOTTEST, TemperatureSettings

DRAWS = 20_000
MOSTLY_PRIOR = 0.7  # an interval's width, over that of the prior's
UNLIKELY = 0.003  # a chance of chi-squared


class Estimate(NamedTuple):
    """A median, and the shortest interval that holds 68%."""

    median: float
    lo: float
    hi: float

    @classmethod
    def of(cls, draws: Floats) -> "Estimate":
        return cls(float(np.median(draws)), *peak_and_interval(draws)[1:])

    def __format__(self, form: str) -> str:
        return f"{self.median:{form}} ({self.lo:{form}} to {self.hi:{form}})"


def estimate_columns(name: str, unit: str, meaning: str, estimates: Sequence[Estimate]) -> list[Column]:
    median, low, high = np.transpose(estimates)
    return [
        column(name, median, unit, f"{meaning}: the median"),
        column(f"{name}_lo", low, unit, "Lower end of its shortest 68% interval"),
        column(f"{name}_hi", high, unit, "Upper end of that interval"),
    ]


class Posterior(NamedTuple):
    y: Floats
    temperature: Floats
    chi2: float  # at its best
    freedom: int


def posterior(spectrum: Spectrum, xray: TemperatureSettings | None = None) -> Posterior:
    likelihood, rng = spectrum.likelihood(), np.random.default_rng(0)
    chi2 = likelihood.chi2
    if xray:
        sd = max(xray.sd.to_value(u.keV), STEP / 2)
        chi2 = chi2 + ((TEMPERATURES - xray.mean.to_value(u.keV)) / sd) ** 2
    cells = np.unravel_index(rng.choice(chi2.size, DRAWS, p=softmax(-chi2.ravel() / 2)), chi2.shape)
    return Posterior(
        rng.normal(likelihood.y[cells], likelihood.y_sd[cells]),
        TEMPERATURES[cells[1]] + STEP * rng.uniform(-0.5, 0.5, DRAWS),
        max(float(chi2.min()), 0),
        max(len(spectrum.mean) + bool(xray) - 2, 0),
    )


@dataclass(frozen=True, eq=False)
class SzResult:
    """A cluster's Compton y and electron temperature.

    `y` and `temperature` are draws given all the data, the second in keV. `table` has their medians and 68%
    intervals, with a row for the maps alone and one for each kind of outside measurement that is added.

    Examples
    --------
    >>> temperatures = pcatde_dist.sz("cluster.zarr").temperature
    """

    spectrum: Spectrum
    caveats: tuple[str, ...] = ()  # of the run

    @cached_property
    def posteriors(self) -> dict[str, Posterior]:
        """By the data that each is given."""
        settings, found = self.spectrum.settings, {"the maps": posterior(self.spectrum.of_maps_alone())}
        if settings.measurements:
            found["and other frequencies"] = posterior(self.spectrum)
        if settings.temperature:
            found["and the X-ray temperature"] = posterior(self.spectrum, settings.temperature)
        return found

    @property
    def final(self) -> Posterior:
        return list(self.posteriors.values())[-1]

    @property
    def y(self) -> Floats:
        return self.final.y

    @property
    def temperature(self) -> Floats:
        return self.final.temperature

    @cached_property
    def table(self) -> Table:
        fits = self.posteriors.values()
        table = Table(
            [column("data", list(self.posteriors), "", "Each row adds to the data of the one above")]
        )
        for name, unit, text in (
            ("y", "", "Compton y where the template is 1"),
            ("temperature", "keV", "Of the electrons"),
        ):
            table.add_columns(
                estimate_columns(name, unit, text, [Estimate.of(getattr(f, name)) for f in fits])
            )
        table.add_column(column("chi2", [each.chi2 for each in fits], "", "Of the best spectrum"))
        table.add_column(column("dof", [each.freedom for each in fits], "", "Its degrees of freedom"))
        table.meta["warnings"] = self.warnings
        return table

    @property
    def warnings(self) -> list[str]:
        lines, (_, low, high) = list(self.caveats), Estimate.of(self.temperature)
        if high - low > MOSTLY_PRIOR * ONE_SIGMA * HOTTEST or high > HOTTEST - 1:
            lines.append(
                f"The data barely limit the temperature, whose prior is flat up to {HOTTEST:g} keV. "
                "A measurement of the decrement, as at 140 GHz, helps most."
            )
        return lines + self.misfits

    @property
    def misfits(self) -> list[str]:
        """The warnings that hold for a sample too, which would take such a cluster's numbers as they are."""
        from scipy.stats import chi2

        if chi2.sf(self.final.chi2, max(self.final.freedom, 1)) >= UNLIKELY:
            return []
        return [
            f"No thermal spectrum fits: chi2 is {self.final.chi2:.1f}. Check the sign of each measurement, "
            "and that it is the amplitude of the same template."
        ]

    def __str__(self) -> str:
        lines = [
            f"{data}: y {Estimate.of(each.y):.2e}, temperature {Estimate.of(each.temperature):.1f} keV"
            for data, each in self.posteriors.items()
        ]
        heading = "Medians and 68% intervals, given"
        return "\n".join(
            [heading, *(f"  {line}" for line in lines), *(f"warning: {w}" for w in self.warnings)]
        )

    __repr__ = __str__
