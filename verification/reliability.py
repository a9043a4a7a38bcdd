"""Whether a blind catalogue's reliability and errors mean what they say, on mocks.

usage: python -m verification.reliability STORES [--skies N]

Each is 8 arcmin in three bands, with one short chain. They take three depths in turn. A row is real if a
source lies within half a FWHM of it and within a factor of 2 of its flux, in the first band.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from astropy.table import vstack

import pcatde_dist
from pcatde_dist.config.load import load_settings
from pcatde_dist.mocks.simulate import make_mock
from verification.list_mocks import BANDS, COVERAGE, SHORT_CHAIN, covers
from verification.skies import is_inside

DEPTHS = ({"noise": "1 mJy/beam"}, {"noise": "2 mJy/beam", "cirrus": {"level": 4}}, {"noise": "5 mJy/beam"})
BRIGHT = 10  # mJy
FEWEST_ROWS, MOST_OFF = 50, 0.1  # in a fifth of the reliability's range


def matched_rows(seed, folder):
    """The catalogue, with the fluxes of the brightest source that matches each row."""
    recipe = {"seed": 100 + seed, "size": "8 arcmin"} | DEPTHS[seed % len(DEPTHS)]
    mock = make_mock(load_settings({"mock": recipe}))
    rows = pcatde_dist.run(mock.settings, folder / f"blind-{seed}.zarr", SHORT_CHAIN, quiet=True).catalog
    rows, (x, y, flux, _) = rows[is_inside(rows["x"], rows["y"])], mock.truth.catalog
    apart = np.hypot(x[:, None] - np.asarray(rows["x"]), y[:, None] - np.asarray(rows["y"]))
    octaves = np.abs(np.log2(np.asarray(rows["flux_PSW"]) / flux[:, :1]))
    matches = (apart < mock.bands[0].reference_fwhm / 2) & (octaves < 1)
    rows["real"] = matches.any(0)
    rows.add_columns(flux[(matches * flux[:, :1]).argmax(0)].T, names=[f"true_{band}" for band in BANDS])
    return rows


def passes(rows):
    fifth, off = np.minimum(5 * rows["reliability"], 4).astype(int), []
    for n in range(5):
        if len(some := rows[fifth == n]) >= FEWEST_ROWS:
            stated, real = some["reliability"].mean(), some["real"].mean()
            print(f"{len(some)} rows with a reliability of {stated:.2f}: {real:.2f} are real")
            off.append(abs(stated - real))
    print(f"{rows['secure'].sum()} secure rows: {rows['real'][rows['secure']].mean():.2f} are real")
    bright, shares = rows[rows["real"] & (rows["flux_PSW"] > BRIGHT)], []
    for band in BANDS:
        is_near = np.abs(bright[f"flux_{band}"] - bright[f"true_{band}"]) < bright[f"flux_{band}_err"]
        shares += [covers(bright, band).mean(), is_near.mean()]
        print(f"{band}, {len(bright)} bright rows: intervals hold {shares[-2]:.2f}, errors {shares[-1]:.2f}")
    return max(off) < MOST_OFF and COVERAGE[0] <= min(shares) and max(shares) <= COVERAGE[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--skies", type=int, default=6)
    given = parser.parse_args()
    given.stores.mkdir(parents=True, exist_ok=True)
    tables = [matched_rows(seed, given.stores) for seed in range(given.skies)]
    sys.exit(not passes(vstack(tables, metadata_conflicts="silent")))
