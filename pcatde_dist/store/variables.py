"""The variables that a store holds. It declares them itself, so any version reads any store's."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from pcatde_dist.store import layout
from pcatde_dist.store.files import in_parallel
from pcatde_dist.store.snapshot import Snapshot
from pcatde_dist.variables import Variable, Variables


def read_variables(snapshot: Snapshot, root: zarr.Group) -> Variables:
    index = json.loads(snapshot.attributes.get("variables", "{}"))
    documents = {name: snapshot.documents[f"{entry['group']}/{name}"] for name, entry in index.items()}
    paths = {
        f"{index[name]['group']}/{dim}" for name in index for dim in documents[name]["dimension_names"][2:]
    }
    arrays: list[layout.Array] = [root[path] for path in paths]
    labels = dict(in_parallel(lambda array: (array.path, array[:].tolist()), arrays))
    variables = {}
    for name, document in documents.items():
        attributes, group = document["attributes"], index[name]["group"]
        variables[name] = Variable(
            index[name]["role"],
            tuple(attributes.get("label_units", ())) or attributes["units"],
            attributes["description"],
            {dim: labels[f"{group}/{dim}"] for dim in document["dimension_names"][2:]},
            document["data_type"],
            group,
            index[name]["monitored"],
        )
    return variables


def index_of(variables: Variables) -> str:
    return json.dumps(
        {
            name: {"group": each.group, "role": each.role, "monitored": each.is_monitored}
            for name, each in variables.items()
        }
    )


def on_stored_labels(variable: Variable, stored: Variables) -> Variable:
    """A dimension keeps the labels that the store began with."""
    known = {dim: names for each in stored.values() for dim, names in each.labels.items()}
    return replace(variable, labels={dim: known.get(dim, names) for dim, names in variable.labels.items()})


def lay_out(group: zarr.Group, name: str, variable: Variable, chains: int) -> layout.Array:
    """With no draws."""
    for dim, labels in variable.labels.items():
        if dim not in group:
            layout.add_values(group, dim, [dim], np.array(labels), "1", f"Label of the {dim}")
    sizes = {"chain": chains, "draw": 0} | dict(zip(variable.dims, variable.shape, strict=True))
    return layout.add_array(group, name, sizes, variable.dtype, **variable.attributes)


def matcher(recorded: Variable, stored: Variable) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Takes (chain, draw, ...) from the sampler's labels to the store's. Those that it lacks are missing."""
    places = {}
    for axis, dim in enumerate(stored.dims, 2):
        if list(recorded.labels[dim]) != list(stored.labels[dim]):
            place_of = {label: place for place, label in enumerate(recorded.labels[dim])}
            places[axis] = [place_of.get(label, -1) for label in stored.labels[dim]]

    def matched(values: NDArray[Any]) -> NDArray[Any]:
        for axis, picked in places.items():
            missing = np.full_like(values.take([0], axis), layout.MISSING[values.dtype.kind])
            values = np.concatenate([values, missing], axis).take(picked, axis)
        return values

    return matched
