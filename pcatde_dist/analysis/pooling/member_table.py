"""One row a member. Members may differ in bands, templates and inferred priors; what one lacks is NaN."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Column, Table
from astropy.units import Unit

from pcatde_dist.analysis.pooling.members import Measured
from pcatde_dist.analysis.tables import column
from pcatde_dist.store.campaign import Entry

BRIGHTNESS = "MJy/sr"


class _Cell(NamedTuple):
    name: str
    unit: str
    description: str
    value: Any


def member_table(
    entries: Sequence[Entry], measured: Mapping[str, Measured], states: Mapping[str, str]
) -> Table:
    numbers = [-1 if entry.realization is None else entry.realization for entry in entries]
    table = Table([column("member", [entry.name for entry in entries], "", "Its store is members/NAME.zarr")])
    if max(numbers) >= 0:
        table.add_column(column("realization", numbers, "", "Number of the realization; -1 for real maps"))
    table.add_column(column("state", [states[entry.name] for entry in entries], "", "Whether it converged"))
    values: dict[tuple[str, str, str], np.ndarray] = {}
    for row, entry in enumerate(entries):
        for name, unit, description, value in _cells(measured[entry.name]) if entry.name in measured else ():
            values.setdefault((name, unit, description), np.full(len(entries), np.nan))[row] = value
    for (name, unit, description), cells in values.items():
        _add(table, column(name, cells, unit, description))
    add_labels(table, [entry.labels for entry in entries], 1)
    return table


def add_labels(table: Table, labels: Sequence[Mapping[str, str]], index: int = 0) -> None:
    """A column for each axis of the campaign."""
    for place, axis in enumerate(labels[0] if labels else (), index):
        _add(table, column(axis, [each[axis] for each in labels], "", "Place in the campaign"), place)


def _add(table: Table, new: Column, index: int | None = None) -> None:
    """A name is taken twice if members disagree on its unit, or if a user chose one of ours."""
    while new.name in table.colnames:
        new.name += "_" + _word(str(new.unit or ""))
    table.add_column(new, index)


def _cells(member: Measured) -> Iterator[_Cell]:
    yield _Cell("rhat", "", "Highest R-hat, between this member's own chains", member.verdict.rhat)
    yield _Cell("ess", "", "Lowest effective sample size", member.verdict.ess)
    yield _Cell("draws", "", "Draws a chain, after burn-in", member.draws)
    yield _Cell("processor_time", "s", "Of all its chains, with burn-in", member.processor_seconds)
    rows = {row["quantity"]: row for row in [*member.summary, *member.hyperparameters]}
    for label, amplitude in member.amplitudes.items():
        row = rows.pop(f"template_amplitude[{label}]")
        yield from _moments(label, row["unit"], row["mean"], row["sd"], amplitude.true / amplitude.scale)
        yield _Cell(f"{label}_rhat", "", f"R-hat of {label}", row["rhat"])
        if amplitude.unit == BRIGHTNESS:
            yield from _moments(f"{label}_MJy_sr", BRIGHTNESS, amplitude.mean, amplitude.sd, amplitude.true)
    for (i, (one, first)), (j, (other, second)) in combinations(enumerate(member.amplitudes.items()), 2):
        unit = str(Unit(first.unit) * Unit(second.unit))
        yield _Cell(f"cov_{one}_{other}", unit, f"Covariance of {one} and {other}", member.covariance[i, j])
    if member.sz:
        for name, unit, each in (("y", "", member.sz.y), ("temperature", "keV", member.sz.temperature)):
            yield _Cell(name, unit, "Posterior median, given all of [sz]", each.median)
            yield _Cell(f"{name}_lo", unit, "Lower end of its shortest 68% interval", each.lo)
            yield _Cell(f"{name}_hi", unit, "Upper end of that interval", each.hi)
    for quantity, row in rows.items():
        name = re.sub(r"\[|, ", "_", quantity).removesuffix("]")
        yield from _moments(name, row["unit"], row["mean"], row["sd"])


def _moments(name: str, unit: str, mean: float, sd: float, true: float = np.nan) -> Iterator[_Cell]:
    yield _Cell(name, str(unit), "Posterior mean", mean)
    yield _Cell(f"{name}_err", str(unit), f"Posterior standard deviation of {name}", sd)
    if np.isfinite(true):
        yield _Cell(f"{name}_true", str(unit), f"True value of {name}", true)


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text)
