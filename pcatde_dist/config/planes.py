"""Where an image or a table comes from: a file, or memory."""

import hashlib
import os
import pickle
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from astropy import units as u
from pydantic import BeforeValidator, PlainSerializer, PlainValidator, ValidationInfo

from pcatde_dist.config import wcs_header
from pcatde_dist.config.fields import as_list, quantity
from pcatde_dist.config.units import LEVELS, format_quantity


@dataclass(frozen=True)
class FilePlane:
    path: Path
    extension: str | None = None  # as "SCI", "SCI,2" or "4"; None finds the plane by its usual names

    def __str__(self) -> str:
        return str(self.path) if self.extension is None else f"{self.path}[{self.extension}]"


@dataclass(frozen=True)
class ArrayPlane:
    """Dumped settings keep only the label, which holds a digest of the values."""

    label: str
    values: Any = field(default=None, compare=False, repr=False)
    unit: Any = field(default=None, compare=False, repr=False)
    header: Any = field(default=None, compare=False, repr=False)  # a Header or a WCS

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class TableInMemory:
    """Dumped settings keep only the label."""

    label: str
    table: Any = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.label


def resolve_path(given: Any, info: ValidationInfo) -> Path:
    """Against the folder of the config, which validation passes as its context."""
    if not isinstance(given, str | Path) or not str(given).strip() or "\0" in str(given):
        raise ValueError(f"{given!r} is not a file name")
    expanded = os.path.expanduser(given)  # noqa: PTH111 (Path's raises for a name like "~draft.fits")
    return Path((info.context or {}).get("folder", ""), expanded).resolve()


def named_files(dumped: Any) -> Iterator[Path]:
    """The paths in dumped settings. One that ends in brackets comes both with and without them."""
    if isinstance(dumped, dict | list):
        for item in dumped.values() if isinstance(dumped, dict) else dumped:
            yield from named_files(item)
    elif isinstance(dumped, str) and Path(dumped).is_absolute():
        yield from map(Path, dict.fromkeys([dumped, dumped.rpartition("[")[0] or dumped]))


def _plane(given: Any, info: ValidationInfo) -> FilePlane | ArrayPlane:
    if isinstance(given, FilePlane | ArrayPlane):
        return given
    if not isinstance(given, str | Path):
        return _array_plane(given)
    if str(given).startswith("<array "):
        return ArrayPlane(str(given))
    if picked := re.fullmatch(r"(.+)\[([^\[\]/]+)\]", str(given)):
        return FilePlane(resolve_path(picked[1], info), picked[2].strip())
    return FilePlane(resolve_path(given, info))


def _array_plane(given: Any) -> ArrayPlane:
    """From an array, masked array, Quantity, HDU or NDData."""
    data = given if isinstance(given, np.ndarray) else getattr(given, "data", None)
    if not isinstance(data, np.ndarray) or data.dtype.kind not in "biuf" or data.squeeze().ndim != 2:
        raise ValueError("must be a file name or a two-dimensional array of numbers")
    values = np.array(data, float)
    if (mask := getattr(given, "mask", None)) is not None:
        values[np.broadcast_to(np.asarray(mask, bool), values.shape)] = np.nan
    values = np.ascontiguousarray(values.squeeze())
    header = getattr(given, "wcs", None) or getattr(given, "header", None)
    label = "<array {}x{} {}>".format(*values.shape, hashlib.sha256(values.data).hexdigest()[:12])
    return ArrayPlane(label, values, getattr(given, "unit", None), header)


def _table(given: Any, info: ValidationInfo) -> Path | TableInMemory:
    if isinstance(given, TableInMemory):
        return given
    if isinstance(given, str | Path):
        return (
            TableInMemory(str(given))
            if str(given).startswith(("<table ", "<array "))
            else resolve_path(given, info)
        )
    from astropy.coordinates import SkyCoord
    from astropy.table import Table

    if not isinstance(given, Table | SkyCoord):
        raise ValueError("must be a file name, an astropy Table or a SkyCoord")
    table = Table({"position": given.reshape(-1)}) if isinstance(given, SkyCoord) else given.copy()
    digest = hashlib.sha256(pickle.dumps(table)).hexdigest()[:12]
    return TableInMemory(f"<table of {len(table)} rows {digest}>", table)


def _plane_or_level(given: Any, info: ValidationInfo) -> FilePlane | ArrayPlane | u.Quantity:
    is_text_level = isinstance(given, str) and re.fullmatch(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?[^.]*", given)
    if is_text_level or isinstance(given, int | float) or (isinstance(given, u.Quantity) and given.isscalar):
        return quantity(LEVELS, "1 mJy/beam").func(given)  # type: ignore[call-arg]
    return _plane(given, info)


def _dump(value: Any) -> str:
    return format_quantity(value) if isinstance(value, u.Quantity) else str(value)


def _header_text(given: Any) -> str:
    header = wcs_header.as_header(given)
    text = header.tostring(padding=False) if hasattr(header, "cards") else header
    if not isinstance(text, str):
        raise ValueError("must be an astropy WCS or Header")
    return text


_AS_TEXT = PlainSerializer(_dump, return_type=str)

File = Annotated[Path, PlainValidator(resolve_path), _AS_TEXT]
TableSource = Annotated[Path | TableInMemory, PlainValidator(_table), _AS_TEXT]
Plane = Annotated[FilePlane | ArrayPlane, PlainValidator(_plane), _AS_TEXT]
Planes = Annotated[tuple[Plane, ...], BeforeValidator(as_list)]
PlaneOrLevel = Annotated[FilePlane | ArrayPlane | u.Quantity, PlainValidator(_plane_or_level), _AS_TEXT]
HeaderText = Annotated[str, BeforeValidator(_header_text)]
