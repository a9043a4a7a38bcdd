"""`--set KEY=VALUE`, applied to a raw mapping."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pcatde_dist.errors import InputError


class Override(NamedTuple):
    key: str  # dotted
    value: Any  # None removes the key


class _AnyTable(dict[str, Any]):
    """An empty table in a mapping. It adds a missing table, and changes no key of one that is there."""


# Each text is "KEY=VALUE". A mapping's keys may be dotted, and its values may be mappings.
Overrides = Iterable[str | Override] | Mapping[str, Any]


def as_overrides(given: Overrides, sections: Mapping[str, Any] = {}) -> list[Override]:
    """Those that are given, and then the keys of those sections of a config."""
    each = flatten(given) if isinstance(given, Mapping) else [given] if isinstance(given, str) else given
    return [_parsed(one) if isinstance(one, str) else one for one in (*each, *flatten(sections))]


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[Override]:
    for key, value in table.items():
        if not isinstance(value, Mapping):
            yield Override(f"{prefix}{key}", value)
        elif value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield Override(f"{prefix}{key}", _AnyTable())


def apply_overrides(mapping: Mapping[str, Any], overrides: Overrides) -> dict[str, Any]:
    """A changed copy."""
    changed = dict(mapping)
    for key, value in as_overrides(overrides):
        changed = with_value(changed, key, value)
    return changed


def with_value(mapping: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    """A copy with a dotted key set, or removed by None. A list's item goes by its number or its name."""
    return dict(_replace(mapping, key.split("."), value, key))


def _parsed(text: str) -> Override:
    """The value is TOML, or else a string; an empty one removes the key."""
    key, equals, value = text.partition("=")
    if not equals or not all(key.strip().split(".")):
        raise InputError(f"--set {text!r}: write KEY=VALUE, as in run.chains=8")
    return Override(key.strip(), _value(value.strip()))


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text or None


def _replace(node: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return node if isinstance(value, _AnyTable) and isinstance(node, Mapping) else value
    step, *rest = path
    if isinstance(node, list | tuple):
        index = _find_item(node, step, key)
        item = _replace(node[index] if index < len(node) else None, rest, value, key)
        return [*node[:index], *([] if item is None else [item]), *node[index + 1 :]]
    if node is None:
        return _replace([] if step == "0" else {}, path, value, key)
    if not isinstance(node, Mapping):
        raise InputError(f"--set {key}: {step!r} is inside a value that is not a table")
    changed = {**node, step: _replace(node.get(step), rest, value, key)}
    return {name: item for name, item in changed.items() if item is not None}


def _find_item(items: list[Any] | tuple[Any, ...], step: str, key: str) -> int:
    names = [str(item.get("name", "")) if isinstance(item, Mapping) else "" for item in items]
    if step in names:
        return names.index(step)
    if step.isdecimal() and int(step) <= len(items):  # one past the end adds an item
        return int(step)
    choices = ", ".join(name or str(index) for index, name in enumerate(names))
    raise InputError(f"--set {key}: the list has no item {step!r}; it has {choices or 'none'}")
