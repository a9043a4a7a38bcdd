"""Each feature as a command, start-up included, and as a Python call, with the package imported."""

import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil
import tomli_w

import pcatde_dist
from benchmarks.skies import config
from pcatde_dist.store.writer import StoreWriter
from verification.faults.command import Command, settings

BRIEF = {"chains": 2, "burn_in": 4, "draws": 8}
MEMBER = {"chains": 2, "burn_in": 8, "draws": 16, "catalog_every": 1}


def timed(label, *words, **options):
    """Prints a command's seconds, and the peak memory of its own process and of a chain's."""
    began, peak, chain_peak = time.perf_counter(), 0, 0
    with Command(*words, **options) as command:
        while command.running:
            with suppress(psutil.Error):
                main = psutil.Process(command.process.pid)
                peak = max(peak, main.memory_info().rss)
                actors = [p for p in main.children(recursive=True) if "ChainActor" in " ".join(p.cmdline())]
                chain_peak = max([chain_peak, *(p.memory_info().rss for p in actors)])
            time.sleep(min(0.02 + (time.perf_counter() - began) / 50, 0.25))
        seconds, status = time.perf_counter() - began, command.finish()
        if status not in (0, 3):
            raise RuntimeError(command.output)
    notes = f", a chain {chain_peak / 1e6:.0f} MB" * (chain_peak > 0) + ", not converged" * (status == 3)
    print(f"{label:42} {seconds:7.2f} s {peak / 1e6:5.0f} MB{notes}", flush=True)
    return seconds


def in_python(label, call, *arguments, **options):
    began = time.perf_counter()
    call(*arguments, **options)
    print(f"{label + ', in Python':42} {time.perf_counter() - began:7.2f} s", flush=True)


def overrides(**run):
    return settings(**run)[1::2]


def prepare(folder, recipe):
    (mock := folder / "mock.toml").write_text(tomli_w.dumps(recipe))
    timed("mock", "mock", mock, "--output", folder / "field")
    in_python("mock", pcatde_dist.mock, mock, folder / "again")
    timed("check", "check", fit := folder / "field/config.toml", "--output", folder / "inputs.png")
    in_python("check", pcatde_dist.check, fit, output=folder / "inputs.png")
    return mock, fit


def sample(folder, fit):
    timed("run of 12 draws", "run", fit, "--store", brief := folder / "brief.zarr", *settings(**BRIEF))
    in_python("run of 12 draws", pcatde_dist.run, fit, folder / "again.zarr", overrides(**BRIEF), quiet=True)
    timed("resume for 4 more", "resume", brief, *settings(draws=12))
    in_python("resume for 4 more", pcatde_dist.resume, brief, overrides(draws=16), quiet=True)
    timed(
        "run to convergence",
        "run",
        fit,
        "--store",
        store := folder / "run.zarr",
        *settings(max_time="15 min"),
    )
    opened, size = pcatde_dist.open_store(store), sum(path.stat().st_size for path in store.rglob("*"))
    print(f"  {opened.warmup_draws} + {opened.draws} draws a chain, {size / 1e6:.0f} MB on disk")
    with StoreWriter(store) as writer:
        in_python("a checkpoint", writer.commit, opened.states(), opened.progress)
    return store


def analyze(folder, store):
    timed("status", "status", store)
    in_python("status", pcatde_dist.status, store)
    for name, output in (("condense", folder / "catalog.fits"), ("report", folder / "report.html")):
        timed(name, name, store, "--output", output)
        in_python(name, getattr(pcatde_dist, name), store, output)


def campaigns(folder, mock, fit):
    several = ["--set", "mock.realizations=2", *settings(**MEMBER)]
    timed("campaign of two short fits", "run", mock, "--store", folder / "two", *several)
    timed("pool", "pool", folder / "two")
    in_python("pool", pcatde_dist.pool, folder / "two")
    once = "inject.realizations=1"
    timed("inject once", "inject", fit, "--store", folder / "injected", "--set", once, *settings(**MEMBER))
    in_python(
        "inject once", pcatde_dist.inject, fit, folder / "more", [once, *overrides(**MEMBER)], quiet=True
    )


def every_feature(folder, recipe):
    for module in ("api.check", "api.mock", "api.pool", "api.report", "api.single"):
        import_module(f"pcatde_dist.{module}")
    mock, fit = prepare(folder, recipe)
    analyze(folder, sample(folder, fit))
    campaigns(folder, mock, fit)
    return fit


def small(seed):
    with tempfile.TemporaryDirectory() as name:
        timed("--help", "--help")
        fit = every_feature(folder := Path(name), config(seed, bands=3, noise=2))
        words = "run", fit, "--store", folder / "cold.zarr", *settings(**BRIEF)
        timed("run of 12 draws, cold", *words, environment={"PCATDE_CACHE_DIR": str(folder / "kernels")})


def large(seed):
    with tempfile.TemporaryDirectory() as name:
        every_feature(Path(name), config(seed, bands=3, noise=2, arcmin=60))
