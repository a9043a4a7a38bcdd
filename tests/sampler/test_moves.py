"""Every move keeps a known distribution, and stops keeping it when its Jacobian is wrong."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pcatde_dist.model.state import Sources
from pcatde_dist.sampler import chain
from pcatde_dist.sampler.update import Turn
from verification.probes import Probe
from verification.problems import blank_problem, prior_sources, with_hole
from verification.small_posteriors import (
    CASES,
    LIMIT,
)


@pytest.fixture(autouse=True)
def short_draws(monkeypatch):
    monkeypatch.setattr(chain, "SWEEPS_A_DRAW", 3)


def field_statistics(state):
    """Sums over sources and over close pairs, for each of 100 parts of a field."""
    places = np.column_stack([state["x"], state["y"]])
    log_flux, part = np.log(state["flux"]), (places // 20).clip(0, 9).astype(int) @ [1, 10]
    colors = log_flux[:, 1:] - log_flux[:, :1]
    columns = [np.ones(len(places)), log_flux[:, 0], log_flux[:, 0] < 0.2, *colors.T, *colors.T**2]
    sums = [np.bincount(part, column, 100) for column in columns]
    a, b = KDTree(places).query_pairs(3.5, output_type="ndarray").T
    distance, contrast = np.hypot(*(places[a] - places[b]).T), log_flux[a] - log_flux[b]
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
    probe, mean, changes = Probe(problem, move, wrong, beside=()), 0.1 * problem.domain.area, []
    state = probe.completed({"mean_count": mean, "error_scale": np.full(bands, np.inf)})
    probe.workspace.rebuild(state)
    for _ in range(2 if wrong else 6):
        catalog = prior_sources(problem, rng.poisson(mean), rng)
        state |= Sources(
            *map(np.ascontiguousarray, catalog[:3]), np.zeros(len(catalog.x), np.int32)
        )._asdict()
        before = field_statistics(state)
        state[f"step.{move}"]["accepted"] = 0
        for n in range(5):
            probe.sources.step(state, probe.workspace, rng, Turn(n, ends_draw=n == 4))
        assert state[f"step.{move}"]["accepted"] > mean
        changes.append(field_statistics(state) - before)
    changes = np.hstack(changes)
    return np.abs(changes.mean(1)) / (changes.std(1) + 1e-3) * np.sqrt(changes.shape[1])


@pytest.mark.parametrize(("move", "bands"), CASES)
def test_a_move_keeps_a_wide_field_of_the_prior(move, bands):
    assert drift(move, bands, 0.0).max() < LIMIT
    assert drift(move, bands, -1.0).max() > LIMIT
