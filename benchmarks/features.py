"""The default model on each kind of sky: to convergence as a command, and briefly in Python."""

import tempfile
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
from astropy.table import Table

import pcatde_dist
from benchmarks.commands import BRIEF, analyze, in_python, overrides, timed
from verification.faults.command import settings
from verification.list_mocks import remove_twins

SMALL, LARGE = 8, 30  # arcmin
LISTED_A_SQUARE_DEGREE, VISITS = 30_000, 3
CLUSTER = {"preset": "RX J1347.5-1145"}
PATIENCE = "20 min"


def observe(folder, recipe):
    pcatde_dist.mock({"mock": recipe}, folder)
    return tomllib.loads((folder / "config.toml").read_text())


def with_list(folder, recipe):
    """Of the brightest galaxies that lie on the map."""
    config = observe(folder, recipe)
    truth, band = (
        Table.read(folder / "truth" / "catalog.fits"),
        pcatde_dist.check(folder / "config.toml").problem.bands[0],
    )
    rows, columns = band.image.shape
    inside = truth[(truth["x"] > 0) & (truth["x"] < columns - 1) & (truth["y"] > 0) & (truth["y"] < rows - 1)]
    count = round(LISTED_A_SQUARE_DEGREE * band.image.size * (band.pixel_size / 3600) ** 2)
    table = inside[np.argsort(-inside["flux_PSW"])[:count]]["x", "y"]
    remove_twins(table, band)
    table.write(folder / "list.ecsv")
    return config | {"known": {"table": "list.ecsv"}}


def revisited(folder, recipe):
    """Each visit's maps are bands of their own."""
    config = observe(folder, recipe)
    for visit in range(1, VISITS):
        again = observe(folder / f"maps{visit}", recipe | {"seeds": {"noise": recipe["seed"] + visit}})
        config["bands"] += [
            band | {"name": f"{band['name']}{visit}", "image": f"maps{visit}/{band['image']}"}
            for band in again["bands"]
        ]
    return config


FAULTS = {"beam_width": 1.1, "offsets": {"PLW": ["3 arcsec", "0 arcsec"]}}
TARGETS = {"sources": 9, "flux": ["150 mJy", "1.5 Jy"], "size": ["12 arcsec", "1 arcmin"]}
SKIES = {
    "plain": (observe, {}),
    "correlated noise": (observe, {"bands": "PSW", "correlated_noise": {"smooth": 0.5, "stripes": 0.3}}),
    "cloud": (observe, {"cirrus": {"level": 20, "filaments": 80}}),
    "beams": (observe, {"real_beams": True, "faults": FAULTS}),
    "resolved": (observe, {"targets": TARGETS}),
    "long list": (with_list, {}),
    "lens": (observe, {"cluster": CLUSTER, "lens": {"einstein_radius": "35 arcsec"}}),
    "many bands": (revisited, {}),
}


def write_config(folder, sky, seed, arcmin):
    make, recipe = SKIES[sky]
    config = make(folder, {"seed": seed, "size": f"{arcmin} arcmin", "noise": "2 mJy/beam"} | recipe)
    (path := folder / "fit.toml").write_text(tomli_w.dumps(config))
    return path


def measure(sky, seed, arcmin, folder):
    print(f"{sky}, {arcmin} arcmin", flush=True)
    fit, store = write_config(folder, sky, seed, arcmin), folder / "run.zarr"
    print(f"  {pcatde_dist.check(fit).notes[-1]}")
    timed("run to convergence", "run", fit, "--store", store, *settings(max_time=PATIENCE))
    run = pcatde_dist.open_run(store)
    seconds = sum(run.store.array(f"{phase}sample_stats/time")[:].sum() for phase in ("warmup_", ""))
    print(f"  {run.store.warmup_draws} + {run.store.draws} draws a chain, in {seconds:.0f} s of one core")
    print(f"  {run.verdict.reason}")
    in_python("run of 12 draws", pcatde_dist.run, fit, folder / "brief.zarr", overrides(**BRIEF), quiet=True)
    if run.store.draws:
        analyze(folder, store)


def every_sky(seed, arcmin):
    for sky in SKIES:
        with tempfile.TemporaryDirectory() as name:
            measure(sky, seed, arcmin, Path(name))


def small(seed):
    every_sky(seed, SMALL)


def large(seed):
    every_sky(seed, LARGE)
