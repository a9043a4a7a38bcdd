"""Mocks that are fitted with a list of their bright sources and of empty places.

usage: python -m verification.list_mocks STORES KIND [--skies N] [--set KEY=VALUE]...

Each is 8 arcmin in three bands, with one short chain. A `long` list has the sources above 2 mJy and twice as
many empty places. A `short` one has those above 20 mJy and 120 empty places, with errors of 2 arcsec.
"""

import argparse
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack
from scipy.spatial import KDTree

import pcatde_dist
from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.known import EXACT
from pcatde_dist.mocks.simulate import make_mock
from verification.skies import SIDE, is_inside

PIXEL = 6.0  # arcsec
SHORT_CHAIN = ["run.chains=1", "run.burn_in=48", "run.draws=200", "run.catalog_every=1"]
BANDS = ("PSW", "PMW", "PLW")
KINDS = {"long": (2.0, None, 0.0), "short": (20.0, 120, 2.0)}  # least flux, empty places, position error
EDGES = (2, 3, 5, 10, 20, np.inf)  # mJy
COVERAGE, MOST_DETECTED, MOST_UNSURE = (0.60, 0.76), 0.01, 0.15


def listed_rows(kind, seed, folder, overrides):
    """The catalogue's rows for the list, which carries the true fluxes."""
    (least, empty, error), rng = KINDS[kind], np.random.default_rng(seed)
    mock = make_mock(load_settings({"mock": {"seed": seed, "size": "8 arcmin", "noise": "2 mJy/beam"}}))
    x, y, flux, _ = mock.truth.catalog
    is_listed = (flux[:, 0] > least) & is_inside(x, y, rim=0)
    real = np.column_stack([rng.normal([x, y], error / PIXEL).T, flux])[is_listed]
    blank = np.pad(rng.uniform(-0.5, SIDE - 0.5, (empty or 2 * len(real), 2)), ((0, 0), (0, len(BANDS))))
    table = Table(np.vstack([real, blank]), names=("x", "y", *(f"true_{band}" for band in BANDS)))
    remove_twins(table, mock.bands[0])
    known = load_settings(
        {"mock": {}, "known": {"table": table, "position_error": f"{error or 0.01} arcsec"}}
    ).known
    settings = mock.settings.model_copy(update={"known": known})
    store = folder / f"{kind}-{seed}.zarr"
    rows = pcatde_dist.run(settings, store, [*SHORT_CHAIN, *overrides], quiet=True).catalog
    return rows[rows["known"]]


def remove_twins(table, band):
    """Two rows on one place are refused, and chance gives such a pair in one long list of twenty."""
    twins = KDTree(np.transpose([table["x"], table["y"]])).query_pairs(EXACT * band.reference_fwhm)
    table.remove_rows([later for _, later in twins])


def passes(kind, rows):
    real, empty = rows[rows["true_PSW"] > 0], rows[rows["true_PSW"] == 0]
    detected = np.any([empty[f"detected_{band}"] for band in BANDS], 0).mean()
    unsure = np.mean(real["flux_PSW_lo95"] < real["true_PSW"] / 3)
    print(f"{len(empty)} empty places: {detected:.2%} detected, {empty['secure'].mean():.2%} secure")
    print(f"{len(real)} sources: the 95% interval of {unsure:.0%} reaches under a third of their flux")
    shares = []
    for by in ("true_PSW", "flux_PSW"):
        for low, high in pairwise(EDGES):
            if len(some := real[(low <= real[by]) & (real[by] < high)]):
                shares.append([np.mean(covers(some, band)) for band in BANDS])
                print(
                    f"{by} from {low} to {high} mJy: {len(some)} rows, 68% intervals cover",
                    np.round(shares[-1], 3),
                )
    if kind == "short":
        return detected < MOST_DETECTED and unsure < MOST_UNSURE
    return detected < MOST_DETECTED and COVERAGE[0] <= np.min(shares) and np.max(shares) <= COVERAGE[1]


def covers(rows, band):
    return (rows[f"flux_{band}_lo"] <= rows[f"true_{band}"]) & (
        rows[f"true_{band}"] <= rows[f"flux_{band}_hi"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stores", type=Path)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--skies", type=int, default=20)
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
    given = parser.parse_args()
    given.stores.mkdir(parents=True, exist_ok=True)
    tables = [
        listed_rows(given.kind, seed, given.stores, given.overrides) for seed in range(1, given.skies + 1)
    ]
    sys.exit(not passes(given.kind, vstack(tables, metadata_conflicts="silent")))
