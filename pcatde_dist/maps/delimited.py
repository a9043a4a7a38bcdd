"""Columns of text under a header, as spreadsheets and VizieR write them. Every cell stays as it was typed."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from astropy.table import Column, Table

from pcatde_dist.config.units import is_unit
from pcatde_dist.errors import InputError

IsHeader = Callable[[Sequence[str]], bool]
SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"(?:^|[\s;,|\"])[-+\N{MINUS SIGN}]?\.?\d")  # how one begins, or an angle
_RULE = re.compile(r"[-=:+\s;,|]+")


def read_delimited(lines: list[str], is_header: IsHeader, label: str, notes: list[str]) -> Table:
    """Whatever stands above the header is a title. The table's meta names the separator."""
    start, separator = _find_header(lines, is_header, label)
    names = _cells(lines[start].lstrip("# "), separator)
    body = [(n, line) for n, line in enumerate(lines[start + 1 :], start + 2) if line.strip(' \t;,|"')]
    remarks = [(n, line) for n, line in body if line.startswith("#")]
    body = [(n, line) for n, line in body if not line.startswith("#") and not _RULE.fullmatch(line)]
    rows = _rows(body, separator, label)
    rows |= _rows_among_remarks(remarks, rows, names, separator, label, notes)
    ordered = [(n, cells) for n, cells in sorted(rows.items()) if cells != names]
    units = [""] * len(names)
    if ordered and _holds_units(ordered[0][1]):
        units = [*ordered.pop(0)[1], *units]
    width = max(place for place, name in enumerate(names, 1) if name)
    for number, cells in ordered:
        if len(cells) != len(names) and (len(cells) < width or any(cells[len(names) :])):
            raise InputError(
                f"{label}: line {number} has {len(cells)} cells, where the header has {width}. "
                "Put quotes round any cell that holds the separator, such as a decimal comma"
            )
    table = Table(meta={"separator": separator})
    for place, name in enumerate(names[:width]):
        values = np.array([cells[place] for _, cells in ordered], str)
        if name in table.colnames:
            raise InputError(f"{label}: two columns are called {name!r}")
        if name:
            table.add_column(Column(values, name, meta={"unit": units[place].strip("()")}))
    return table


def _find_header(lines: list[str], is_header: IsHeader, label: str) -> tuple[int, str]:
    """The last line above the rows that names the wanted columns; in a remark only if no other does."""
    found: dict[bool, tuple[int, str]] = {}  # by whether it is a remark
    for place, line in enumerate(lines[:5000]):
        is_remark, text = line.startswith("#"), line.lstrip("# ")[:100_000]
        if separator := next((each for each in SEPARATORS if is_header(_cells(text, each))), None):
            found[is_remark] = place, separator
        elif found and not is_remark and _NUMBER.search(line):
            break
    if found:
        return found[min(found)]
    # So that the caller can say what the header lacks.
    for place, line in enumerate(lines):
        if not line.startswith("#") and (separator := next((s for s in SEPARATORS[:-1] if s in line), None)):
            return place, separator
    if first := next((line for line in lines if line.strip("# ")), None):
        return lines.index(first), " "
    raise InputError(f"{label}: not a table with a header and rows")


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    evened = (line.replace("\t", " ").strip() if separator == " " else line for line in lines)
    ended = (f"{line}\n" for line in evened)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(_reader([line], separator, strict=False), [])]


def _rows(body: list[tuple[int, str]], separator: str, label: str) -> dict[int, list[str]]:
    """By line number. A quoted cell may run over several lines."""
    reader = _reader((line for _, line in body), separator, strict=True)
    rows, done = {}, 0
    try:
        for cells in reader:
            rows[body[done][0]], done = [cell.strip() for cell in cells], reader.line_num
    except csv.Error:
        raise InputError(
            f"{label}: line {body[done][0]} has a quotation mark that does not end its cell"
        ) from None
    return rows


def _rows_among_remarks(
    remarks: list[tuple[int, str]],
    rows: dict[int, list[str]],
    names: list[str],
    separator: str,
    label: str,
    notes: list[str],
) -> dict[int, list[str]]:
    """A row may begin with an identifier like #1. One that is like the rest but for its # is struck out."""
    split = {
        n: _cells(line, separator) for n, line in remarks if line[1:2].strip(" #") and _NUMBER.search(line)
    }
    whole = {n: cells for n, cells in split.items() if len(cells) == len(names)}
    usual = {_shape(cells[0]) for cells in rows.values()} if whole else set()
    kept = {n: cells for n, cells in whole.items() if _shape(cells[0][1:]) not in usual}
    if kept:
        notes.append(
            f'{label}: a leading # is part of the row in line {min(kept)}; a remark begins with "# "'
        )
    if struck := whole.keys() - kept.keys():
        notes.append(
            f"{label}: rows left out: {len(struck):,} (struck out with #, first in line {min(struck)})"
        )
    return kept


def _shape(cell: str) -> str:
    return re.sub(r"[-+]?\d[\d.]*", "0", cell)


def _holds_units(cells: list[str]) -> bool:
    return not any(_NUMBER.search(cell) for cell in cells) and any(
        is_unit(cell.strip("()")) for cell in cells
    )
