"""Mocks that break the ideal model as real maps do, fitted with no setting and scored by their catalogues.

usage: python -m verification.skies STORES [SKY...] [--seed N] [--set KEY=VALUE]...

Each is 8 arcmin with 9 or 16 bright targets. A row matches a source within half its FWHM after the beam, and
a factor of 2 in flux. A target is matched in its brightest band, and any other source in the first.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from astropy.table import Table

import pcatde_dist
from pcatde_dist.config.load import load_settings
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model.ellipses import axes_of

SIDE, RIM = 80, 1.5  # pixels
CALIBRATION = 0.02  # of a flux
FILTER = {"k": np.arange(0, 4, 0.05), "transfer": 1 - np.exp(-((np.arange(0, 4, 0.05) / 0.7) ** 2))}
SKIES = {
    "plain": {},
    "smooth": {"bands": "PSW", "noise": "0.7 mJy/beam", "correlated_noise": {"smooth": 1}},
    "filtered": {
        "bands": "PSW",
        "noise": "2.5 mJy/beam",
        "correlated_noise": {"stripes": 0.4, "angle": "20 deg"},
    },
    "filaments": {"cirrus": {"level": 20, "filaments": 80}},
    "spire": {"real_beams": True, "position_angle": "110 deg"},
    "misfit": {
        "faults": {
            "beam_width": 1.12,
            "beam_axis_ratio": 0.9,
            "beam_angle": "60 deg",
            "offsets": {"PMW": ["3 arcsec", "-1 arcsec"], "PLW": ["-2 arcsec", "4 arcsec"]},
        }
    },
    "resolved": {},
    "red": {},
    "flawed": {"faults": {"beam_wings": 0.5, "glitches": 0.002, "negative_sources": 1}},
}
TARGETS = {
    "smooth": (6, 200),
    "filaments": (60, 300),
    "resolved": (150, 1500),
    "red": (40, 70),
}  # mJy; elsewhere 40 to 1200


def bounds(sky):
    least_purity, least_complete = (0.75, 0.6) if sky == "filaments" else (0.85, 0.85)
    off = {"resolved": 0.06, "red": 0.1}.get(sky, 0.04)
    of_shapes = {"size_error": (0, 0.15)} if sky == "resolved" else {"called_resolved": (0, 0.03)}
    return of_shapes | {
        "found": (0.85, 1),
        "flux_ratio": (1 - off, 1 + off),
        "pull_rms": (0, 1.4),
        "purity": (least_purity, 1),
        "complete": (least_complete, 1),
        "counts": (0.75, 1.3),
    }


def observe(sky, seed, folder):
    """The mock, and its targets."""
    rng = np.random.default_rng(seed)
    side = 3 if sky in ("resolved", "red") else 4
    x, y = (
        (np.indices((side, side)).reshape(2, -1) + rng.uniform(0.3, 0.7, (2, count := side**2))) * SIDE / side
    )
    flux = rng.permutation(np.geomspace(*TARGETS.get(sky, (40, 1200)), count))
    redness = rng.normal(size=count)
    colors = {"PSW": 1, "PMW": 0.65 * 10 ** (0.1 * redness), "PLW": 0.3 * 10 ** (0.2 * redness)}
    if sky == "red":  # six that rise to 500 um, and three stars
        stars = np.arange(count) % 3 == 0
        colors = {"PSW": np.where(stars, 2, rng.uniform(0.02, 0.15, count)), "PMW": np.where(stars, 1, 0.5)}
        colors["PLW"] = np.where(stars, 0.48, 1)
    targets = Table({"x": x, "y": y} | {f"flux_{band}": flux * color for band, color in colors.items()})
    if sky == "resolved":
        size, stretch = rng.permutation(np.linspace(10, 45, count)), rng.uniform(1, 1.4, count)
        targets.update(
            {"major": size * stretch, "minor": size / stretch, "angle": rng.uniform(0, 180, count)}
        )
    targets.write(listed := folder / "targets.ecsv", overwrite=True)
    galaxies = {
        "catalog": listed,
        "flux_unit": "mJy",
        "counts": "none" if sky == "smooth" else "bethermin2012",
    }
    recipe = {"seed": seed, "size": "8 arcmin", "noise": "2 mJy/beam", "galaxies": galaxies} | SKIES[sky]
    if sky == "filtered":
        recipe["transfer"] = folder / "transfer.ecsv"
        Table(FILTER).write(recipe["transfer"], overwrite=True)
    return make_mock(load_settings({"mock": recipe})), targets


def is_inside(x, y, rim=RIM):
    return np.maximum(abs(x - (SIDE - 1) / 2), abs(y - (SIDE - 1) / 2)) < SIDE / 2 - rim


def score(mock, targets, rows, bright):
    (x, y, true, _), pixel = (truth := mock.truth.catalog), mock.bands[0].pixel_size
    rows = rows[(rows["prevalence"] > 0.5) & is_inside(rows["x"], rows["y"])]
    flux, error = (np.transpose([rows[f"flux_{b.name}{end}"] for b in mock.bands]) for end in ("", "_err"))
    apart = np.hypot(x[:, None] - np.asarray(rows["x"]), y[:, None] - np.asarray(rows["y"]))
    is_target, size = (
        np.isin(true[:, 0], targets["flux_PSW"]),
        np.sqrt(np.prod(axes_of(truth.spreads)[:2], 0)),
    )
    band = np.where(is_target, true.argmax(1), 0)
    ratio = flux[:, band].T / true[np.arange(len(x)), band, None]
    radius = np.hypot(np.array([each.reference_fwhm for each in mock.bands])[band], size) / 2
    matches = (
        (apart < radius[:, None]) & (np.abs(np.log2(ratio)) < 1) & (is_target | (true[:, 0] > 1))[:, None]
    )
    found = np.flatnonzero(is_target & matches.any(1))
    partner = (matches * ratio)[found].argmax(1)
    pulls = (flux[partner] - true[found]) / np.hypot(error[partner], CALIBRATION * true[found])
    of_sure, counted = matches[:, rows["prevalence"] > 0.9], is_inside(x, y) & (true[:, 0] > bright)
    if "resolved" not in rows.colnames:
        of_shapes = {"called_resolved": 0, "size_error": np.nan}
    elif size.any():
        sizes = np.sqrt(rows["major"] * rows["minor"])[partner] / (pixel * size[found])
        of_shapes = {"size_error": np.abs(sizes - 1)[pixel * size[found] > 15].max()}
    else:
        of_shapes = {"called_resolved": np.mean(rows["resolved"][rows["prevalence"] > 0.9] > 0.5)}
    return of_shapes | {
        "found": len(found) / len(targets),
        "flux_ratio": np.median(ratio[found, partner]),
        "pull_rms": np.sqrt(np.mean(pulls**2)),
        "purity": of_sure.any(0).mean(),
        "complete": of_sure[counted].any(1).mean(),
        "counts": np.sum(flux[:, 0] > bright) / counted.sum(),
    }


def passes(sky, seed, stores, overrides):
    (folder := stores / f"{sky}-{seed}").mkdir(parents=True, exist_ok=True)
    mock, targets = observe(sky, seed, folder)
    summary = pcatde_dist.run(mock.settings, folder / "run.zarr", overrides, quiet=True)
    figures = score(
        mock, targets, pcatde_dist.open_run(summary.store).condense(), 4 if sky == "smooth" else 12
    )
    missed = [name for name, (low, high) in bounds(sky).items() if not low <= figures[name] <= high]
    print(sky, f"{summary.state} in {summary.seconds:.0f} s:", *(f"{k} {v:.2f}" for k, v in figures.items()))
    print(*summary.warnings, *(f"{name} is out of bounds" for name in missed), sep="\n", flush=True)
    return summary.converged and not missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stores", type=Path)
    parser.add_argument("skies", nargs="*", help=f"any of {', '.join(SKIES)}; by default all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
    given = parser.parse_args()
    passed = [
        passes(sky, given.seed, given.stores.resolve(), given.overrides) for sky in given.skies or SKIES
    ]
    sys.exit(not all(passed))
