"""Runs the real maps of docs/, and prints the figures that they quote.

    python -m verification.real_maps DATA STORES [CHECK...] [--set KEY=VALUE]...

DATA holds betaAnd/, beams/, m2/ and maps/. A check that is run again resumes its store in STORES.
The exit status is 1 if a figure misses its bound.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table

import pcatde_dist
from pcatde_dist.analysis.scoring import score
from pcatde_dist.model.catalog import Catalog
from verification import real_fields, real_objects

SPIRE_OBSERVATION = 1342212366
STAR = "17.4345 35.6203"
AROUND_STAR = {"region": {"center": STAR, "size": "8 arcmin"}}
STELLAR_MODEL = {"PSW": 455, "PMW": 229, "PLW": 111}  # mJy
JUDGED, TOLERANCE = ("PSW", "PMW"), 0.04
PACS_FLUX = 2900  # mJy: the 2,460 within 20 arcsec, over the 0.847 of the beam that lies there

M2_LAST_ROW = 49.5  # Hubble's stars cover the lower half
M2_FAINTEST = 22.3  # mag
DAOPHOT_HALF_COMPLETE = 19.8  # mag


def beta_and(data: Path) -> list[dict]:
    return [{"image": path} for path in sorted(data.glob(f"betaAnd/*{SPIRE_OBSERVATION}*"))]


def star(data: Path, fit: Callable) -> bool:
    return _star_agrees(fit({"bands": beta_and(data), **AROUND_STAR}), STELLAR_MODEL, JUDGED)


def star_whole(data: Path, fit: Callable) -> bool:
    return _star_agrees(fit({"bands": beta_and(data)}), STELLAR_MODEL, JUDGED)


def star_measured_beam(data: Path, fit: Callable) -> bool:
    band = beta_and(data)[0] | {"psf": data / "beams/SPIRE_250_Small.fits.gz"}
    return _star_agrees(fit({"bands": [band], **AROUND_STAR}), {"PSW": STELLAR_MODEL["PSW"]}, ["PSW"])


def star_pacs(data: Path, fit: Callable) -> bool:
    """The region holds two of the star's negative images, and none of its positive ones."""
    band, region = (
        {"image": data / "betaAnd/betaAnd-pacs-100.fits.gz"},
        {"center": STAR, "size": "100 arcsec"},
    )
    return _star_agrees(fit({"bands": [band], "region": region}), {"PACS100": PACS_FLUX}, ["PACS100"])


def _star_agrees(run, expected: dict[str, float], judged) -> bool:
    table = run.condense()
    distance = SkyCoord(table["ra"], table["dec"]).separation(SkyCoord(STAR, unit="deg")).arcsec
    near = table[distance < 9]
    row = near[near[f"flux_{judged[0]}"].argmax()]
    secure = np.count_nonzero(near["prevalence"] > 0.5)
    print(f"sources within 9 arcsec of the star: {secure}; its prevalence is {row['prevalence']:.2f}")
    offsets = {}
    for band, wanted in expected.items():
        flux, error = row[f"flux_{band}"], row[f"flux_{band}_err"]
        offsets[band] = flux / wanted - 1
        print(f"{band}: {flux:.1f} +- {error:.1f} mJy, {offsets[band]:+.1%} of {wanted}")
    return secure == 1 and all(abs(offsets[band]) < TOLERANCE for band in judged)


def m2(bands: str, least_f1: float, data: Path, fit: Callable) -> bool:
    files = {"image": "image", "error": "error", "psf": "psf_x5"}
    sections = [{"name": b} | {k: data / f"m2/m2_{b}_{end}.fits" for k, end in files.items()} for b in bands]
    run = fit({"bands": sections})
    hubble = Table.read(data / "m2/m2_truth_hst_lower_half.ecsv")
    truth = Catalog(
        *(np.asarray(hubble[name]) for name in "xy"), np.outer(hubble["flux"], np.ones(len(bands)))
    )
    draws = [draw.take(draw.y < M2_LAST_ROW) for draw in run.draws(200)]
    matched = partial(score, run.problem, radius=0.5, max_dex=0.2, min_flux=0)

    # Both lists are cut before matching, so a pair that straddles the limit counts against us.
    limit = _flux(M2_FAINTEST)
    bright_truth, *bright = (each.take(each.flux[:, 0] >= limit) for each in (truth, *draws))
    _f1(matched(bright, bright_truth, [limit, np.inf]), f"draws, to {M2_FAINTEST} mag")
    _f1(matched(bright[:20], bright[-1], [limit, np.inf]), "draws against another chain's")
    rows = run.condense()
    rows = rows[(rows["prevalence"] > 0.5) & (rows["y"] < M2_LAST_ROW) & (rows["flux_r"] >= limit)]
    catalog = Catalog(
        np.asarray(rows["x"]), np.asarray(rows["y"]), np.transpose([rows[f"flux_{b}"] for b in bands])
    )
    f1 = _f1(matched([catalog], bright_truth, [limit, np.inf]), "rows over 0.5 prevalence")

    edges = np.array([23, 22.5, 22, 21.5, 21, 20.5, 20, 19.5, 19, 18])
    bins = matched(draws, truth, _flux(edges))
    for faint, bright_end, row in zip(edges, edges[1:], bins, strict=False):
        complete, false = row["completeness"], row["false_discovery"]
        print(f"{bright_end}-{faint} mag: {complete:.2f} complete, {false:.2f} false")
    rising = np.minimum.accumulate(bins["completeness"][::-1])[::-1]
    half = np.interp(0.5, rising, (edges[1:] + edges[:-1]) / 2)
    print(f"50% complete at {half:.2f} mag; DAOPHOT at {DAOPHOT_HALF_COMPLETE}")
    return f1 >= least_f1 and half >= DAOPHOT_HALF_COMPLETE + 1


def _f1(scores: Table, label: str) -> float:
    recall, precision = scores["completeness"][0], 1 - scores["false_discovery"][0]
    f1 = 2 / (1 / recall + 1 / precision)
    print(f"{label}: completeness {recall:.3f}, purity {precision:.3f}, F1 {f1:.3f}")
    return f1


def _flux(magnitude):
    return 10 ** (0.4 * (22.5 - magnitude)) / 0.00546689


def runs(name: str, keys: dict, data: Path, fit: Callable) -> bool:
    """Only that a map is read whole and sampled."""
    run = fit(
        {"bands": [{"image": data / "maps" / name, **keys}], "run": {"chains": 2, "burn_in": 8, "draws": 8}}
    )
    return bool(np.isfinite(run.store.array("sample_stats/chi2")[:]).all())


CHECKS = {
    "star": star,
    "star_whole": star_whole,
    "star_measured_beam": star_measured_beam,
    "star_pacs": star_pacs,
    "counts": partial(real_fields.counts, lambda data: {"bands": beta_and(data), **AROUND_STAR}),
    "radio": real_fields.radio,
    "bolocam_negated": real_fields.bolocam_negated,
    "cloud_corner": partial(real_fields.cloud, (49.5, 249.5)),
    "cloud_far_corner": partial(real_fields.cloud, (249.5, 249.5)),
    "m2": partial(m2, "r", 0.58),
    "m2_three_bands": partial(m2, "rgi", 0.62),
    "m74": partial(runs, "m74.fits", {}),
    "m74_region": real_objects.m74,
    "ngc5584_region": real_objects.ngc5584,
    "cores": partial(real_objects.cores, (49.5, 249.5)),
    "cores_far_corner": partial(real_objects.cores, (249.5, 249.5)),
    "smap": partial(runs, "smap_test_PSW.fits", {"unit": "Jy/beam"}),
    "ngc5584": partial(runs, "NGC5584_SPIRE_250.fits.gz", {}),
    "bolocam": partial(runs, "gc_bolocam_gps.fits", {}),
}


def _fit(stores: Iterator[Path], overrides: list[str], config: dict):
    summary = pcatde_dist.run(config, store := next(stores), overrides, quiet=True)
    print(summary)
    if not summary.draws:
        sys.exit(f"{store} is still in burn-in")
    return pcatde_dist.open_run(store)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
    given = parser.parse_args()
    given.stores.mkdir(parents=True, exist_ok=True)
    passed = {}
    for name in given.checks or CHECKS:
        stores = (given.stores / f"{name}-{n}.zarr" for n in count())
        passed[name] = CHECKS[name](given.data, partial(_fit, stores, given.overrides))
    for name, ok in passed.items():
        print(f"{name}: {'passed' if ok else 'FAILED'}")
    sys.exit(not all(passed.values()))


if __name__ == "__main__":
    main()
