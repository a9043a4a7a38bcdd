"""Fits maps and lists in the forms that archives and other programs write, through the command line.

    python -m verification.files DATA OUTPUT [CASE...]

DATA holds a folder with a config.toml for each case below. A case that is run again resumes its store in
OUTPUT. The exit status is 1 if any catalogue is wrong.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import pcatde_dist
from pcatde_dist.analysis.flags import Flag
from verification.faults.command import Command

SURE, WITHIN_ERRORS, WITHIN_PIXELS = 0.9, 4.0, 0.15
STAR, LISTED = (17.3, 18.6), [(9, 10), (25, 11), (11, 26)]
LISTED_FLUXES = [40, 20, 10]


class Star(NamedTuple):
    flux: float = 100.0
    unit: str = "mJy"
    pixel_error: float | None = None
    blanks: int | None = None
    setting: str | None = None
    folder: str | None = None


SECOND_CHIP = Star(1020, "adu", pixel_error=2, blanks=1)
STARS = {
    "mask_bits": Star(1020, "adu", blanks=0),
    "second_chip": SECOND_CHIP,
    "second_chip_by_name": SECOND_CHIP._replace(setting="bands.0.image=b0.fits[SCI,2]", folder="second_chip"),
    "saturated": Star(1000),
    "blank_peak": Star(blanks=1),
    "even_psf": Star(),
    "psf_on_mosaic": Star(0.0522),
    "beam_table": Star(),
    "beam_in_history": Star(),
    "kelvin": Star(14_000),
    "count_rate": Star(1020, "ct / s"),
    "variance_unit": Star(pixel_error=1),
    "distortion_tables": Star(),
}
USUAL_NAMES = ("plain", "vizier", "galactic", "sexagesimal", "titled", "other_pixels", "spaced_names")
LISTS = {f"{name}.csv": ["s0", "s1", "s2"] for name in USUAL_NAMES} | {
    "sextractor.csv": ["1", "2", "3"],
    "hash_id.csv": ["s0", "#1", "s2"],
    "comma_ids.csv": ["A,0", "A,1", "A,2"],
    "zipped.csv.gz": ["s0", "s1", "s2"],
}
POSITION_ERRORS = {"spaced_names.csv": 2 / 6}  # pixels


def fit(folder: Path, setting: str | None, store: Path) -> Table:
    catalog = store.with_suffix(".ecsv")
    for words in (
        ("run", folder / "config.toml", "--store", store, *(["--set", setting] if setting else [])),
        ("condense", store, "--output", catalog),
    ):
        with Command(*words) as command:
            if command.process.wait():
                raise SystemExit(command.output)
    return Table.read(catalog)


def flux_of(rows: Table) -> tuple[np.ndarray, np.ndarray, str]:
    name = next(name for name in rows.colnames if name.startswith("flux_"))
    return np.asarray(rows[name]), np.asarray(rows[f"{name}_err"]), str(rows[name].unit)


def faults_of_star(star: Star, folder: Path, store: Path) -> Iterator[str]:
    table = fit(folder, star.setting, store)
    sure, band = table[table["prevalence"] > SURE], pcatde_dist.open_run(store).problem.bands[0]
    if len(sure) != 1:
        yield f"{len(sure)} sure rows"
        return
    ((flux,), (error,), unit), row = flux_of(sure), sure[0]
    print(f"{flux:.5g} +- {error:.2g} {unit} at ({row['x']:.2f}, {row['y']:.2f})", end="")
    with fits.open(folder / "b0.fits") as hdus:
        header = next(hdu.header for hdu in hdus if "CTYPE1" in hdu.header)
        place = WCS(header, hdus, naxis=2).pixel_to_world_values(row["x"], row["y"])
    wrong = {
        "flux": abs(flux - star.flux) > WITHIN_ERRORS * error or unit != star.unit,
        "pixel position": np.hypot(row["x"] - STAR[0], row["y"] - STAR[1]) > WITHIN_PIXELS,
        "sky position": not np.allclose(place, (row["ra"], row["dec"]), 0, 1e-3 * band.pixel_size / 3600),
        "flags": row["flags"] & (Flag.OUTSIDE | Flag.CONFUSED | Flag.CROWD),
        "errors": star.pixel_error is not None and not np.allclose(band.error[band.usable], star.pixel_error),
        "pixels left out": star.blanks not in (None, np.count_nonzero(~band.usable)),
    }
    yield from (what for what, is_wrong in wrong.items() if is_wrong)


def faults_of_list(name: str, folder: Path, store: Path) -> Iterator[str]:
    table = fit(folder, f"known.table={name}", store)
    rows, known = table[table["known"]], pcatde_dist.open_run(store).problem.known
    flux, error, unit = flux_of(rows)
    print(*rows["id"], "of", *flux.round(1), unit, end="")
    if not known or list(rows["id"]) != LISTS[name]:
        yield "identifiers"
        return
    wrong = {
        "positions": not np.allclose(np.column_stack([known.x, known.y]), LISTED, atol=0.01),
        "fluxes": (np.abs(flux - LISTED_FLUXES) > WITHIN_ERRORS * error).any(),
        "position errors": not np.allclose(known.position_sd, POSITION_ERRORS.get(name, 0.009), 1e-3),
    }
    yield from (what for what, is_wrong in wrong.items() if is_wrong)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("cases", nargs="*")
    given, is_wrong = parser.parse_args(), False
    if unknown := set(given.cases) - {*STARS, *LISTS}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    for case in given.cases or [*STARS, *LISTS]:
        print(f"{case}: ", end="", flush=True)
        store = given.output / f"{case.split('.')[0]}.zarr"
        if star := STARS.get(case):
            faults = list(faults_of_star(star, given.data / (star.folder or case), store))
        else:
            faults = list(faults_of_list(case, given.data / "tables", store))
        print(f"; WRONG: {', '.join(faults)}" if faults else "; right", flush=True)
        is_wrong |= bool(faults)
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
