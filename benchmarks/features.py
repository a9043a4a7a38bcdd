"""The default model on each kind of sky: to convergence as a command, and briefly in Python."""

import tempfile
import tomllib
from pathlib import Path

import numpy as np
import tomli_w
from astropy.table import Table
from scipy.spatial import KDTree

import pcatde_dist
from benchmarks.commands import BRIEF, analyze, in_python, overrides, timed
from pcatde_dist.config.load import load_settings
from pcatde_dist.mocks.simulate import make_mock
from verification.faults.command import settings

SMALL, LARGE = 8, 30  # arcmin
LISTED_A_SQUARE_DEGREE, VISITS = 30_000, 3
CLUSTER = {"preset": "RX J1347.5-1145"}
SKIES = {
    "plain": {},
    "correlated noise": {"bands": "PSW", "correlated_noise": {"smooth": 0.5, "stripes": 0.3}},
    "cloud": {"cirrus": {"level": 20, "filaments": 80}},
    "beams": {
        "real_beams": True,
        "faults": {"beam_width": 1.1, "offsets": {"PLW": ["3 arcsec", "0 arcsec"]}},
    },
    "resolved": {"targets": {"sources": 9, "flux": ["150 mJy", "1.5 Jy"], "size": ["12 arcsec", "1 arcmin"]}},
    "long list": {},
    "lens": {"cluster": CLUSTER, "lens": {"einstein_radius": "35 arcsec"}},
    "many bands": {},
}


def observe(folder, recipe):
    pcatde_dist.mock({"mock": recipe}, folder)
    return tomllib.loads((folder / "config.toml").read_text())


def write_list(path, recipe, arcmin):
    """The brightest galaxies that lie on the map, and not on each other."""
    mock = make_mock(load_settings({"mock": recipe}))
    (x, y, flux, _), (rows, columns) = mock.truth.catalog, mock.bands[0].image.shape
    inside = np.flatnonzero((x > 0) & (x < columns - 1) & (y > 0) & (y < rows - 1))
    listed = inside[np.argsort(-flux[inside, 0])[: LISTED_A_SQUARE_DEGREE * arcmin**2 // 3600]]
    table = Table({"x": x[listed], "y": y[listed]})
    table.remove_rows([later for _, later in KDTree(np.transpose([x, y])[listed]).query_pairs(0.1)])
    table.write(path)
    return str(path)


def write_config(folder, sky, seed, arcmin):
    recipe = {"seed": seed, "size": f"{arcmin} arcmin", "noise": "2 mJy/beam"} | SKIES[sky]
    config = observe(folder, recipe)
    if sky == "long list":
        config["known"] = {"table": write_list(folder / "list.ecsv", recipe, arcmin)}
    for visit in range(1, VISITS if sky == "many bands" else 0):
        again = observe(folder / f"maps{visit}", recipe | {"seeds": {"noise": seed + visit}})
        config["bands"] += [
            band | {"name": f"{band['name']}{visit}", "image": f"maps{visit}/{band['image']}"}
            for band in again["bands"]
        ]
    (path := folder / "fit.toml").write_text(tomli_w.dumps(config))
    return path


def measure(sky, seed, arcmin, folder, patience="20 min"):
    print(f"{sky}, {arcmin} arcmin", flush=True)
    fit, store = write_config(folder, sky, seed, arcmin), folder / "run.zarr"
    print(f"  {pcatde_dist.check(fit).notes[-1]}")
    timed("run to convergence", "run", fit, "--store", store, *settings(max_time=patience))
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
