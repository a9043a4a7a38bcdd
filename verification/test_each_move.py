"""Each move alone keeps an integrated distribution, and stops keeping it when its Jacobian is wrong."""

import pytest

from pcatde_dist.sampler import chain
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse import update as diffuse
from pcatde_dist.sampler.diffuse.block import LinearBlock
from verification.probes import Probe
from verification.small_posteriors import (
    CASES,
    LIMIT,
    OTHER_MOVES,
    deviations,
    is_of_colors,
    small_case,
    worst,
)


@pytest.fixture(autouse=True)
def short_draws(monkeypatch):
    monkeypatch.setattr(chain, "SWEEPS_A_DRAW", 3)


@pytest.mark.parametrize("data", [False, True], ids=["prior", "posterior"])
@pytest.mark.parametrize(("move", "bands"), CASES)
def test_a_move_keeps_a_small_distribution(move, bands, data):
    problem, expected = small_case(bands, data)
    assert expected["none"][0] > 0.01
    scores = deviations(Probe(problem, move), expected, 1200)
    assert worst(scores) < LIMIT, scores
    wrong = 20 if move in ("pair", "recolor_pair", "exchange") else -3  # these can only even a pair out
    draws = 2400 if move == "recolor_pair" else 600  # whose effect is the faintest
    assert worst(deviations(Probe(problem, move, wrong), expected, draws)) > LIMIT


@pytest.mark.parametrize("bands", [1, 3])
def test_all_moves_together_give_the_integrated_posterior(bands):
    problem, expected = small_case(bands, True)
    scores = deviations(Sampler(problem), expected, 5000)
    assert worst(scores) < LIMIT, scores


def test_the_octaves_give_the_integrated_posterior_with_sources(monkeypatch):
    monkeypatch.setattr(chain, "SWEEPS_A_DRAW", 4)
    monkeypatch.setattr(diffuse, "DENSE_ORDER", 1)
    problem, expected = small_case(3, True)
    sampler = Sampler(problem)
    scores = deviations(sampler, expected, 1500)
    assert sampler.workspace.derived(diffuse.choose_scheme).octaves
    assert worst(scores) < LIMIT, scores


@pytest.mark.parametrize("move", ["birth_death", "split_merge", "recolor", "recolor_pair"])
def test_colors_may_be_proposed_from_another_gaussian_than_their_prior(move):
    problem, expected = small_case(3, False)
    scores = deviations(Probe(problem, move, proposal_shift=0.2), expected, 500)
    assert worst(scores) < LIMIT, scores


@pytest.mark.parametrize("move", OTHER_MOVES)
def test_a_move_keeps_the_posterior_of_known_sources(move):
    problem, expected = small_case(3 if is_of_colors(move) else 1, True, known=True)
    scores = deviations(Probe(problem, move, beside=("birth_death", "single")), expected, 800)
    assert worst(scores) < LIMIT, scores
    # Jumps barely touch known sources, so their control is a wrong prior for the blind ones beside them.
    control = {"wrong": -3} if move in ("split_merge", "birth_death") else {"wrong_for_known": True}
    wrong = Probe(problem, move, beside=("birth_death", "single"), **control)
    assert worst(deviations(wrong, expected, 400)) > LIMIT


def test_a_gibbs_draw_of_the_wrong_width_is_noticed(monkeypatch):
    (problem, expected), step = small_case(3, True), LinearBlock.step

    def too_narrow(block, state, gradient, noise, *rest):
        return step(block, state, gradient, 0.7 * noise, *rest)

    monkeypatch.setattr(LinearBlock, "step", too_narrow)
    assert worst(deviations(Sampler(problem), expected, 600)) > LIMIT
