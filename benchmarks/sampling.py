"""One chain, in this process."""

import time
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.skies import config
from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model.beam import GaussianBeam, ImageBeam
from pcatde_dist.model.render import render_sources
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.precompile import precompile
from pcatde_dist.sampler.registry import MOVES
from pcatde_dist.sampler.tuning import retune

CASES = {
    "one band": {},
    "one band, shallow": {"noise": 6},
    "one band, order 5": {"order": 5},
    "one band, order 15": {"order": 15},
    "one band, default priors": {"paper": False},
    "three bands": {"bands": 3, "noise": 2},
    "three bands, default priors": {"bands": 3, "noise": 2, "paper": False},
    "one band, 30 arcmin, order 45": {"arcmin": 30, "order": 45},
    "three bands, 30 arcmin, default priors": {"bands": 3, "noise": 2, "arcmin": 30, "paper": False},
}


def problem_of(seed, **keys):
    return build_problem(make_mock(load_settings(config(seed, **keys))).settings).problem


def tuned(problem):
    """A chain after its start and six draws."""
    sampler = Sampler(problem)
    state = sampler.start(1, 0)
    for draws in (2, 4):
        (state,) = retune(problem, [sampler.advance(state, draws)[0]])
    return sampler, state


def draw_time(sampler, state, least=1):
    """Wall seconds a draw and a proposal, over at least that many seconds."""
    began, draws = time.perf_counter(), 0
    while time.perf_counter() - began < least:
        state, draws = sampler.advance(state, 4)[0], draws + 4
    seconds = time.perf_counter() - began
    return seconds / draws, seconds / sum(state[f"step.{move}"]["proposed"] for move in MOVES)


def show(label, sampler, state):
    draw, proposal = draw_time(sampler, state)
    times = f"{1e3 * draw:7.1f} ms a draw {1e9 * proposal:5.0f} ns a proposal"
    print(f"{label:44} {len(state['x']):6} sources {times}")


@threadpool_limits.wrap(1)
def cases(seed):
    precompile()
    for label, keys in CASES.items():
        show(label, *tuned(problem_of(seed, **keys)))


@threadpool_limits.wrap(1)
def beams(seed):
    """One sky, seen through each beam. The windows are those of the faintest and the brightest sources."""
    mock, rng = make_mock(load_settings(config(seed))), np.random.default_rng(seed)
    problem, offsets, core = (
        build_problem(mock.settings).problem,
        np.arange(-32, 33) / 4,
        GaussianBeam.circular(3),
    )
    x, y = offsets, offsets[:, None]
    ring = 0.02 * np.exp(-0.5 * (np.hypot(x, y) - 4) ** 2) * (1 + 0.5 * np.cos(3 * np.arctan2(y, x)))
    sky = mock.truth.catalog.take(mock.truth.catalog.flux[:, 0] > 1)
    for label, beam in {
        "circular Gaussian": core,
        "elliptical Gaussian": GaussianBeam(core.covariance[0, 0] * np.array([[1, 0.3], [0.3, 0.8]])),
        "image with a lopsided ring": ImageBeam(core(x, y) + ring, 0.25),
    }.items():
        blank = replace(problem, bands=(replace(problem.bands[0], beam=beam),))
        image = render_sources(blank, sky)[0] + rng.normal(0, problem.bands[0].error)
        sampler, state = tuned(replace(blank, bands=(replace(blank.bands[0], image=image),)))
        widths = sampler.workspace.residual.flat.layouts["width"][0]
        show(f"{label}, {widths[0]:.0f} to {widths.max():.0f} pixels", sampler, state)
