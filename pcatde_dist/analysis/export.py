"""Catalogues as files, for TOPCAT and DS9."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Column, Table
from astropy.utils.exceptions import AstropyWarning

from pcatde_dist.errors import InputError
from pcatde_dist.outputs import BLANK_SEAL, replacing

CREATOR = "pcatde-dist"
# By its name in a table's `meta`: the FITS keyword, the unit or the name that gives it, and the meaning.
CARDS = {
    "version": ("VERSION", "", "Of pcatde-dist"),
    "method": ("REFERENC", "", "The method"),
    "draws": ("NDRAWS", "", "Catalogue draws that were condensed"),
    "converged": ("CONVERGD", "", "Whether the chains met their targets"),
    "verdict": ("VERDICT", "", ""),
    "bands": ("BAND", "", "Name of the band"),
    "wavelength_um": ("WAVELN", "um", "Its wavelength"),
    "beam_major": ("BMAJ", "beam_unit", "FWHM of its beam's core"),
    "beam_minor": ("BMIN", "beam_unit", "The same, along the minor axis"),
    "beam_angle": ("BPA", "deg", "Angle of the major axis"),
    "min_flux": ("FLOOR", "flux_unit", "A source counts above this flux"),
}
UCDS = {
    "id": "meta.id;meta.main",
    "rank": "stat.rank",
    "ra": "pos.eq.ra;meta.main",
    "dec": "pos.eq.dec;meta.main",
    "x": "pos.cartesian.x;instr.det",
    "y": "pos.cartesian.y;instr.det",
    "major": "phys.angSize",
    "minor": "phys.angSize",
    "angle": "pos.posAng",
    "secure": "meta.code.qual",
    "significance": "stat.snr",
    "parent": "meta.id.parent",
    "flags": "meta.code",
} | dict.fromkeys(("reliability", "prevalence", "resolved"), "stat.probability")
WITH_ERRORS = ("ra", "dec", "x", "y", "major", "minor", "angle")
BAND_UCDS = {
    "flux_{}": "phot.flux.density",
    "flux_{}_err": "stat.error;phot.flux.density",
    "flux_{}_lo": "phot.flux.density;stat.min",
    "flux_{}_hi": "phot.flux.density;stat.max",
    "limit_{}": "phot.flux.density;stat.max",
    "detected_{}": "meta.code",
    "noise_{}": "instr.det.noise",
    "background_{}": "instr.background",
    "chi2_{}": "stat.fit.chi2",
}


def write_fits(extensions: Sequence[Any], path: Path) -> None:
    primary = fits.PrimaryHDU(
        header=fits.Header({"CREATOR": CREATOR, "VERSION": version(CREATOR), "SEAL": BLANK_SEAL})
    )
    fits.HDUList([primary, *extensions]).writeto(path)


def write_ecsv(table: Table, path: Path) -> None:
    Table(table, copy=False, meta={**table.meta, "seal": BLANK_SEAL}).write(path, format="ascii.ecsv")


def _votable(table: Table, path: Path) -> None:
    from astropy.io.votable import from_table, tree

    with warnings.catch_warnings(
        action="ignore", category=AstropyWarning
    ):  # a list's names and units may be any
        document = from_table(table)
        (resource,), written = document.resources, document.get_first_table()
        document.infos.append(tree.Info(name="seal", value=BLANK_SEAL))
        resource.coordinate_systems.append(
            tree.CooSys(ID="pcatde_icrs", system="ICRS", config={"version_1_2_or_later": True})
        )
        ucds = _ucds(table.meta["bands"])
        for field in written.fields:
            field.ucd = ucds.get(field.name)
            field.ref = "pcatde_icrs" if field.name in ("ra", "dec") and field.ucd else None
        for _, name, value, unit, _ in _cards(table.meta):
            datatype = {bool: "boolean", int: "int", float: "double", str: "unicodeChar"}[type(value)]
            size = "*" if isinstance(value, str) else None
            written.params.append(
                tree.Param(
                    document,
                    name=name,
                    datatype=datatype,
                    arraysize=size,
                    value=str(value),
                    unit=unit or None,
                )
            )
        document.to_xml(str(path))


def _ucds(bands: Sequence[str]) -> dict[str, str]:
    ucds = UCDS | {f"{name}_err": f"stat.error;{UCDS[name].split(';')[0]}" for name in WITH_ERRORS}
    return ucds | {name.format(band): ucd for name, ucd in BAND_UCDS.items() for band in bands}


def _cards(meta: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, str, str]]:
    """What is known of those in `CARDS`, each with its FITS keyword, name, value, unit and meaning."""
    for name, (keyword, unit, meaning) in CARDS.items():
        given, unit = meta.get(name), meta.get(unit, unit)
        if isinstance(given, list):
            for number, (band, value) in enumerate(zip(meta["bands"], given, strict=True), 1):
                if value is not None:
                    yield f"{keyword}{number}", f"{name}_{band}", value, unit, meaning
        elif given is not None:
            yield keyword, name, given, unit, meaning


def _with_text(table: Table, safe: Callable[[str], str]) -> Table:
    """A copy, in which every cell of text has been made safe."""
    plain = Table(table, copy=False, meta={})
    for name in table.colnames:
        if (given := table[name]).dtype.kind == "U":
            cells = np.array([safe(text) for text in np.ma.filled(given, "")], str)
            plain[name] = Column(cells, description=given.description)
    return plain


def _ascii(text: str) -> str:
    return re.sub(r"[^ -~]", lambda found: found[0].encode("unicode_escape").decode(), text)


def _fits(table: Table, path: Path) -> None:
    plain = _with_text(table, _ascii)
    plain.rename_columns(plain.colnames, [_ascii(name) for name in plain.colnames])
    with warnings.catch_warnings(action="ignore", category=AstropyWarning):  # likewise
        hdu = fits.table_to_hdu(plain, name="CATALOG")
        for keyword, _, value, unit, meaning in _cards(table.meta):
            hdu.header[keyword] = value, f"[{unit}] {meaning}" if unit else meaning
        ucds = _ucds(table.meta["bands"])
        for number, column in enumerate(plain.itercols(), 1):
            hdu.header[f"TCOMM{number}"] = _ascii(column.description)
            if column.name in ucds:
                hdu.header[f"TUCD{number}"] = ucds[column.name]
        write_fits([hdu], path)


def _csv(table: Table, path: Path) -> None:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    _with_text(table, partial(re.sub, r"^(?=\s*[-=+@])", "'")).write(path, format="ascii.csv")


def _regions(table: Table, path: Path) -> None:
    """Circles one beam across, or a resolved source's ellipse at half its peak, after the beam.

    They are labelled by rank or identifier, and dashed where the source is not secure.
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
        style = "color=cyan" if row["secure"] else "color=yellow dash=1"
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


def check_format(path: Path, holds_arrays: bool = False) -> None:
    if holds_arrays and path.suffix.lower() in (".csv", ".reg"):
        raise InputError(f"{path}: this format cannot hold each row's flux draws; use .fits, .ecsv or .vot")
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: a catalogue's name must end in one of {', '.join(WRITERS)}")


def write_catalog(table: Table, path: Path, overwrite: bool = False) -> None:
    """Writes a condensed catalogue in the format that the name's ending gives."""
    check_format(path)
    with replacing(path, overwrite) as scratch:
        WRITERS[path.suffix.lower()](table, scratch)
