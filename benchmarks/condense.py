"""Condensing, as draws and sources grow.

The draws are made up, so no sampler runs. They have the crowding of a deep SPIRE map, and their
faint sources wander and come and go. The command's time includes
start-up, reading, the model maps and writing.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pcatde_dist.analysis.condensing import condense_draws
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Domain, Problem, SourcePrior
from pcatde_dist.render.catalogs import Renderer
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.writer import StoreWriter

CASES = [(1000, 500, 1), (4000, 500, 1), (4000, 500, 3), (16000, 500, 1), (1000, 8000, 1)]
CHAINS = 4


def made_up(rng, draws, sources, bands):
    side = round(100 * (sources / 500) ** 0.5)
    flat = np.ones((side, side))
    problem = Problem(
        tuple(Band(f"B{b}", flat, flat, GaussianBeam.circular(3.0)) for b in range(bands)),
        Domain.around(flat > 0, 0),
        SourcePrior(3.0, 3.0, 0.0),
    )
    flux = 3 * (1 + rng.pareto(2, sources))
    home = rng.uniform(0, side - 1, (2, sources))

    def draw():
        at = home + rng.normal(size=home.shape) * 2.5 / flux
        elsewhere = rng.random(sources) < (2.5 / flux) ** 2
        at[:, elsewhere] = rng.uniform(0, side - 1, (2, elsewhere.sum()))
        fluxes = flux[:, None] * rng.lognormal(0, 1 / flux[:, None], (sources, bands))
        return Catalog(*at.astype(np.float32), fluxes.astype(np.float32))

    return problem, [[draw() for _ in range(draws // CHAINS)] for _ in range(CHAINS)]


def write_store(path, rng, problem, chains):
    leading = len(chains), len(chains[0])
    values = {
        name: rng.random((*leading, *variable.shape)).astype(variable.dtype)
        for name, variable in variables(problem).items()
    }
    values["n_sources"][:] = len(chains[0][0].x)
    with StoreWriter(path) as writer:
        writer.create(problem, variables(problem), {}, len(chains))
        writer.append(values)
        for chain, catalogs in enumerate(chains):
            writer.append_catalogs(chain, range(len(catalogs)), catalogs)
        writer.commit()


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def cases(seed):
    rng = np.random.default_rng(seed)
    pcatde = Path(sys.executable).with_name("pcatde")
    print("draws  sources  bands  condensing, s  us a source  pcatde condense, s")
    for draws, sources, bands in CASES:
        problem, chains = made_up(rng, draws, sources, bands)
        alone = seconds(condense_draws, problem, chains)
        Renderer(problem)(chains[0][0])  # compiled here, if it has not been
        with TemporaryDirectory() as folder:
            write_store(f"{folder}/run.zarr", rng, problem, chains)
            command = [pcatde, "condense", "run.zarr", "--output", "catalog.fits"]
            whole = seconds(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        each = 1e6 * alone / draws / sources
        print(f"{draws:5} {sources:8} {bands:6} {alone:14.2f} {each:12.2f} {whole:19.2f}")
