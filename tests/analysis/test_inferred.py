"""A run with known sources, confusion and inferred priors, from the real sampler."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from regions import Regions

from pcatde_dist.analysis.components import model_draws
from pcatde_dist.analysis.counts import inferred_counts
from pcatde_dist.analysis.export import write_catalog
from pcatde_dist.analysis.flags import Flag
from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.analysis.run import open_run
from pcatde_dist.model.problem import KnownSources
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.writer import StoreWriter
from tests.analysis.examples import SKY, rich_problem, true_parts

NAMES = ('=cmd|"x",1', "\u03b2 And} # <b>;\nbox(1,1,1,1)")  # the second is not really there
ERROR_SCALE = 2


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    problem, rng = rich_problem(), np.random.default_rng(0)
    for band, *parts in zip(problem.bands, *true_parts(problem), strict=True):
        band.image[:] = sum(parts) + ERROR_SCALE * band.error * rng.normal(size=band.image.shape)
    places = np.array([[30.3, 25.6, 0.1, np.log(30), 1], [40, 15, 0.1, 0, 0.3]])
    problem = replace(
        problem,
        sources=replace(
            problem.sources, min_flux=6, penalty=0, breaks=(20,), later_slopes=(3,), confusion_flux=1
        ),
        known=KnownSources(NAMES, *places.T),
        inferred={"slope": (), "fourier_color": ("PLW",), "error_scale": ("PSW", "PLW")},
    )
    sampler, path = Sampler(problem), tmp_path_factory.mktemp("inferred") / "run.zarr"
    chains = [sampler.advance(sampler.advance(sampler.start(1, k), 30)[0], 40)[1] for k in range(2)]
    with StoreWriter(path) as writer:
        writer.create(problem, variables(problem), {}, 2)
        writer.append({name: np.array([chain.values[name] for chain in chains]) for name in chains[0].values})
        for k, chain in enumerate(chains):
            writer.append_catalogs(k, range(0, 40, 2), chain.catalogs[::2])
        writer.commit()
    return open_run(path)


def test_the_rendered_draws_have_the_chi2_that_the_sampler_stored(run):
    chi2 = [
        [
            np.nansum(((band.image - parts.sum(0)) / band.error) ** 2)
            for band, parts in zip(run.problem.bands, draw, strict=True)
        ]
        for draw in model_draws(run.store, 40)
    ]
    np.testing.assert_allclose(chi2, run.store.array("sample_stats/chi2")[:, ::2].reshape(-1, 2), rtol=1e-4)


def test_the_measures_see_the_sources_that_are_counted(run):
    counted = [[len(draw.x) for draw in chain] for chain in run.chains]
    np.testing.assert_array_equal(counted, run.store.array("posterior/n_sources")[:, ::2])
    assert sum(map(len, run.catalogs())) > np.sum(counted)


def test_known_sources_keep_their_rows_beside_the_blind_ones(run):
    table = run.condense(min_prevalence=0.9)
    assert list(table["id"]) == ["pcat_1", NAMES[0], "pcat_3", NAMES[1]]
    assert list(table["known"]) == [False, True, False, True]
    stored = np.median(run.store.array("posterior/known_flux")[:, ::2], (0, 1))
    np.testing.assert_allclose(table["flux_PLW"][1::2], stored[:, 1], rtol=1e-5)
    np.testing.assert_allclose(table["flux_PSW"][:3], SKY[:, 2], atol=4)
    assert not (table["flags"] & (Flag.POOR_FIT | Flag.CONFUSED)).any()


def test_identifiers_stay_text_in_every_format(run, tmp_path):
    table = run.condense(min_prevalence=0.9)
    for ending in ("fits", "vot", "ecsv", "csv", "reg"):
        write_catalog(table, tmp_path / f"a.{ending}")
    for ending in ("fits", "vot", "ecsv"):
        read = Table.read(tmp_path / f"a.{ending}")
        assert len(read) == 4 and read["id"][1] == NAMES[0]
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        assert [row["id"] for row in csv.DictReader(file)][1::2] == ["'" + NAMES[0], NAMES[1]]
    assert [type(region).__name__ for region in Regions.read(tmp_path / "a.reg")] == ["CircleSkyRegion"] * 4
    assert table["id"][1] == NAMES[0]


def test_inferred_counts_pass_through_their_knots(run):
    knots = run.problem.sources.knots
    stored = run.store.array("posterior/counts")[:].reshape(-1, 3)
    np.testing.assert_allclose(inferred_counts(run.store, knots), stored, rtol=1e-5)
    np.testing.assert_allclose(inferred_counts(run.store, knots[1:] * (1 - 1e-6)), stored[:, 1:], rtol=1e-3)


def test_the_report_shows_the_priors_and_allows_for_the_error_scale(run):
    page = run_report(run)
    assert page.verdict[1].headline == "The model fits only with rescaled errors."
    assert "error_scale[PLW]" in page.html() and "<b>" not in page.html()
    assert not any(label.startswith(("known_x", "fourier_coef")) for label in run.hyperparameters["quantity"])
    assert run.predictive_checks()["observed"][0] == pytest.approx(1, abs=0.1)
