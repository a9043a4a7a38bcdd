"""The stored variables of a run, one scalar at a time."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.variables import coordinates, variables
from pcatde_dist.store.layout import WARMUP
from pcatde_dist.store.reader import Store

NOT_PRIORS = {"known", "wave_x"}  # dimensions of sources and of maps


class Scalar(NamedTuple):
    label: str  # such as "background[PSW]"
    unit: str  # empty for a pure number


class Trace(NamedTuple):
    label: str
    unit: str
    values: Floats  # (chain, draw)
    warmup: Floats


def scalars(problem: Problem, monitored: bool = True) -> dict[str, list[Scalar]]:
    """The elements of each monitored variable, or else of each inferred prior that is not monitored."""
    along, found = coordinates(problem), {}
    for name, variable in variables(problem).items():
        is_prior = variable.group == "posterior" and not NOT_PRIORS & set(variable.dims)
        if variable.monitored == monitored and (monitored or is_prior):
            places = list(product(*(along[dim] for dim in variable.dims)))
            units = [variable.units] * len(places) if isinstance(variable.units, str) else variable.units
            found[name] = [
                Scalar(f"{name}[{', '.join(place)}]" if place else name, "" if unit == "1" else unit)
                for place, unit in zip(places, units, strict=True)
            ]
    return found


def read_traces(store: Store) -> list[Trace]:
    """Of the monitored variables."""
    traces = []
    for name, elements in scalars(store.problem).items():
        phases = (by_scalar(store.array(path_of(store.problem, name, warmup))[:]) for warmup in (False, True))
        for (label, unit), kept, warmup in zip(elements, *phases, strict=True):
            traces.append(Trace(label, unit, kept, warmup))
    return traces


def path_of(problem: Problem, name: str, warmup: bool) -> str:
    return f"{WARMUP if warmup else ''}{variables(problem)[name].group}/{name}"


def by_scalar(values: NDArray[Any]) -> Floats:
    """From (chain, draw, ...) to (scalar, chain, draw)."""
    flat = values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))
    return np.moveaxis(flat, -1, 0).astype(float)
