"""The stored variables of a run, one scalar at a time."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.store.layout import WARMUP
from pcatde_dist.store.reader import Store
from pcatde_dist.variables import Role, Variables


class Scalar(NamedTuple):
    label: str  # such as "background[PSW]"
    unit: str  # empty for a pure number


class Trace(NamedTuple):
    label: str
    unit: str
    values: Floats  # (chain, draw)
    warmup: Floats


def scalars(variables: Variables, role: Role = "monitored") -> dict[str, list[Scalar]]:
    """The elements of each variable that has the role."""
    found = {}
    for name, variable in variables.items():
        if variable.role == role:
            places = list(product(*variable.labels.values()))
            units = [variable.units] * len(places) if isinstance(variable.units, str) else variable.units
            found[name] = [
                Scalar(f"{name}[{', '.join(place)}]" if place else name, "" if unit == "1" else unit)
                for place, unit in zip(places, units, strict=True)
            ]
    return found


def read_traces(store: Store) -> list[Trace]:
    """Of the monitored variables."""
    traces = []
    for name, elements in scalars(store.variables).items():
        phases = (
            by_scalar(store.array(path_of(store.variables, name, warmup))[:]) for warmup in (False, True)
        )
        for (label, unit), kept, warmup in zip(elements, *phases, strict=True):
            traces.append(Trace(label, unit, kept, warmup))
    return traces


def path_of(variables: Variables, name: str, warmup: bool) -> str:
    return f"{WARMUP if warmup else ''}{variables[name].group}/{name}"


def by_scalar(values: NDArray[Any]) -> Floats:
    """From (chain, draw, ...) to (scalar, chain, draw)."""
    flat = values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))
    return np.moveaxis(flat, -1, 0).astype(float)
