"""One chain's time and memory as the map grows, with the diffuse field at one angular resolution."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.sampling import draw_time, problem_of, tuned
from pcatde_dist.sampler.precompile import precompile

ARCMIN = (15, 30, 60, 120, 240)
ORDERS_AN_ARCMIN = 1.5


@threadpool_limits.wrap(1)
def measure(problem):
    began = time.perf_counter()
    sampler, state = tuned(problem)
    start = time.perf_counter() - began
    seconds = draw_time(sampler, state)[0]
    # getrusage would count the parent's peak too.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return len(state["x"]), start, seconds, peak / 1e3


def growth(seed):
    precompile()
    print("arcmin  order  sources  start, s  a draw, ms  a draw and square degree, ms  peak, MB")
    for diffuse in (False, True):
        for arcmin in ARCMIN:
            order = round(ORDERS_AN_ARCMIN * arcmin) if diffuse else 0
            problem = problem_of(seed, bands=3, noise=2, arcmin=arcmin, order=order)
            with ProcessPoolExecutor(1, get_context("spawn")) as alone:
                sources, start, seconds, peak = alone.submit(measure, problem).result()
            times = f"{start:9.1f} {1e3 * seconds:11.0f} {1e3 * seconds * (60 / arcmin) ** 2:29.0f}"
            print(f"{arcmin:6} {order:6} {sources:8} {times} {peak:9.0f}", flush=True)
