"""Where a table's sources lie, under the names that VizieR, IRSA, SExtractor and people give the columns."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.coordinates import Angle, SkyCoord

from pcatde_dist.arrays import Floats
from pcatde_dist.config.units import is_unit, parse_unit
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.tables import UserTable

_AXIS = re.compile(
    r"(?P<before>.*_|sig|)"
    r"(?:(?P<ra>ra|right_ascension|alpha(?:win|peak|psf)?)|dec?l?|declination|delta(?:win|peak|psf)?)"
    r"(?P<after>(?:[jb]?(?:2000|1950)|deg|icrs|err)?(?:_.*)?)"
)
_NEUTRAL = re.compile(r"|j?2000|icrs|fk5|sky|deg|[hd]ms|[hd]+:m+:s[s.]*")
_THREE_PARTS = re.compile(r"([-+]?)(\d{1,3})[:\s]([0-5]?\d)[:\s]([0-5]?\d(?:\.\d*)?)")
_ERROR = {"e", "err", "error", "sig", "sigma", "unc", "uncertainty"}
_B1950 = {"b1950", "1950", "fk4"}
_IN_PARTS = ("rah", "ram", "ras", "de-", "ded", "dem", "des")  # as in journals' machine-readable tables
_OTHER_FRAMES = {
    ("glon", "glat"): "galactic",
    ("_glon", "_glat"): "galactic",
    ("l", "b"): "galactic",
    ("x_world", "y_world"): "icrs",
}
_FIRST_PIXEL = {
    ("x", "y"): 0,
    ("xcentroid", "ycentroid"): 0,
    ("xwin_image", "ywin_image"): 1,
    ("x_image", "y_image"): 1,
}


class Positions(NamedTuple):
    x: Floats  # on the grid; NaN for a place on the sky that has no pixel
    y: Floats
    sky: SkyCoord | None  # None where the table gives pixels
    error_keys: list[str]  # of the columns with the errors along each of the two axes


class _Equatorial(NamedTuple):
    """What the name of an RA or Dec column says besides."""

    words: tuple[str, ...]  # such as ("mips",); none in a standard name
    is_b1950: bool
    is_error: bool


def has_positions(keys: Collection[str]) -> bool:
    pairs = [*_OTHER_FRAMES, *_FIRST_PIXEL, _IN_PARTS]
    return any(set(pair) <= set(keys) for pair in pairs) or any(map(all, _equatorial(keys).values()))


def read_positions(table: UserTable, grid: Grid) -> Positions:
    """The sky comes first, since a table's pixels may be those of another image."""
    if grid.wcs is not None and (found := _on_sky(table)):
        return Positions(*grid.pixels_of(found[0]), *found)
    for pair, first in _FIRST_PIXEL.items():
        if set(pair) <= set(table.keys):
            x, y = (table.numbers(key, u.pix, "pix") - first for key in pair)
            return Positions(x, y, None, [f"{key}_err" for key in pair if f"{key}_err" in table.keys])
    if grid.wcs is None:
        raise table.lacks("the columns x and y, since the map has no WCS")
    raise table.lacks("the columns ra and dec, glon and glat, or x and y")


def _on_sky(table: UserTable) -> tuple[SkyCoord, list[str]] | None:
    columns = _equatorial(table.keys)
    kinds = [kind for kind, pair in columns.items() if all(pair) and not kind.is_error]
    if standard := [kind for kind in kinds if not kind.words]:
        kinds = [min(standard)]
    elif set(_IN_PARTS) <= set(table.keys):
        return _from_parts(table), []
    elif other := next((pair for pair in _OTHER_FRAMES if set(pair) <= set(table.keys)), None):
        return _coordinates(table, other, _OTHER_FRAMES[other]), []
    if kinds[1:]:
        choices = ", ".join(table.name(columns[kind][0]) for kind in kinds)
        raise table.fault(f"it has several positions ({choices}); call the right pair ra and dec")
    if kinds:
        place = _coordinates(table, columns[kinds[0]], "fk4" if kinds[0].is_b1950 else "icrs")
        return place, [key for key in columns.get(kinds[0]._replace(is_error=True), ()) if key]
    lone = [key for pair in columns.values() for key in pair if key not in ("", "alpha", "delta")]
    if lone:
        raise table.lacks(f"the columns ra and dec, where it has only {table.name(lone[0])}")
    return None


def _equatorial(keys: Collection[str]) -> dict[_Equatorial, list[str]]:
    """The keys of RA and of Dec, or "" for one that is missing. Of equals, the shortest name is taken."""
    columns = defaultdict[_Equatorial, list[str]](lambda: ["", ""])
    for key in sorted(keys, key=len):
        if found := _AXIS.fullmatch(key):
            words = {
                word
                for word in f"{found['before']}_{found['after']}".split("_")
                if not _NEUTRAL.fullmatch(word)
            }
            kind = _Equatorial(
                tuple(sorted(words - _ERROR - _B1950)), bool(words & _B1950), bool(words & _ERROR)
            )
            axis = 0 if found["ra"] else 1
            columns[kind][axis] = columns[kind][axis] or key
    return dict(columns)


def _coordinates(table: UserTable, keys: Sequence[str], frame: str) -> SkyCoord:
    longitude, latitude = keys
    along, up = _degrees(table, longitude, frame != "galactic"), _degrees(table, latitude, False)
    if (np.abs(up) > 90).any():
        raise table.fault(f"{table.name(latitude)} must lie between -90 and 90 degrees")
    return SkyCoord(along, up, unit="deg", frame=frame)


def _degrees(table: UserTable, key: str, may_be_hours: bool) -> Floats:
    stated = table.stated_unit(key).lower()
    cells = table.numerals(key) if table.is_text(key) else []
    is_sexagesimal = [bool(re.search(r"\d[:\shd°]", cell)) for cell in cells]
    if not any(is_sexagesimal):
        if may_be_hours and stated in ("h", "hr", "hours"):
            return 15 * table.numbers(key, u.hour)
        return table.numbers(key, u.deg, "deg")
    in_hours = may_be_hours and not stated.startswith("deg")
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        if in_hours and cell and not is_sexagesimal[row]:
            raise table.fault(f"{table.name(key)} is sexagesimal, but row {row + 1} has {cell[:40]!r}")
        try:
            values[row] = _sexagesimal_degrees(cell, in_hours)
        except ValueError:
            raise table.fault(f"{table.name(key)} has no angle in row {row + 1}: {cell[:40]!r}") from None
    return values


def _sexagesimal_degrees(cell: str, in_hours: bool) -> float:
    """The usual form is read here, since astropy takes most of a minute for a survey's catalogue."""
    if (parts := _THREE_PARTS.fullmatch(cell)) and not (in_hours and int(parts[2]) >= 24):
        size = int(parts[2]) + int(parts[3]) / 60 + float(parts[4]) / 3600
        return (-size if parts[1] == "-" else size) * (15 if in_hours else 1)
    with warnings.catch_warnings(action="ignore"):  # of seconds rounded up to 60
        return float(Angle(cell, u.hourangle if in_hours else u.deg).deg)


def _from_parts(table: UserTable) -> SkyCoord:
    def sexagesimal(*keys: str) -> Floats:
        units = (parse_unit(stated) if is_unit(stated) else u.one for stated in map(table.stated_unit, keys))
        parts = map(table.numbers, keys, units)
        return np.asarray(sum(part / 60**place for place, part in enumerate(parts)))

    dec = np.where(table.text("de-") == "-", -1, 1) * sexagesimal("ded", "dem", "des")
    if (np.abs(dec) > 90).any():
        raise table.fault("DEd must lie between 0 and 90")
    return SkyCoord(15 * sexagesimal("rah", "ram", "ras"), dec, unit="deg")
