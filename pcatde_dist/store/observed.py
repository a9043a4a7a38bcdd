"""The problem under `observed_data`: a group for each dataclass, and a recipe that rebuilds it from them."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any, get_args, get_type_hints

import numpy as np
import zarr

from pcatde_dist.errors import InputError
from pcatde_dist.model.problem import Problem
from pcatde_dist.store.files import in_parallel
from pcatde_dist.store.layout import Array, add_values

# Dimensions, units and description, by field. LEVEL stands for the unit of the maps.
LEVEL = "level"
DESCRIBED = {
    "image": (("y", "x"), LEVEL, "The map; NaN where a pixel is not usable"),
    "error": (("y", "x"), LEVEL, "Standard deviation of each pixel"),
    "images": (("y", "x"), "1", "The template on this band's pixels, at an amplitude of 1"),
    "covariance": (("row", "column"), "pixel2", "Of the Gaussian beam, in the order x, y"),
    "samples": (("sample_y", "sample_x"), "1", "The beam, with the source at the middle"),
    "coefficients": (("axis", "x_power", "y_power"), "1", "Of the polynomial between pixel grids"),
    "mask": (("y", "x"), "1", "Where sources may lie, on the reference grid widened by `border`"),
    "color_mean": (("color",), "1", "Prior mean of ln(flux / reference flux)"),
    "color_covariance": (("color", "other_color"), "1", "Prior covariance of ln(flux / reference flux)"),
    "colors": (("band",), "1", "Factor on the diffuse field in each band"),
}
SAME_WITHIN = 1e-9  # another processor rounds differently when it regrids or fits a WCS


def write_problem(root: zarr.Group, problem: Problem) -> None:
    def encode(parent: zarr.Group, name: str, value: Any, within: str) -> Any:
        if isinstance(value, np.ndarray):
            dims, units, description = _describe(name, within, value.ndim)
            units = problem.bands[0].level_unit if units == LEVEL else units
            add_values(parent, name, dims, value, units, description)
            return {"array": f"{parent.path}/{name}"}
        if (members := _members(value)) is None:
            return _plain(value)
        if not members or _is_attribute(value):
            return {"kind": type(value).__name__, "members": {k: _plain(v) for k, v in members.items()}}
        plain = {key: _plain(member) for key, member in members.items() if _is_attribute(member)}
        group = parent.create_group(name, attributes=plain)
        nodes = zip(members.items(), _node_names(members), strict=True)
        encoded = {key: encode(group, node, member, name) for (key, member), node in nodes}
        return {"kind": type(value).__name__, "members": encoded}

    recipe = encode(root, "observed_data", problem, "")
    root["observed_data"].attrs["recipe"] = json.dumps(recipe)


def read_problem(root: zarr.Group, location: str) -> Problem:
    classes = {cls.__name__: cls for cls in _classes(Problem)}
    whole = json.loads(str(root["observed_data"].attrs["recipe"]))
    arrays: list[Array] = [root[path] for key, path in _leaves(whole) if key.endswith("/array")]
    stored = dict(in_parallel(lambda array: (array.path, array[...]), arrays))

    def decode(recipe: Any) -> Any:
        if not isinstance(recipe, dict):
            return recipe
        if "array" in recipe:
            values = np.asarray(stored[recipe["array"]])
            return np.array(values.tolist(), str) if values.dtype.kind == "T" else values
        kind, members = recipe["kind"], {key: decode(member) for key, member in recipe["members"].items()}
        if kind in ("tuple", "list", "dict"):
            return {"tuple": tuple(members.values()), "list": list(members.values()), "dict": members}[kind]
        if kind not in classes or members.keys() - get_type_hints(classes[kind]).keys():
            raise InputError(f"{location} holds a model from a newer version of pcatde-dist; upgrade it")
        return classes[kind](**members)

    problem: Problem = decode(whole)
    return problem


def fingerprint(problem: Problem) -> str:
    digest = hashlib.sha256()
    for path, value in _leaves(problem):
        digest.update(f"{path}{np.shape(value)}".encode())
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(_plain(value)).encode())
    return digest.hexdigest()


def differences(stored: Any, given: Any, path: str = "") -> list[str]:
    """The parts in which two problems differ by more than rounding."""
    old, new = _members(stored), _members(given)
    if old is None or new is None:
        if old is None and new is None and _same(stored, given):
            return []
        if all(isinstance(_plain(value), int | float) for value in (stored, given)):
            return [f"{path} ({stored:.10g} in the store, {given:.10g} now)"]
        return [path]
    if old.keys() != new.keys():
        return [path]
    nodes = zip(old, _node_names(old), strict=True)
    return [
        part for key, node in nodes for part in differences(old[key], new[key], f"{path}.{node}".lstrip("."))
    ]


def _same(stored: Any, given: Any) -> bool:
    old, new = np.asarray(stored), np.asarray(given)
    if old.shape != new.shape or old.dtype.kind not in "fi" or new.dtype.kind not in "fi":
        return np.array_equal(old, new)
    scale = np.abs(old[np.isfinite(old)]).max(initial=0)
    return np.allclose(old, new, rtol=0, atol=SAME_WITHIN * scale, equal_nan=True)


def _members(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, tuple | list):
        return {str(index): member for index, member in enumerate(value)}
    return value if isinstance(value, dict) else None


def _node_names(members: dict[str, Any]) -> list[str]:
    """Bands and templates go by their names, unless those would not serve as file names."""
    names = [
        getattr(member, "name", getattr(member, "label", key)) if key.isdecimal() else key
        for key, member in members.items()
    ]
    distinct = len({name.lower() for name in names}) == len(names)
    if distinct and all(re.fullmatch(r"[A-Za-z0-9][\w-]{0,99}", name, re.ASCII) for name in names):
        return names
    return [str(index) for index in range(len(names))]


def _describe(name: str, within: str, ndim: int) -> tuple[list[str], str, str]:
    if within == "images":
        dims, units, description = DESCRIBED[within]
        return [f"{dim}_{name}" for dim in dims], units, description
    if name in DESCRIBED and len(DESCRIBED[name][0]) == ndim:
        dims, units, description = DESCRIBED[name]
        return list(dims), units, description
    return [f"{within}_{name}_{axis}" for axis in range(ndim)], "1", f"The model's {within}.{name}"


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if (members := _members(value)) is None:
        yield path, value
    for key, member in (members or {}).items():
        yield from _leaves(member, f"{path}/{key}")


def _classes(hint: Any) -> Iterator[type]:
    """The classes that a problem can hold. A store can name no others."""
    parts = get_args(hint)
    if isinstance(hint, type) and (dataclasses.is_dataclass(hint) or hasattr(hint, "_asdict")):
        yield hint
        parts = tuple(get_type_hints(hint).values())
    for part in parts:
        yield from _classes(part)


def _plain(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _is_attribute(value: Any) -> bool:
    if type(value := _plain(value)) is tuple:
        return all(_is_attribute(member) and not isinstance(member, tuple) for member in value)
    return isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value))
