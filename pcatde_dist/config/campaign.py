"""A campaign's config, expanded: each of its [fields] at each point of its [grid], in each realization."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pcatde_dist.config.fields import Section, as_list, suggestion
from pcatde_dist.config.inject import InjectSettings
from pcatde_dist.config.load import Source, load_mapping, validate
from pcatde_dist.config.overrides import Overrides, apply_overrides, as_overrides, flatten, with_value
from pcatde_dist.config.settings import Settings
from pcatde_dist.errors import InputError

MAX_CASES, MAX_MEMBERS = 2_000, 100_000
MAX_NAME = 200  # bytes, which leaves room in a file's name
FIELD = "field"  # the axis that [fields] makes
BASELINE = "baseline"  # an injection's fit of the untouched maps
NEGATIVE, NEGATED = "negative", -1  # and that of the negated maps: its name, and its number as a realization
_SECTIONS = (*Settings.model_fields, "inject")
_FIELD_KEYS = ("maps", "center", "size")

Changes = dict[str, Any]  # by dotted key


@dataclass(frozen=True, eq=False)
class Case:
    """One field at one point of the grid. Only a case's realizations are ever pooled."""

    name: str  # empty where there is no other
    labels: dict[str, str]  # by axis
    settings: Settings
    inject: InjectSettings | None

    @property
    def realizations(self) -> list[int | None]:
        """None stands for the real maps."""
        if self.inject:
            return [None, *[NEGATED] * self.inject.negates, *range(self.inject.realizations)]
        return list(range(self.settings.mock.realizations)) if self.settings.mock else [None]


class Member(NamedTuple):
    name: str
    case: Case
    realization: int | None


class _Choice(NamedTuple):
    label: str
    word: str  # in the names of stores
    changes: Changes


def is_campaign(source: Source, overrides: Overrides) -> bool:
    mapping = apply_overrides(load_mapping(source)[0], overrides)
    return any(mapping.get(key) is not None for key in ("mock", "grid", "fields", "inject"))


def expand(mapping: Mapping[str, Any], folder: Path) -> list[Member]:
    """Realization by realization, so that a campaign stopped halfway has covered its whole grid."""
    base = {key: value for key, value in mapping.items() if key not in ("grid", "fields")}
    axes = _grid_axes(mapping.get("grid", {}))
    if "fields" in mapping:
        axes = {FIELD: _fields(mapping["fields"]), **axes}
    if (count := math.prod(map(len, axes.values()))) > MAX_CASES:
        raise InputError(f"grid: it makes {count:,} cases, and the limit is {MAX_CASES:,}")
    members: list[Member] = []
    for choices in product(*axes.values()):
        case = _case(base, dict(zip(axes, choices, strict=True)), folder)
        members += (Member(_member_name(case, n), case, n) for n in case.realizations)
        if len(members) > MAX_MEMBERS:
            raise InputError(f"the campaign is over the limit of {MAX_MEMBERS:,} members")
    _check_names(members)
    return sorted(members, key=lambda member: -2 if member.realization is None else member.realization)


def overridden(mapping: Mapping[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Refuses an override of a key that the grid then sets, which would silently do nothing."""
    overrides = as_overrides(overrides)
    changed = apply_overrides(mapping, overrides)
    axes = _grid_axes(changed.get("grid", {}))
    for key, _ in overrides:
        for axis, choices in axes.items():
            if all(key in choice.changes for choice in choices):
                raise InputError(f"--set {key}: the grid sets it; change grid.{axis} instead")
    return changed


def _case(base: Mapping[str, Any], choices: dict[str, _Choice], folder: Path) -> Case:
    labels, mapping = {axis: choice.label for axis, choice in choices.items()}, dict(base)
    try:
        for axis, choice in choices.items():
            apply = _with_field if axis == FIELD else _with_changes
            mapping = apply(mapping, choice.changes)
        inject = validate(_InjectOnly, {"inject": mapping.pop("inject", None)}).inject
        settings = validate(Settings, mapping, folder)
        if inject and settings.mock:
            raise InputError("[inject] adds to real maps, and [mock] replaces them; remove one of the two")
    except InputError as error:
        place = ", ".join(f"{axis} = {label}" for axis, label in labels.items())
        raise InputError(f"{error} (at {place})" if place else str(error)) from None
    return Case("_".join(choice.word for choice in choices.values()), labels, settings, inject)


class _InjectOnly(Section):
    inject: InjectSettings | None


def _grid_axes(grid: Any) -> dict[str, list[_Choice]]:
    """A setting with a list of values is an axis, and so is a table of named choices."""
    if not isinstance(grid, Mapping):
        raise InputError("grid: write [grid], and under it lines like fourier.order = [5, 10]")
    axes: dict[str, list[_Choice]] = {}
    for name, given in grid.items():
        if name.partition(".")[0] in _SECTIONS:
            axes |= {key: _values(key, values) for key, values in flatten({name: given})}
        elif name != FIELD and given and _is_table_of_tables(given):
            axes[name] = [_Choice(k, _word(f"{name}-{k}"), dict(flatten(v))) for k, v in given.items()]
        else:
            raise InputError(
                f"grid.{name}: neither a setting with a list of values, nor a table of named choices; "
                + suggestion(name.partition(".")[0], _SECTIONS)
            )
    return axes


def _values(key: str, values: Any) -> list[_Choice]:
    if not isinstance(values, list | tuple) or not values:
        raise InputError(f"grid.{key}: give a list of values, in square brackets")
    labels = ["+".join(map(str, as_list(value))) for value in values]
    return [
        _Choice(label, _word(f"{key.rpartition('.')[2]}-{label}"), dict(flatten({key: value})))
        for label, value in zip(labels, values, strict=True)
    ]


def _fields(fields: Any) -> list[_Choice]:
    if not fields or not _is_table_of_tables(fields):
        raise InputError('fields: write [fields], and under it lines like NAME = { maps = ["a.fits"] }')
    for name, given in fields.items():
        for key in given:
            if key.partition(".")[0] not in (known := (*_FIELD_KEYS, *_SECTIONS)):
                hint = "a name with a dot goes in quotes" if key[:1].isdigit() else suggestion(key, known)
                raise InputError(f"fields.{name}: unknown key {key!r}; {hint}")
    return [_Choice(str(name), _word(str(name)), dict(given)) for name, given in fields.items()]


def _with_field(mapping: dict[str, Any], field: Changes) -> dict[str, Any]:
    if (maps := field.get("maps")) is not None:
        mapping = _with_maps(mapping, maps)
    if "size" in field:
        mapping = with_value(mapping, "region.size", field["size"])
    changes = dict(flatten({key: value for key, value in field.items() if key not in _FIELD_KEYS}))
    mapping = _with_changes(mapping, changes)
    if "center" not in field:
        return mapping
    centred = [
        f"templates.{index}"
        for index, each in enumerate(as_list(mapping.get("templates", [])))
        if isinstance(each, Mapping) and "profile" in each and "center" not in each
    ]
    if (
        not centred
        and isinstance(lens := mapping.get("lens"), Mapping)
        and not {"center", "deflections"} & set(lens)
    ):
        centred.append("lens")
    if "region" in mapping and "region.center" not in changes:
        centred.append("region")
    if not centred:
        raise InputError("center: it has nothing to place; give a size, or a template with no center")
    return _with_changes(mapping, {f"{key}.center": field["center"] for key in centred})


def _with_maps(mapping: dict[str, Any], maps: Any) -> dict[str, Any]:
    """A list gives the images of [[bands]] in order, and a table gives them by name."""
    shared = [each for each in as_list(mapping.get("bands", [])) if isinstance(each, Mapping)]
    if not isinstance(maps, Mapping):
        if shared and len(shared) != len(as_list(maps)):
            raise InputError(f"maps: give one for each of the {len(shared)} [[bands]], or a table by name")
        pairs = zip(shared or [{}] * len(as_list(maps)), as_list(maps), strict=True)
        return mapping | {"bands": [{**band, "image": image} for band, image in pairs]}
    by_name = {band.get("name"): band for band in shared} or {name: {"name": name} for name in maps}
    if unknown := [name for name in maps if name not in by_name]:
        raise InputError(f"maps: none of the [[bands]] has the name {unknown[0]!r}")
    return mapping | {"bands": [{**band, "image": maps[n]} for n, band in by_name.items() if n in maps]}


def _with_changes(mapping: dict[str, Any], changes: Changes) -> dict[str, Any]:
    for key, value in changes.items():
        try:
            mapping = with_value(mapping, key, value)
        except InputError as error:
            raise InputError(str(error).removeprefix("--set ")) from None
    return mapping


def _is_table_of_tables(given: Any) -> bool:
    return isinstance(given, Mapping) and all(isinstance(each, Mapping) for each in given.values())


def _word(text: str) -> str:
    """Safe as a file's name, and in a shell."""
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", text).strip("._-") or "unnamed"


def _member_name(case: Case, realization: int | None) -> str:
    last = f"{realization:03}" if realization is not None else BASELINE if case.inject else ""
    return "_".join(filter(None, [case.name, NEGATIVE if realization == NEGATED else last])) or "run"


def _check_names(members: Sequence[Member]) -> None:
    seen: dict[str, Member] = {}
    for member in members:
        if len(member.name) > MAX_NAME:
            raise InputError(f"grid: the name {member.name[:60]}... is too long; use named choices")
        if (twin := seen.setdefault(member.name.lower(), member)) is not member:
            first, second = (", ".join(each.case.labels.values()) for each in (twin, member))
            raise InputError(f"{first!r} and {second!r} would share the store {member.name}; change one")
