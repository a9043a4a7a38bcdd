"""The stored variables of a run, one scalar at a time."""

from collections.abc import Iterable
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
    role: Role


class Trace(NamedTuple):
    label: str
    unit: str
    values: Floats  # (chain, draw)
    warmup: Floats


def scalars(variables: Variables, names: Iterable[str]) -> list[Scalar]:
    """The elements of those variables."""
    found = []
    for name in names:
        variable = variables[name]
        places = list(product(*variable.labels.values()))
        units = [variable.units] * len(places) if isinstance(variable.units, str) else variable.units
        found += [
            Scalar(
                f"{name}[{', '.join(place)}]" if place else name, "" if unit == "1" else unit, variable.role
            )
            for place, unit in zip(places, units, strict=True)
        ]
    return found


def monitored(variables: Variables, *roles: Role) -> list[str]:
    """The names of the monitored variables, in the order of those roles."""
    return [
        name for role in roles for name, each in variables.items() if each.role == role and each.is_monitored
    ]


def read_traces(store: Store) -> list[Trace]:
    """Of the monitored variables, but for the details."""
    traces = []
    for name in monitored(store.variables, "headline", "hyperparameter"):
        phases = (
            by_scalar(store.array(path_of(store.variables, name, warmup))[:]) for warmup in (False, True)
        )
        for scalar, kept, warmup in zip(scalars(store.variables, [name]), *phases, strict=True):
            traces.append(Trace(scalar.label, scalar.unit, kept, warmup))
    return traces


def path_of(variables: Variables, name: str, warmup: bool) -> str:
    return f"{WARMUP if warmup else ''}{variables[name].group}/{name}"


def by_scalar(values: NDArray[Any]) -> Floats:
    """From (chain, draw, ...) to (scalar, chain, draw)."""
    flat = values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))
    return np.moveaxis(flat, -1, 0).astype(float)
