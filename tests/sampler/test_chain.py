from dataclasses import replace

import numpy as np
import pytest

from pcatde_dist.model.catalog import Catalog
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.registry import MOVES
from pcatde_dist.sampler.sources.tiling import Tiling, _block_counts
from pcatde_dist.sampler.tuning import retune
from verification.integration import linear_model
from verification.problems import blank_problem, crowded_problem, observe, with_fourier


def assert_same(one, other):
    assert one.keys() == other.keys()
    for name in one.keys() - {"time"}:
        assert (one[name].shape, one[name].tobytes()) == (other[name].shape, other[name].tobytes()), name


@pytest.mark.parametrize("order", [2, 18])
def test_draws_do_not_depend_on_how_they_are_split_or_on_what_ran_between(order):
    inferred = dict.fromkeys(("slope", "color_correlation", "fourier_rms", "fourier_index"), ())
    inferred |= {
        "color_ratio": ("b",),
        "color_dex": ("c",),
        "fourier_color": ("b", "c"),
        "error_scale": ("a",),
    }
    problem = replace(with_fourier(crowded_problem(3, (24, 30)), order=order), inferred=inferred)
    sampler, other = Sampler(problem), Sampler(problem)
    start = sampler.start(5, 1)
    kept = {name: value.copy() for name, value in start.items()}
    end, whole = sampler.advance(start, 6)
    assert_same(start, kept)

    other.advance(other.start(5, 2), 2)
    assert_same(other.start(5, 1), start)
    middle, first = other.advance(start, 2)
    again, second = Sampler(problem).advance(middle, 4)
    assert_same(again, end)
    assert_same(
        {name: np.concatenate([v, second.values[name]]) for name, v in first.values.items()}, whole.values
    )


@pytest.mark.parametrize("bands", [1, 3])
def test_threads_change_no_draw(bands):
    problem = crowded_problem(bands, (200, 420))
    if bands == 3:
        problem = replace(with_fourier(problem, order=60), inferred={"fourier_rms": ()})
    one, three = Sampler(problem), Sampler(problem, threads=3)
    start = one.start(0, 0)
    assert_same(three.advance(start, 2)[0], one.advance(start, 2)[0])
    assert _block_counts(420, 200, int(start["tile_side"]), three.workspace.derived(Tiling)._gap)[0] > 2


def test_chains_and_seeds_start_apart():
    sampler = Sampler(crowded_problem(1, (30, 30)))
    fluxes = {sampler.start(seed, chain)["flux"].sum() for seed in (0, 1) for chain in (0, 1)}
    assert len(fluxes) == 4


@pytest.mark.parametrize("flux", [30, 3e3, 3e5])
def test_a_bright_star_starts_as_one_source(flux):
    star = Catalog(np.array([11.3]), np.array([17.6]), flux * np.array([[1, 0.4, 0.9]]))
    problem = blank_problem(3, (30, 30), penalty=3.0)
    sampler = Sampler(observe(problem, star, np.random.default_rng(0)))
    for chain in range(4):
        found = sampler.advance(sampler.start(0, chain), 20)[1].catalogs[-1].flux
        np.testing.assert_allclose(found[found[:, 0].argmax()], star.flux[0], rtol=0.01, atol=10)


def test_marginalizing_gives_the_ridge_solution():
    problem = crowded_problem(3, (10, 12))
    sampler = Sampler(problem)
    state = sampler.completed({})
    sampler.workspace.rebuild(state)
    sampler._marginalize(state)
    design, means, variances = linear_model(problem)
    data, weight = (
        np.concatenate([getattr(b, name)[b.usable] for b in problem.bands]) for name in ("image", "weight")
    )
    ridge = np.linalg.solve(
        design.T * weight @ design + np.diag(1 / variances), design.T @ (weight * data) + means / variances
    )
    np.testing.assert_allclose(state["linear"], ridge, atol=1e-4)


def test_tuning_brings_acceptance_to_its_aim_and_proposals_to_the_sources():
    problem = crowded_problem(1, (40, 40))
    sampler = Sampler(problem)
    states = [sampler.start(0, chain) for chain in range(2)]
    for state in states:
        for move in MOVES:
            state[f"step.{move}"]["size"] *= 0.2
    for _ in range(7):
        states = retune(problem, [sampler.advance(state, 5)[0] for state in states])
    np.testing.assert_array_equal(states[0]["proposal_density"], states[1]["proposal_density"])
    assert states[0]["proposal_density"].max() > 3 * states[0]["proposal_density"].min() > 0
    np.testing.assert_allclose(
        sampler.advance(states[0], 10)[1].values["acceptance"][:, :2].mean(0), 0.3, atol=0.05
    )
