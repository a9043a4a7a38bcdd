"""Image planes of FITS files and of arrays, behind one interface. Pixels are read only when asked for."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy import units as u
from astropy.io import fits

from pcatde_dist.arrays import Floats
from pcatde_dist.config.units import parse_unit
from pcatde_dist.errors import InputError

if TYPE_CHECKING:
    from pcatde_dist.maps.map_files import MapFile

Window = tuple[slice, slice]  # rows, columns


@dataclass(frozen=True, eq=False)
class Layer:
    label: str  # for messages
    name: str  # of the extension
    full_shape: tuple[int, ...]  # with any axes of length 1
    headers: tuple[fits.Header, ...]  # its own, then its file's primary one
    pixels: Any  # an array or an HDU
    file: "MapFile | None" = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.full_shape[-2:]

    def read(self, window: Window | None = None) -> Floats:
        if self.file is None:
            return np.array(self.pixels[window or ...], float)
        with reading(self.label):
            self.file.check_sum(self)
            if window is None or tuple(part.stop - part.start for part in window) == self.shape:
                return np.array(self.pixels.data, float).reshape(self.shape)
            # Whole rows are one read; parts of rows would each unpack a gzipped file from its start.
            rows = self.pixels.section[(*(0,) * (len(self.full_shape) - 2), window[0], slice(None))]
            return np.array(rows[:, window[1]], float)

    def card(self, *keys: str) -> Any:
        """The first of these cards that a header has, or None."""
        for header in self.headers:
            for key in keys:
                if (value := _card_value(header, key)) not in (None, ""):
                    return value
        return None

    def number(self, *keys: str) -> float | None:
        try:
            return None if (value := self.card(*keys)) is None else float(value)
        except ValueError:
            return None

    def units(self, own: bool = False) -> list[u.UnitBase | str]:
        """What the nearest header says, parsed where it can be. More than one is a conflict."""
        for header in self.headers[: 1 if own else None]:
            found = [_card_value(header, key) for key in ("BUNIT", "SIGUNIT", "ZUNITS")]
            if parsed := [_unit_or_text(str(text)) for text in found if text not in (None, "")]:
                return [unit for i, unit in enumerate(parsed) if unit not in parsed[:i]]
        return []

    def sibling(self, role: str) -> "Layer | None":
        """The plane of the same file and chip that has one of the role's usual names."""
        found = self.file.named(role, self) if self.file else None
        return None if found is None or found.pixels is self.pixels else found


@contextmanager
def reading(label: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{label}: {error.strerror}") from None
    except (OSError, EOFError, ValueError, TypeError, KeyError, zlib.error, fits.VerifyError) as error:
        cause = str(error).split(". ")[0].splitlines()[0]
        raise InputError(f"{label}: truncated, damaged or not a FITS file ({cause})") from None


def _card_value(header: fits.Header, key: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            value = header.get(key)
    except fits.VerifyError:
        return None
    # A card with a misplaced "=" comes back whole, as text.
    return value.strip().removeprefix("=").split(" / ")[0].strip() if _is_raw(value) else value


def _is_raw(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith("=")


def _unit_or_text(text: str) -> u.UnitBase | str:
    try:
        return parse_unit(text)
    except ValueError:
        return text.strip()
