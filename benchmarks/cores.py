"""What a second core gives: to one chain as a thread, and to a second chain."""

import os
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

import pcatde_dist
from benchmarks.commands import timed
from benchmarks.sampling import draw_time, problem_of, tuned
from benchmarks.skies import config
from pcatde_dist.sampler.chain import Sampler
from verification.faults.command import settings

LARGE = {"bands": 3, "noise": 2, "arcmin": 60}
THREADED = {
    "the paper's priors": {},
    "default priors": {"paper": False},
    "the paper's priors and order 90": {"order": 90},
}
COMMANDS = {
    "two chains of 10 arcmin": (10, {"chains": 2, "burn_in": 64, "draws": 5000}),
    "one chain of 60 arcmin": (60, {"chains": 1, "burn_in": 32, "draws": 320}),
}


def gains(seed):
    threads(seed)
    whole_commands(seed)


def threads(seed):
    for label, keys in THREADED.items():
        with threadpool_limits(1):
            one, state = tuned(problem := problem_of(seed, **LARGE | keys))
            two = Sampler(problem, threads=2)
            ratios = sorted(draw_time(one, state)[0] / draw_time(two, state, 2)[0] for _ in range(5))
        spread = f"{ratios[2]:.2f} times one, from {ratios[0]:.2f} to {ratios[-1]:.2f}"
        print(f"two threads on 60 arcmin, {label}: {spread}", flush=True)


def whole_commands(seed):
    cores = sorted(os.sched_getaffinity(0))
    for label, (arcmin, run) in COMMANDS.items():
        with tempfile.TemporaryDirectory() as name:
            (fit,) = pcatde_dist.mock(config(seed, **LARGE | {"arcmin": arcmin}), Path(name, "field"))
            one, two = (
                timed(
                    f"{label}, cores: {count}",
                    *("run", fit, "--store", Path(name, f"{count}.zarr"), *settings(**run)),
                    prefix=["taskset", "--cpu-list", ",".join(map(str, cores[:count]))],
                )
                for count in (1, 2)
            )
        print(f"{label}, start-up included: {one / two:.2f} times one core", flush=True)
