"""The draws of the beams and the offsets keep the posterior."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.filters import Transfer
from pcatde_dist.model.optics import reshaped
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.posterior import log_posterior
from pcatde_dist.model.render import render_points
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.optics.lines import FieldsFollow, FieldsHeld
from pcatde_dist.sampler.optics.peak_fluxes import PeakFluxes
from verification.gaussian_fields import strong_fields, with_fields
from verification.problems import blank_problem, observe, with_optics

ROUNDING = 0.05
HIGH_PASS = Transfer(K := np.arange(0, 0.5, 0.005), 1 - np.exp(-((K / 0.1) ** 2)))


@cache
def typical():
    problem = replace(blank_problem(3, (10, 12)), inferred={"error_scale": ("a", "c")})
    catalog = Catalog(np.array([3.6]), np.array([6.0]), np.full((1, 3), 40.0))
    sampler = Sampler(
        problem := with_optics(with_fields(observe(problem, catalog, np.random.default_rng(0))))
    )
    return sampler, sampler.advance(sampler.start(0, 0, strong_fields(problem)), 3)[0]


@pytest.mark.parametrize("lines", [FieldsHeld, FieldsFollow])
@pytest.mark.parametrize("only_lobes", [False, True])
def test_a_draw_is_reversible_under_the_posterior(lines, only_lobes):
    """From z to z' in a unit normal, the noise that leads back is known, and so is the ratio."""
    (sampler, first), rng = typical(), np.random.default_rng(1)
    moving = OpticsTerms(sampler.problem).is_lobe | (not only_lobes)

    def drawn(state, noise):
        sampler.workspace.rebuild(state := sampler.completed(state))
        sampler.workspace.derived(lines).draw(state, SimpleNamespace(standard_normal=lambda n: noise), moving)
        return state

    noise = rng.standard_normal(moving.sum())
    moved = drawn(first, noise)
    kept = sampler.workspace.residual.chi2()
    sampler.workspace.rebuild(moved)
    np.testing.assert_allclose(kept, sampler.workspace.residual.chi2(), rtol=1e-4)
    # A draw is linear in its noise, so the noise that would return to the start can be solved for.
    center = drawn(moved, 0 * noise)["optics"][moving]
    columns = np.transpose([drawn(moved, unit)["optics"][moving] - center for unit in np.eye(len(noise))])
    back = np.linalg.solve(columns, first["optics"][moving] - center)
    np.testing.assert_allclose(drawn(moved, back)["field"], first["field"], atol=2e-3)

    def imbalance(**changes):
        before, after = (log_posterior(sampler.problem, state | changes) for state in (first, moved))
        return abs(after - back @ back / 2 - before + noise @ noise / 2)

    assert imbalance() < ROUNDING < imbalance(error_scale=0.2 * first["error_scale"]) / 2
    assert (moved["optics"] != first["optics"]).tolist() == moving.tolist()


def test_a_scaling_of_the_peaks_fluxes_has_the_posteriors_ratio(monkeypatch):
    (sampler, first), ratios = typical(), []
    monkeypatch.setattr(metropolis, "accepts", lambda log_ratio, rng: not ratios.append(log_ratio))
    more = {"x": [3.9], "y": [6.3], "flux": [[5.0, 4, 3]], "identity": np.zeros(1, np.int32)}
    first = first | {name: np.concatenate([first[name], values]) for name, values in more.items()}

    def scaled(noise):
        (workspace := sampler.workspace).rebuild(state := sampler.completed(first))
        rng = SimpleNamespace(standard_normal=lambda: noise)
        workspace.derived(PeakFluxes).scale(state, workspace.derived(FieldsFollow), 0, rng)
        kept = workspace.residual.chi2()
        workspace.rebuild(state)
        np.testing.assert_allclose(kept, workspace.residual.chi2(), rtol=1e-3)
        factors = state["flux"][:, 0] / first["flux"][:, 0]
        return log_posterior(sampler.problem, state) + noise**2 / 2 - ratios[-1], factors[factors != 1]

    # Along the ray, the density over the proposal's and the ratio must be the same everywhere.
    found = [scaled(noise) for noise in (-1.5, 0.3, 2.0)]
    assert len(found[0][1]) > 1
    assert np.ptp([value + np.log(factors[1:]).sum() for value, factors in found]) < ROUNDING / 5
    assert np.ptp([value for value, _ in found]) > ROUNDING


def test_the_fields_let_the_terms_move_further():
    sampler, state = typical()
    sampler.workspace.rebuild(sampler.completed(state))
    held, following = (
        sampler.workspace.derived(each).precision(np.ones(3)) for each in (FieldsHeld, FieldsFollow)
    )
    assert following.trace() < held.trace() / 1.5


@pytest.mark.parametrize("b", [0, 1], ids=["keeps its sum", "keeps its peak"])
@pytest.mark.parametrize("transfer", [None, HIGH_PASS], ids=["plain", "filtered"])
def test_the_terms_are_a_small_change_of_beam_and_offset(b, transfer):
    problem = with_optics(blank_problem(3, (40, 40)))
    problem = replace(problem, bands=tuple(replace(band, transfer=transfer) for band in problem.bands))
    band, terms = problem.bands[b], OpticsTerms(problem)
    values = 0.1 * ~terms.is_lobe
    change = (terms.parameters(values) - terms.parameters(0 * values))[b]
    beam = reshaped(band.beam, change[:4])
    beam = beam.times(band.beam.integral / beam.integral if band.optics.keeps_sum else 1)
    x, y, flux = band.optics.x, band.optics.y, band.optics.flux
    moved = x + change[4], y + change[5], flux
    point = render_points(replace(band, beam=beam), *(each[:1] for each in moved))
    expected = point + render_points(band, *(each[1:] for each in moved)) - render_points(band, x, y, flux)
    np.testing.assert_allclose(terms.render(b, values), expected, atol=0.03 * np.abs(expected).max())
