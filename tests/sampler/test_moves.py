"""Every move keeps a known distribution, and stops keeping it when its Jacobian is wrong."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree

from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.variables import MOVES
from pcatde_dist.sampler import chain
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.moves import linear
from tests.sampler.integration import catalog_statistics, integrate
from tests.sampler.problems import blank_problem, observe, prior_sources, with_hole

CASES = [(move, bands) for move in MOVES for bands in (1, 3) if bands == 3 or "color" not in move]
LIMIT = 4.5  # standard errors, over about 1,500 comparisons


@pytest.fixture(autouse=True)
def short_draws(monkeypatch):
    monkeypatch.setattr(chain, "SWEEPS_A_DRAW", 3)


class Probe(Sampler):
    """Sweeps with one move. `wrong` multiplies its Jacobian by the product of the fluxes, to that power."""

    def __init__(self, problem, move, wrong=0.0, births=True):
        self.move, self.wrong, self.births = move, wrong, births
        super().__init__(problem)

    def _sweep(self, state, setting, rng, tally):
        if self.births and self.move != "birth_death":  # most moves cannot reach every catalogue alone
            super()._sweep(state, setting._replace(moves=np.array([MOVES.index("birth_death")])), rng, tally)
        rules = setting.rules.copy()
        rules["bend"][0, 0] += self.wrong * len(self.problem.bands)
        colors = len(self.problem.bands) - 1
        rules["color_mean"][0, :colors] += self.wrong * self.problem.sources.color_covariance.sum(1)
        super()._sweep(
            state, setting._replace(moves=np.array([MOVES.index(self.move)]), rules=rules), rng, tally
        )


@cache
def small_case(bands, data):
    """A problem and its integrated posterior. Without data that is the prior."""
    rng = np.random.default_rng(bands)
    problem = blank_problem(bands, (5, 6), (1.0 if bands == 1 else 1.6) if data else 1e6, penalty=0.25)
    if data:
        truth = Catalog(
            np.array([1.8, 3.1]), np.array([2.2, 3.0]), np.outer([1.6, 1.3], [1, 0.8, 0.5][:bands])
        )
        problem = observe(problem, truth, rng)
    return problem, integrate(problem, 400_000, rng)


def deviations(sampler, expected, draws):
    """Of a chain's means from the integrated ones, in combined standard errors."""
    state = sampler.start(1, 0)
    state["effort"] *= 8
    state["tile_side"] *= 4  # so that few sweeps cut the small domain
    values, catalogs = sampler.advance(sampler.advance(state, 10)[0], draws)[1]
    found = catalog_statistics(values["n_sources"], *map(np.concatenate, zip(*catalogs, strict=True)))
    names = ("background", "template_amplitude", "fourier_coefficient")
    terms = np.hstack([values[name].reshape(draws, -1) for name in names if name in values])
    for n, column in enumerate(terms.T):
        found |= {f"linear_{n}": column, f"linear_{n}_squared": column**2}
    scores = {}
    for name, (mean, error) in expected.items():
        trace = found[name].astype(float)
        ess = min(float(np.nan_to_num(mixing(trace[None]).ess, nan=draws)), draws)
        scores[name] = (trace.mean() - mean) / np.hypot(error, trace.std() / np.sqrt(ess))
    return scores


def worst(scores):
    return max(map(abs, scores.values()))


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
    monkeypatch.setattr(linear, "DENSE_ORDER", 1)
    problem, expected = small_case(3, True)
    sampler = Sampler(problem)
    assert sampler._linear.octaves
    scores = deviations(sampler, expected, 1500)
    assert worst(scores) < LIMIT, scores


def test_a_gibbs_draw_of_the_wrong_width_is_noticed():
    problem, expected = small_case(3, True)
    sampler = Sampler(problem)
    step = sampler._linear.block.step
    sampler._linear.block.step = lambda state, gradient, noise, *rest: step(
        state, gradient, 0.7 * noise, *rest
    )
    assert worst(deviations(sampler, expected, 600)) > LIMIT


def field_statistics(sources):
    """Sums over sources and over close pairs, for each of 100 parts of a field."""
    log_flux, part = np.log(sources[:, 2:]), (sources[:, :2] // 20).clip(0, 9).astype(int) @ [1, 10]
    colors = log_flux[:, 1:] - log_flux[:, :1]
    columns = [np.ones(len(sources)), log_flux[:, 0], log_flux[:, 0] < 0.2, *colors.T, *colors.T**2]
    sums = [np.bincount(part, column, 100) for column in columns]
    a, b = KDTree(sources[:, :2]).query_pairs(3.5, output_type="ndarray").T
    distance, contrast = np.hypot(*(sources[a, :2] - sources[b, :2]).T), log_flux[a] - log_flux[b]
    for near in (distance < 0.8, distance < 2, distance > 2):
        for weight in (1, np.abs(contrast[:, 0]), np.ptp(contrast, axis=1) + 0.01):
            sums.append(np.bincount(part[a], near * weight, 100) + np.bincount(part[b], near * weight, 100))
    return np.array(sums)


def drift(move, bands, wrong):
    """How far a move takes exact draws of a wide field's prior, in standard errors.

    The likelihood is off, but the proposals keep the scales that they would have with data.
    """
    problem, rng = blank_problem(bands, (200, 200), noise=0.5, penalty=0.0), np.random.default_rng(0)
    if move == "slide":  # it acts only at the edge of the data
        holes = np.nonzero(np.indices((200, 200))[1] % 10 < 5)
        problem = replace(problem, bands=(with_hole(problem.bands[0], *holes), *problem.bands[1:]))
    probe, mean, changes = Probe(problem, move, wrong, births=False), 0.1 * problem.domain.area, []
    state = probe._first_state()
    setting = probe._setting(state)
    probe._population.publish(state["population"], mean, setting.rules)
    setting.canvas.frames["weight_scale"] = 0
    for _ in range(2 if wrong else 6):
        state["sources"] = np.column_stack(prior_sources(problem, rng.poisson(mean), rng))
        before, tally = field_statistics(state["sources"]), state["tally"] * 0
        for _ in range(5):
            probe._sweep(state, setting, rng, tally)
        assert tally[MOVES.index(move), 1] > mean
        changes.append(field_statistics(state["sources"]) - before)
    changes = np.hstack(changes)
    return np.abs(changes.mean(1)) / (changes.std(1) + 1e-3) * np.sqrt(changes.shape[1])


@pytest.mark.parametrize(("move", "bands"), CASES)
def test_a_move_keeps_a_wide_field_of_the_prior(move, bands):
    assert drift(move, bands, 0.0).max() < LIMIT
    assert drift(move, bands, -1.0).max() > LIMIT
