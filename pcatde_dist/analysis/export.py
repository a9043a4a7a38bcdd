"""Catalogues as files, for TOPCAT and DS9."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from pcatde_dist.errors import InputError
from pcatde_dist.outputs import BLANK_SEAL, replacing

CREATOR = "pcatde-dist"


def write_fits(extensions: Sequence[Any], path: Path) -> None:
    primary = fits.PrimaryHDU(header=fits.Header({"CREATOR": CREATOR, "SEAL": BLANK_SEAL}))
    fits.HDUList([primary, *extensions]).writeto(path)


def write_ecsv(table: Table, path: Path) -> None:
    Table(table, copy=False, meta={**table.meta, "seal": BLANK_SEAL}).write(path, format="ascii.ecsv")


def _votable(table: Table, path: Path) -> None:
    from astropy.io.votable import from_table, tree

    document = from_table(table)
    document.infos.append(tree.Info(name="seal", value=BLANK_SEAL))
    for name, datatype in (("draws", "int"), ("converged", "boolean")):
        if name in table.meta:
            parameter = tree.Param(document, name=name, datatype=datatype, value=str(table.meta[name]))
            document.get_first_table().params.append(parameter)
    document.to_xml(str(path))


def _fits(table: Table, path: Path) -> None:
    plain = Table(table, copy=False)
    plain.meta = {"NDRAWS": table.meta["draws"], "CONVERGD": table.meta.get("converged")}
    plain["id"] = np.char.encode(table["id"], "ascii", "backslashreplace")
    hdu = fits.table_to_hdu(plain)
    hdu.name = "CATALOG"
    for number, column in enumerate(table.itercols(), 1):
        hdu.header[f"TCOMM{number}"] = column.description.encode("ascii", "replace").decode()
    write_fits([hdu], path)


def _csv(table: Table, path: Path) -> None:
    """An apostrophe keeps a spreadsheet from running an identifier as a formula."""
    plain = Table(table, copy=False)
    plain["id"] = np.array([re.sub(r"^(?=\s*[-=+@])", "'", name) for name in table["id"]], str)
    plain.write(path, format="ascii.csv")


def _regions(table: Table, path: Path) -> None:
    """Circles one beam across, or a resolved source's ellipse at half its peak, after the beam.

    They are labelled by rank or identifier, and dashed where most draws lack the source.
    """
    on_sky = "ra" in table.colnames
    lines = ["# Region file format: DS9 version 4.1", f"# {BLANK_SEAL}", "icrs" if on_sky else "image"]
    radius, unit = table.meta["beam_radius"], '"' * on_sky
    for row in table:
        # DS9 counts pixels from 1, and angles on the sky from the west.
        center = f"{row['ra']:.7f},{row['dec']:.7f}" if on_sky else f"{row['x'] + 1:.3f},{row['y'] + 1:.3f}"
        region = f"circle({center},{radius:.3f}{unit})"
        if row.get("resolved", 0) > 0.5:
            major, minor = np.hypot(radius, [row["major"] / 2, row["minor"] / 2])
            angle = (row["angle"] + 90 * on_sky) % 180
            region = f"ellipse({center},{major:.3f}{unit},{minor:.3f}{unit},{angle:.1f})"
        style = "color=cyan" if row["prevalence"] > 0.5 else "color=yellow dash=1"
        label = re.sub(r"[^\w +.,:/()=-]", "_", row["id"]) if row["known"] else row["rank"]
        lines.append(f"{region} # {style} text={{{label}}}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


WRITERS: dict[str, Callable[[Table, Path], None]] = {
    ".fits": _fits,
    ".ecsv": write_ecsv,
    ".vot": _votable,
    ".csv": _csv,
    ".reg": _regions,
}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: a catalogue's name must end in one of {', '.join(WRITERS)}")


def write_catalog(table: Table, path: Path, overwrite: bool = False) -> None:
    """Writes a condensed catalogue in the format that the name's ending gives."""
    check_format(path)
    with replacing(path, overwrite) as scratch:
        WRITERS[path.suffix.lower()](table, scratch)
