"""The strict base of every section, and field types for quantities. Reusable by any section."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

from astropy import units as u
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from pcatde_dist.config.units import FLUXES, LEVELS, format_quantity, is_one_of, parse_quantity, parse_unit
from pcatde_dist.errors import InputError


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown key or name."""
    by_lower = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"did you mean {by_lower[nearest[0]]!r}?"
    return f"choose from {', '.join(by_lower.values())}"


def require_names(given: Iterable[str], known: Collection[str], key: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{key}: no band here is called {name!r}; {suggestion(name, known)}")


class Section(BaseModel):
    """Immutable, and an unknown key is an error that suggests the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}; {suggestion(str(key), cls.model_fields)}")
        return given


def quantity(kinds: tuple[u.UnitBase, ...], example: str, sign: str = "positive") -> PlainValidator:
    """Validates text or a Quantity whose unit converts to one of `kinds`.

    `sign` is "positive", "non-negative" or "any".
    """

    def validate(given: Any) -> u.Quantity:
        value = given if isinstance(given, u.Quantity) else parse_quantity(str(given))
        if not value.isscalar or not is_one_of(value.unit, kinds):
            raise ValueError(f'{given!r} needs a unit of the right kind, as in "{example}"')
        if not abs(value.value) < 1e30:
            raise ValueError(f"{given!r} must be finite, and under 1e30")
        if (sign != "any" and value.value < 0) or (sign == "positive" and value.value == 0):
            raise ValueError(f"{given!r} must be {sign}")
        return value

    return PlainValidator(validate)


def _map_unit(given: Any) -> u.UnitBase:
    unit = parse_unit(str(given))
    if not is_one_of(unit, LEVELS):
        raise ValueError(f"{given!r} is not like Jy/beam, MJy/sr, Jy/pixel, K, adu or adu/s")
    return unit


def _seconds(given: Any) -> float:
    return float(quantity((u.s,), "30 s").func(given).to_value(u.s))  # type: ignore[call-arg]


def _name(given: str) -> str:
    if not re.fullmatch(r"\w[\w+-]{0,39}", given, re.ASCII):
        raise ValueError(f"{given!r} must be up to 40 letters, digits and _ + -, since it names columns")
    return given


def _no_boolean(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("must be a number, not true or false")
    return given


def as_list(given: Any) -> Any:
    """Lets one item stand for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


AS_TEXT = PlainSerializer(format_quantity, return_type=str)

# These hold astropy Quantities.
Angle = Annotated[u.Quantity, quantity((u.deg,), "18 arcsec"), AS_TEXT]
Rotation = Annotated[u.Quantity, quantity((u.deg,), "30 deg", "any"), AS_TEXT]
Length = Annotated[u.Quantity, quantity((u.deg, u.pix), '18 arcsec" or "3 pix'), AS_TEXT]
Distance = Annotated[u.Quantity, quantity((u.deg, u.pix), '36 arcsec" or "6 pix', "non-negative"), AS_TEXT]
SolidAngle = Annotated[u.Quantity, quantity((u.sr,), "469 arcsec2"), AS_TEXT]
Frequency = Annotated[u.Quantity, quantity((u.Hz,), "230 GHz"), AS_TEXT]
Flux = Annotated[u.Quantity, quantity(FLUXES, "3 mJy"), AS_TEXT]
Level = Annotated[u.Quantity, quantity(LEVELS, "1 mJy/beam"), AS_TEXT]
Amplitude = Annotated[u.Quantity, quantity((*LEVELS, u.one), "1 mJy/beam", "any"), AS_TEXT]
_Shift = Annotated[u.Quantity, quantity((u.deg, u.pix), '-2 arcsec" or "0.4 pix', "any"), AS_TEXT]
Offset = Annotated[tuple[_Shift, ...], Field(min_length=2, max_length=2)]  # along x and y
Lengths = Annotated[tuple[Length, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)]

# Written as "30 s" or "1 h", and held in seconds.
Seconds = Annotated[
    float, PlainValidator(_seconds), PlainSerializer(lambda s: format_quantity(s * u.s), return_type=str)
]
MapUnit = Annotated[u.UnitBase, PlainValidator(_map_unit), PlainSerializer(str, return_type=str)]
Name = Annotated[str, BeforeValidator(str), AfterValidator(_name)]
Number = Annotated[float, BeforeValidator(_no_boolean)]
Integer = Annotated[int, BeforeValidator(_no_boolean)]
