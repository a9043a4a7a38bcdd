"""The formats that users' tables come in, told by their contents and read by astropy."""

import csv
import io
import re
import warnings
import zlib
from pathlib import Path

from astropy.io import fits, votable
from astropy.table import Table
from astropy.utils.data import conf, get_readable_fileobj

from pcatde_dist.errors import InputError
from pcatde_dist.maps.delimited import IsHeader, read_delimited

_TEXT_FORMATS = {
    "ascii.ecsv": r"\A# %ECSV",
    "ascii.sextractor": r"\A#\s+1\s+[A-Z].*\n#\s+\d+\s+[A-Z]",
    "ascii.ipac": r"\A(?:\\.*\n|\s*?\n)*(?:\|.*\n)+(?:[^|]|\Z)(?<=\s)\s*\S",
    "ascii.cds": r"(?im)^Byte-by-byte Description",
}


def read_table_file(path: Path, is_header: IsHeader, notes: list[str]) -> Table:
    """`is_header` says whether a list of names has the wanted columns."""
    try:
        with warnings.catch_warnings(action="ignore"), conf.set_temp("allow_internet", False):
            with path.open("rb") as file, get_readable_fileobj(file, encoding="binary") as unpacked:
                content = unpacked.read()
            tables = _tables(content, is_header, str(path), notes)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save the table as UTF-8 CSV") from None
    except (OSError, EOFError, ValueError, TypeError, LookupError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or f"not a table that can be read ({str(error)[:200]})"
        raise InputError(f"{path}: {' '.join(cause.split())}") from None
    suitable = [table for table in tables if is_header(table.colnames)]
    if suitable[1:] or not tables:
        raise InputError(f"{path}: it holds {len(suitable)} such tables; give a file with one")
    return (suitable or tables)[0]


def _tables(content: bytes, is_header: IsHeader, label: str, notes: list[str]) -> list[Table]:
    if content.startswith(b"SIMPLE  ="):
        with fits.open(io.BytesIO(content)) as hdus:
            return [Table.read(hdu) for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
    if b"<VOTABLE" in content[:10_000]:
        return [
            each.to_table(use_names_over_ids=True)
            for each in votable.parse(io.BytesIO(content)).iter_tables()
        ]
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{label}: a workbook or an archive; save the table as UTF-8 CSV")
    lines = re.split(r"\r\n|\r|\n", content.decode("utf-8-sig"))
    head = "\n".join(lines[:2000])
    if form := next((name for name, sign in _TEXT_FORMATS.items() if re.search(sign, head)), None):
        return [Table.read([line for line in lines if line.strip()], format=form, guess=False)]
    return [read_delimited(lines, is_header, label, notes)]
