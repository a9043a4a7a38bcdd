"""The default model: its pilot chain, and then one chain's time and memory."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.area import measure
from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.sampler.precompile import precompile

CASES = {
    "one band": {"bands": "PSW"},
    "one band, smooth noise": {"bands": "PSW", "correlated_noise": {"smooth": 1}},
    "three bands": {},
    "three bands, filaments": {"cirrus": {"level": 20, "filaments": 80}},
    "three bands, 30 arcmin": {"size": "30 arcmin"},
}


def cases(seed):
    precompile()
    print(f"{'':24} sources  pilot and start, s  a draw, ms  peak, MB")
    for label, recipe in CASES.items():
        mock = make_mock(load_settings({"mock": {"seed": seed, "noise": "2 mJy/beam"} | recipe}))
        with ProcessPoolExecutor(1, get_context("spawn")) as alone:
            sources, start, seconds, peak = alone.submit(
                measure, build_problem(mock.settings).problem
            ).result()
        print(f"{label:24} {sources:7} {start:19.0f} {1e3 * seconds:11.0f} {peak:9.0f}", flush=True)
