"""Each move of resolved sources keeps exact draws of the posterior."""

from importlib import import_module

import numpy as np
import pytest

from pcatde_dist.model import ellipses
from pcatde_dist.model.hyperpriors import RESOLVED_COUNT_SHAPE
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved import abundance
from pcatde_dist.sampler.resolved.decide import play
from pcatde_dist.sampler.resolved.marginal import marginals
from pcatde_dist.sampler.resolved.offer import Round
from pcatde_dist.sampler.resolved.update import MOVES
from verification.populations import (
    draw_resolved,
)
from verification.problems import COLOR_COVARIANCE
from verification.wide_field import draw_sky, wide_field

LIMIT = 4.2  # standard errors


def posterior_draw(rng, draws_means):
    """The truth is one, and its residual is noise. So no data need be made."""
    sampler, state = wide_field()
    residual = sampler.workspace.residual
    sd = residual.field_maps.fields.sd
    if draws_means:  # else the move must hold them
        scale = sampler.problem.resolved.counts / RESOLVED_COUNT_SHAPE
        state = state | {"resolved_counts": rng.gamma(RESOLVED_COUNT_SHAPE, scale)}
    state = state | draw_sky(sampler.problem, state, rng).as_state()
    state["remembered"] = draw_resolved(sampler.problem, state, COLOR_COVARIANCE, rng).vectors()
    state["field"] = (sd * rng.standard_normal(sd.shape)).astype(np.float32)
    for weighted, weights in zip(residual.weighted, residual.weights, strict=True):
        weighted[:] = np.sqrt(weights) * rng.standard_normal(weights.shape)
    return state


def statistics(state):
    sources, residual = Shaped.of(state), wide_field()[0].workspace.residual
    resolved, log_flux = Shaped.resolved(state), np.log(sources.flux)
    apart = np.hypot(resolved.x[:, None] - sources.x, resolved.y[:, None] - sources.y)
    roots = np.sqrt(state["resolved_counts"])
    excess = np.sqrt(abundance.by_size(wide_field()[0].problem, sources).sum(0)) - roots
    sums = [
        *resolved.shape.T,
        *np.square(resolved.shape).T,
        *np.log(resolved.flux).T,
        *log_flux.T,
        np.ptp(log_flux, axis=1),
        log_flux[sources.identity > 0],
        resolved.identity > 0,
        *roots,
        *excess,
        *excess**2,
    ]
    fit = residual.chi2().sum() + np.sum(
        np.square(state["field"] / residual.field_maps.fields.sd), dtype=float
    )
    return np.array([len(sources.x), len(resolved.x), np.sum(apart < 2), fit, *map(np.sum, sums)])


def drift(move, repeats, rounds=3, is_exact=True, draws_means=False):
    """How far some rounds take exact draws, in standard errors; and how many rounds moved."""
    (sampler, _), rng, changes, moved = wide_field(), np.random.default_rng(0), [], []
    for _ in range(repeats):
        state = posterior_draw(rng, draws_means)
        before = statistics(state)
        for marginal in sampler.workspace.derived(marginals):
            marginal.forget()
            for _ in range(rounds):
                at = Round(sampler.problem, state, marginal, 0.5, rng)
                moved.append(
                    isinstance(outcome := play(at, move, sampler.workspace.residual, is_exact), dict)
                )
                state |= outcome if moved[-1] else {}
        changes.append(statistics(state) - before)
    return np.max(np.abs(np.mean(changes, 0)) / (np.std(changes, 0) + 1e-6)) * repeats**0.5, np.sum(moved)


def offer_of(name):
    return import_module(f"pcatde_dist.sampler.resolved.{name}").offer


@pytest.mark.parametrize("name", MOVES)
def test_a_move_keeps_the_posterior_and_fails_with_a_wrong_jacobian(name, monkeypatch):
    monkeypatch.setattr("pcatde_dist.sampler.resolved.trade.BRIGHT", 0.5)  # this field has few bright pairs
    monkeypatch.setattr("pcatde_dist.sampler.resolved.fuse.BRIGHT", 0.5)
    power = 8 if name == "trade" else 3  # about the power in that move's true Jacobian

    def wrong(at, present):
        if offer := offer_of(name)(at, present):
            of_flux = np.zeros(offer.log_density.size)
            of_flux[offer.option] = np.log(offer.sources.flux[:, 0])  # of each option's last source
            return offer._replace(
                log_density=offer.log_density - power * of_flux.reshape(offer.log_density.shape)
            )

    rounds = {"absorb": 15, "trade": 20, "reshape": 6, "fuse": 8}.get(name, 3)  # which move little at a time
    z, moved = drift(offer_of(name), 100, rounds, draws_means=name == "swell")
    assert z < LIMIT and moved > 200
    assert drift(wrong, 30, rounds, draws_means=name == "swell")[0] > LIMIT


def test_swelling_keeps_the_mean_numbers_and_fails_if_their_tries_are_too_high(monkeypatch):
    assert drift(offer_of("swell"), 400, draws_means=True)[0] < LIMIT
    draw_means = abundance.draw_means
    monkeypatch.setattr(abundance, "draw_means", lambda *given: 1.5 * draw_means(*given))
    assert drift(offer_of("swell"), 200, draws_means=True)[0] > LIMIT


def test_a_round_fails_without_the_chance_of_going_back():
    assert drift(offer_of("reshape"), 40, 8, is_exact=False)[0] > LIMIT


def test_fusing_fails_if_one_kind_has_twice_its_density(monkeypatch):
    monkeypatch.setattr("pcatde_dist.sampler.resolved.fuse.BRIGHT", 0.5)
    log_volume = ellipses.log_volume
    monkeypatch.setattr(ellipses, "log_volume", lambda shape: log_volume(shape) + np.log(2))
    assert drift(offer_of("fuse"), 100, 8)[0] > LIMIT
