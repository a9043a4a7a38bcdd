"""The problem under `observed_data`: its arrays in groups, and a recipe that rebuilds it from them."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import zarr

from pcatde_dist.errors import InputError
from pcatde_dist.model.problem import Problem
from pcatde_dist.store.files import in_parallel
from pcatde_dist.store.layout import Array, add_values
from pcatde_dist.store.schema import LEVEL, PROBLEM, Described, UnknownPartError

SAME_WITHIN = 1e-9  # another processor rounds differently when it regrids or fits a WCS


def write_problem(root: zarr.Group, problem: Problem) -> None:
    def write(parent: zarr.Group, name: str, part: Any) -> Any:
        """Returns the part, with the path of each array in its place."""
        if isinstance(part, Described):
            dims, units = [dim.format(name=name) for dim in part.kind.dims], part.kind.units
            units = problem.bands[0].level_unit if units == LEVEL else units
            add_values(parent, name, dims, part.values, units, part.kind.description)
            return {"array": f"{parent.path}/{name}"}
        if not (members := _members(part)):
            return part
        group = parent.create_group(name, attributes={k: v for k, v in members.items() if _is_attribute(v)})
        written = [write(group, node, member) for node, member in members.items()]
        return dict(zip(part, written, strict=True)) if isinstance(part, dict) else written

    recipe = write(root, "observed_data", PROBLEM.document(problem))
    root["observed_data"].attrs["recipe"] = json.dumps(recipe)


def read_problem(root: zarr.Group, location: str) -> Problem:
    recipe = str(root["observed_data"].attrs["recipe"])
    arrays: list[Array] = [root[path] for key, path in _leaves(json.loads(recipe)) if key.endswith("/array")]
    stored = dict(in_parallel(lambda array: (array.path, np.asarray(array[...])), arrays))
    document = json.loads(recipe, object_hook=lambda part: stored[part["array"]] if _is_array(part) else part)
    try:
        problem: Problem = PROBLEM.build(document)
    except UnknownPartError:
        raise InputError(
            f"{location} holds a model from a newer version of pcatde-dist; upgrade it"
        ) from None
    return problem


def fingerprint(problem: Problem) -> str:
    digest = hashlib.sha256()
    for path, leaf in _leaves(_unlabelled(problem)):
        digest.update(f"{path}{np.shape(leaf)}".encode())
        digest.update(leaf.tobytes() if isinstance(leaf, np.ndarray) else repr(leaf).encode())
    return digest.hexdigest()


def differences(stored: Problem, given: Problem) -> list[str]:
    """The parts in which two problems differ by more than rounding."""
    return list(_differences(_unlabelled(stored), _unlabelled(given), ""))


def _unlabelled(problem: Problem) -> Any:
    return PROBLEM.document(replace(problem, labels=None))


def _differences(stored: Any, given: Any, path: str) -> Iterator[str]:
    old, new = _members(stored), _members(given)
    if isinstance(stored, dict) and isinstance(given, dict):
        yield from (f"{path}.{name}" for name in sorted(stored.keys() ^ given.keys()))
        pairs = [(name, stored[name], given[name]) for name in stored if name in given]
    elif old and len(old) == len(new):
        pairs = list(zip(old, old.values(), new.values(), strict=True))
    else:
        if old or new or not _same(_value(stored), _value(given)):
            are_numbers = isinstance(stored, int | float) and isinstance(given, int | float)
            yield f"{path} ({stored:.10g} in the store, {given:.10g} now)" if are_numbers else path
        return
    for name, before, now in pairs:
        yield from _differences(before, now, f"{path}.{name}".lstrip("."))


def _same(stored: Any, given: Any) -> bool:
    old, new = np.asarray(stored), np.asarray(given)
    if old.shape != new.shape or old.dtype.kind not in "fi" or new.dtype.kind not in "fi":
        return np.array_equal(old, new)
    scale = np.abs(old[np.isfinite(old)]).max(initial=0)
    return np.allclose(old, new, rtol=0, atol=SAME_WITHIN * scale, equal_nan=True)


def _members(part: Any) -> dict[str, Any]:
    """What a group holds, by node. Bands and templates go by their names, if those serve as file names."""
    if isinstance(part, dict):
        names, members = list(part), list(part.values())
    elif isinstance(part, list) and all(isinstance(member, dict) for member in part):
        names, members = [member.get("name", member.get("label", "")) for member in part], part
    else:
        return {}
    distinct = len({name.lower() for name in names}) == len(names)
    if not (distinct and all(re.fullmatch(r"[A-Za-z0-9][\w-]{0,99}", name, re.ASCII) for name in names)):
        names = [str(index) for index in range(len(names))]
    return dict(zip(names, members, strict=True))


def _leaves(part: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not (members := part if isinstance(part, dict) else _members(part)):
        yield path, _value(part)
    for name, member in members.items():
        yield from _leaves(member, f"{path}/{name}")


def _value(leaf: Any) -> Any:
    return leaf.values if isinstance(leaf, Described) else leaf


def _is_array(part: dict[str, Any]) -> bool:
    return isinstance(part.get("array"), str)


def _is_attribute(value: Any) -> bool:
    """JSON has no infinity."""
    if isinstance(value, list):
        return all(map(_is_attribute, value))
    return isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value))
