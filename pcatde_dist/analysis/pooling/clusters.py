"""The temperatures of samples of clusters: real fields at one point of the grid, or a mock's realizations."""

from collections.abc import Iterable, Sequence

import numpy as np
from astropy.table import Table

from pcatde_dist.analysis.pooling.member_table import add_labels
from pcatde_dist.analysis.pooling.members import Measured
from pcatde_dist.analysis.sz.cluster import Estimate, estimate_columns
from pcatde_dist.analysis.sz.sample import pool_temperatures
from pcatde_dist.analysis.tables import column
from pcatde_dist.config.campaign import FIELD

# By name: the unit and the meaning. Each also has the ends of its shortest 68% interval.
ESTIMATES = {
    "temperature": ("keV", "Mean temperature of the sample"),
    "scatter": ("", "Standard deviation of ln temperature"),
    "xray_ratio": ("", "Mean of the temperature over the X-ray one, in the clusters that have one"),
    "xray_scatter": ("", "Standard deviation of the ln of that ratio"),
}


def sample_table(members: Iterable[Measured]) -> Table:
    samples: dict[tuple[tuple[str, str], ...], list[Measured]] = {}
    for member in (each for each in members if each.sz and each.entry.kind in ("real", "mock")):
        labels = member.entry.labels | ({FIELD: "all"} if member.entry.kind == "real" else {})
        samples.setdefault(tuple((axis, labels[axis]) for axis in member.entry.labels), []).append(member)
    if not (samples := {labels: own for labels, own in samples.items() if len(own) > 1}):
        return Table()
    table = Table([column("clusters", list(map(len, samples.values())), "", "Members in the sample")])
    rows = list(map(_estimates, samples.values()))
    for (name, (unit, text)), *estimates in zip(ESTIMATES.items(), *rows, strict=True):
        if np.isfinite(estimates).any():
            table.add_columns(estimate_columns(name, unit, text, estimates))
    true, covered = np.transpose(list(map(_against_truth, samples.values())))
    if np.isfinite(true).any():
        table.add_column(column("true", true, "keV", "True temperature"))
        table.add_column(
            column("coverage_68", covered, "", "Share of the members whose own interval holds it")
        )
    add_labels(table, list(map(dict, samples)))
    return table


def _estimates(members: Sequence[Measured]) -> list[Estimate]:
    spectra = [member.sz.spectrum for member in members if member.sz]
    with_xray = [each for each in spectra if each.settings.temperature]
    found = list(map(Estimate.of, pool_temperatures(spectra)))
    if len(with_xray) < 2:
        return found + [Estimate(np.nan, np.nan, np.nan)] * 2
    return found + list(map(Estimate.of, pool_temperatures(with_xray, against_xray=True)))


def _against_truth(members: Sequence[Measured]) -> tuple[float, float]:
    own = [member.sz for member in members if member.sz]
    covered = [each.temperature.lo <= each.true_temperature <= each.temperature.hi for each in own]
    true = float(np.mean([each.true_temperature for each in own]))
    return true, float(np.mean(covered)) if np.isfinite(true) else np.nan
