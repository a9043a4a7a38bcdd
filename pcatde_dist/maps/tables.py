"""A user's table: its columns by name, however that is spelt, and its cells as numbers or text."""

import io
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import Column, MaskedColumn, Table

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.config.planes import TableInMemory
from pcatde_dist.config.units import is_unit, parse_unit
from pcatde_dist.errors import InputError
from pcatde_dist.maps.table_files import read_table_file

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_UNIT_AT_END = re.compile(r"[\s_](deg|degrees|rad|arcmin|arcsec|mas|pix|[mun]?Jy|adu)$", re.IGNORECASE)
_BLANKS = ("", "nan", "null", "none", "na", "n/a", "-", "--")
_WHOLE = re.compile(r"[-+]?(?:0|[1-9][0-9]*)")  # one like 007 is a label
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def split_name(name: str) -> tuple[str, str]:
    """A column's key and the unit in its name: "Position Error (arcsec)" has position_error and arcsec."""
    unit = ""
    if found := next(
        (each for each in _BRACKETS.finditer(name) if is_unit(each[1])), _UNIT_AT_END.search(name)
    ):
        name, unit = name[: found.start()] + name[found.end() :], found[1]
    spelt = name.strip().lower().replace("r.a", "ra")
    return re.sub(r"[\s_.()\[\]]+|(?<=\w)-(?=\w)", "_", spelt).rstrip("_"), unit


class UserTable:
    """`has_columns` says whether a set of keys is that of the wanted table, which finds a text's header."""

    def __init__(
        self,
        source: Path | TableInMemory,
        has_columns: Callable[[Collection[str]], bool],
        notes: list[str] | None = None,
    ) -> None:
        self.label, self.notes = str(source), [] if notes is None else notes
        if isinstance(source, Path):
            table = read_table_file(
                source, lambda names: has_columns([split_name(n)[0] for n in names]), self.notes
            )
        elif (table := source.table) is None:
            raise InputError("the table was in memory, and stored settings do not hold its rows")
        self._table = _with_plain_columns(table)
        self._keys: dict[str, str] = {name: split_name(name)[0] for name in self._table.colnames}
        self._used: set[str] = set()
        self._decimal_marks: set[str] = set()

    def __len__(self) -> int:
        return len(self._table)

    @property
    def meta(self) -> dict[str, Any]:
        return dict(self._table.meta)

    @property
    def keys(self) -> list[str]:
        return list(self._keys.values())

    @property
    def used(self) -> list[str]:
        return [name for name in self._keys if name in self._used]

    @property
    def unused(self) -> list[str]:
        """The names of the columns that nothing has read."""
        return [name for name in self._keys if name not in self._used]

    def name(self, key: str) -> str:
        names = [name for name, own in self._keys.items() if own == key]
        if names[1:]:
            raise self.fault(f"two columns are called {key!r}: {names[0]!r} and {names[1]!r}")
        return names[0]

    def with_meaning(self, ucd: str) -> list[str]:
        """The keys of a VOTable's columns that have this content descriptor."""
        return [
            key for name, key in self._keys.items() if (self._table[name].info.meta or {}).get("ucd") == ucd
        ]

    def stated_unit(self, key: str) -> str:
        column = self._table[name := self.name(key)]
        return str(column.unit or "") or str(column.meta.get("unit", "")) or split_name(name)[1]

    def text(self, key: str, is_use: bool = True) -> np.ndarray:
        return _as_text(self._column(key, is_use))

    def numbers(self, key: str, unit: u.UnitBase, assumed: str | None = None, blanks: bool = False) -> Floats:
        """In `unit`. `assumed` is that of a column that states none. `blanks` lets empty cells be NaN."""
        name, column, stated = self.name(key), self._column(key), self.stated_unit(key) or assumed or ""
        try:
            factor = parse_unit(stated).to(unit)
        except ValueError:
            raise self.fault(f"{name} is in {stated}, which is not like {unit or 'a pure number'}") from None
        if column.dtype.kind in "fiu":
            values = np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float))
        else:
            values = np.array([self._number(name, *each) for each in enumerate(self.numerals(key), 1)], float)
        if (bad := np.isinf(values) if blanks else ~np.isfinite(values)).any():
            raise self.fault(f"{name} has no number in row {np.argmax(bad) + 1}")
        return np.asarray(values * factor)

    def numerals(self, key: str) -> list[str]:
        """The cells of a column of numbers, with decimal points."""
        cells = self.text(key).tolist()
        with_comma = [cell for cell in cells if "," in cell]
        is_settled = "," in self._decimal_marks or self._table.meta.get("separator") == ";"
        if with_comma and not is_settled and all(map(_THOUSANDS.fullmatch, with_comma)):
            raise self.fault(
                f"the comma in {with_comma[0]!r}, in {self.name(key)}, may mark decimals or thousands"
            )
        self._decimal_marks |= {mark for mark in ".," if any(mark in cell for cell in cells)}
        if len(self._decimal_marks) > 1:
            raise self.fault(
                f"it mixes decimal points and commas, as of {self.name(key)}; use one, and no thousands marks"
            )
        return [cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") for cell in cells]

    def is_text(self, key: str) -> bool:
        return self._column(key).dtype.kind not in "fiu"

    def as_ecsv(self, rows: Bools, labels: str | None) -> str:
        """Those rows of every column that has one value a row. That with the key `labels` stays as it is."""
        kept, separator = Table(), self._table.meta.get("separator")
        mark = "," if self._decimal_marks == {","} or (separator == ";" and not self._decimal_marks) else "."
        for name, given in self._table.columns.items():
            if isinstance(given, Column) and given.size == len(self):
                given = given.reshape(len(self))
                values = np.asarray(given) if given.dtype.kind in "biuf" else _as_text(given)
                values = np.ma.array(values, mask=np.ma.getmaskarray(given))
                if separator and self._keys[name] != labels:
                    values = _typed(values, mark)
                stated = str(given.unit or given.meta.get("unit") or "")
                unit = (given.unit or parse_unit(stated)) if is_unit(stated) else None
                kept[name] = MaskedColumn(values, unit=unit, description=given.description)
        kept[rows].write(text := io.StringIO(), format="ascii.ecsv")
        return text.getvalue()

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.label}: {cause}")

    def lacks(self, wanted: str) -> InputError:
        return self.fault(f"needs {wanted}; its header has {list(self._keys)[:12]}")

    def _column(self, key: str, is_use: bool = True) -> Any:
        name = self.name(key)
        self._used.update([name] * is_use)
        if (column := self._table[name]).size != len(self):
            raise self.fault(f"{name} must hold one value a row")
        return column.reshape(len(self))

    def _number(self, name: str, row: int, cell: str) -> float:
        try:
            return np.nan if cell.lower() in _BLANKS else float(cell)
        except ValueError:
            raise self.fault(
                f"{name} must hold one plain number a row, but row {row} has {cell[:40]!r}"
            ) from None


def _as_text(column: Any) -> np.ndarray:
    values = np.asarray(column)
    values = np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values.astype(str)
    return np.where(np.ma.getmaskarray(column), "", np.char.strip(values))


def _typed(cells: np.ndarray, mark: str) -> np.ndarray:
    """A text table's column as numbers, if it holds nothing else. `mark` is the table's decimal mark."""
    spelt = str.maketrans({mark: ".", ",."[mark == ","]: "?", "\N{MINUS SIGN}": "-"})
    is_blank = np.array([cell.lower() in _BLANKS for cell in cells.tolist()])
    numerals = np.where(is_blank, "0", [cell.translate(spelt) for cell in cells.tolist()]).tolist()
    if is_blank.all() or not all(map(_DECIMAL.fullmatch, numerals)):
        return cells
    if any(re.search("[.eE]", each) for each in numerals):
        return np.ma.array(numerals, float, mask=is_blank)
    if all(_WHOLE.fullmatch(each) and abs(float(each)) < 2.0**63 for each in numerals):
        return np.ma.array([int(each) for each in numerals], mask=is_blank)
    return cells


def _with_plain_columns(table: Table) -> Table:
    """A SkyCoord column becomes its ICRS ra and dec, and a Quantity a column with a unit."""
    table = Table(table, copy=False)
    for name in table.colnames:
        if isinstance(places := table[name], SkyCoord):
            table.remove_column(name)
            table[f"{name}.ra"], table[f"{name}.dec"] = places.icrs.ra.to(u.deg), places.icrs.dec.to(u.deg)
    return table
