"""Runs on maps whose beams, offsets and pixels are not as stated, without Ray."""

import numpy as np
import pytest

from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.analysis.run import open_run
from pcatde_dist.analysis.stacking import stack_residual
from pcatde_dist.api.opening import hold_run
from pcatde_dist.ensemble.summary import summarize
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.fields.strengths import first_settled
from tests.ensemble.toy import work
from tests.instrument.skies import STARS, settings_of, star, stars

FLUXES = sorted((peak for *_, peak in STARS), reverse=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    first = stars(major=3.3) + stars((4.5, 2), 0.015) + star(24, 42, -50)
    first[20, 5] += 50
    rest = {"run": {"chains": 2, "burn_in": 8, "draws": 40, "catalog_every": 1}}
    store = tmp_path_factory.mktemp("instrument") / "run.zarr"
    held = hold_run(settings_of(first, stars((1.2, -0.5), 0.7), rest=rest), store).coordinator()
    work(held, Sampler(held.problem)).stop("for the test")
    return open_run(store)


def test_each_star_is_one_row_with_its_flux_in_both_bands(run):
    rows = run.condense()
    rows = rows[rows["prevalence"] > 0.9]
    np.testing.assert_allclose([rows["flux_band0"], rows["flux_band1"] / 0.7], [FLUXES] * 2, atol=3)
    for band in run.as_fitted.bands:
        stack = stack_residual(band, run.maps[band.name]["residual"].mean, rows)
        assert stack.sources == 5 and np.abs(stack.residual / stack.error).max() < 4.5


def test_the_beams_and_the_offset_are_in_the_posterior(run):
    posterior = run.tree["posterior"]
    for name, true in (("beam_width", [1.1, 1]), ("offset", [[0, 0], [1.2, -0.5]])):
        mean, sd = (getattr(posterior[name], each)(("chain", "draw")) for each in ("mean", "std"))
        assert (np.abs(mean - true) <= 4 * sd).all() and 0 < sd.max() < 0.02


def test_the_beams_uncertainty_reaches_the_fluxes(run):
    brightest = [[draw.flux[:, 1].max() for draw in chain] for chain in run.chains]
    assert (
        np.corrcoef(np.ravel(brightest), run.tree["posterior"]["beam_width"][..., 1].values.ravel())[0, 1]
        < -0.15
    )


def test_the_summary_and_the_report_show_them(run):
    for text in (str(summarize(run.store)), run_report(run).html()):
        for words in (
            "stated 3 by 3",
            "band1: offset found 1.",
            "glitches: 1, at (5, 20)",
            "negative sources: 1",
        ):
            assert words in text


def test_a_chain_of_sixteen_bands_keeps_its_sources():
    problem = build_problem(
        settings_of(*(stars(scale=0.25 * 0.9**n) for n in range(16)), infer_beam=False)
    ).problem
    sampler = Sampler(problem)
    state = sampler.start(0, 0, first_settled(problem))
    bright = state["flux"][np.argsort(-state["flux"][:, 0])[:5]]
    np.testing.assert_allclose(
        bright.sum(1), 0.25 * np.sum(0.9 ** np.arange(16)) * np.array(FLUXES), rtol=0.25
    )
    assert np.abs(state["linear"]).max() < 1
