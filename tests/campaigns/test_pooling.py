"""Pooling, on stores whose draws are made about known values."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.table import Table
from scipy.stats import norm

import pcatde_dist
from pcatde_dist import InputError
from pcatde_dist.analysis.pooling.pooled import Pooled
from pcatde_dist.store.campaign import Manifest
from tests.analysis import examples
from tests.analysis.examples import SKY, catalog, make_store, plain_problem, rich_problem
from tests.campaigns.examples import lay_out, write_truth

TO_MJY_SR = 42.545 / 1804.31
TRUE, MEANS, LENGTHS = 4.0, [3.9, 4.75, 7.0], [150, 150, 600]
FALSE, MISSED = [[40.0, 8.0, 11.0]], [[5.0, 30.0, 12.0]]
EDGES = [10, 20, 100, 500]


def fill(folder, name, problem, amplitude=TRUE, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "AMPLITUDE", amplitude)
        make_store(folder.member_location(name), problem, **({"chains": 2, "draws": 60} | options))


@pytest.fixture(scope="module")
def mocks(tmp_path_factory):
    """Three realizations that disagree. Each has one false source, and the last misses a true one."""
    folder = lay_out(tmp_path_factory.mktemp("mocks"), a="mock", b="mock", c="mock", unbegun="mock")
    for name, mean, draws in zip("abc", MEANS, LENGTHS, strict=True):
        problem, settings = rich_problem(), {"run": {"target_ess": 500, "target_rhat": 1.1}}
        fill(folder, name, problem, mean, draws=draws, rows_of=lambda *_: [*SKY, *FALSE], settings=settings)
        sky = np.array([*SKY, *(MISSED if name == "c" else [])])
        sky[0, 2] /= 1.25
        write_truth(folder, name, problem, catalog(sky, 2), sz_PLW=TRUE)
    return pcatde_dist.pool(folder.location, EDGES)


def test_each_realization_counts_the_same_whatever_its_length(mocks):
    (row,), sd = mocks.amplitudes, examples.AMPLITUDE_SD
    pulls = (np.array(MEANS) - TRUE) / sd
    found = [row[name] / TO_MJY_SR for name in ("true", "bias", "scatter", "sd")]
    np.testing.assert_allclose(found, [TRUE, np.mean(MEANS) - TRUE, np.std(MEANS, ddof=1), sd], atol=0.06)
    np.testing.assert_allclose(
        [row["pull_mean"], row["pull_rms"]], [pulls.mean(), np.sqrt(np.mean(pulls**2))], rtol=0.06
    )
    assert (row["coverage_68"], row["coverage_95"]) == pytest.approx((1 / 3, 2 / 3))
    held = np.diff(norm.cdf(np.array([[row["lo"]], [row["hi"]]]) / TO_MJY_SR, MEANS, sd), axis=0)
    assert held.mean() == pytest.approx(0.683, abs=0.04)


def test_sources_are_scored_against_the_truth(mocks):
    faint, _, bright = mocks.sources
    assert (faint["n_true"], faint["completeness"]) == pytest.approx((4, (1 + 1 + 0.5) / 3))
    assert faint["completeness_scatter"] == pytest.approx(np.std([1, 1, 0.5], ddof=1))
    assert (faint["false_discovery"], faint["counts_ratio"]) == pytest.approx((0.5, 6 / 4), abs=0.04)
    assert (faint["coverage"], bright["coverage"], faint["coverage_above"]) == pytest.approx((1, 0, 2 / 3))
    assert bright["flux_boost"] == pytest.approx(1.25, abs=0.01)


def test_members_are_named_and_tabulated_in_the_stores_units(mocks):
    table = Table.read(f"{mocks.folder.location}/pooled.ecsv")
    assert list(table["state"]) == ["not converged", "not converged", "converged", "waiting"]
    np.testing.assert_allclose(table["sz_PLW"], [*MEANS, np.nan], atol=0.06)
    np.testing.assert_allclose(table["sz_PLW_MJy_sr_err"], table["sz_PLW_err"] * TO_MJY_SR, rtol=1e-4)
    assert (table["sz_PLW"].unit, table["sz_PLW_MJy_sr"].unit) == ("mJy/beam", "MJy/sr")
    page = Path(mocks.folder.location, "report.html").read_text()
    assert all(text in page for text in ("2 of 4 members have not converged", "b: R-hat", "lensing"))


def test_arviz_takes_no_rhat_across_different_data(mocks):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz as az

    tree = xr.open_datatree(f"{mocks.folder.location}/pooled.zarr", engine="zarr")
    rhat = az.rhat(tree["posterior"].to_dataset()[["template_amplitude"]])["template_amplitude"]
    assert rhat.sizes["member"] == 3 and rhat.max() < 1.03 and mocks.members["sz_PLW_rhat"][:3].max() < 1.03
    pooled = tree["pooled/all"]["template_amplitude"]
    assert pooled.dims[:2] == ("chain", "draw") and pooled.sizes["chain"] == 1
    assert float(pooled.mean()) == pytest.approx(np.mean(MEANS), abs=0.05)


def test_real_fields_are_never_averaged_and_may_differ_in_every_way(tmp_path):
    folder, names = lay_out(tmp_path, two="real", one="real"), ["<b>$x^$", "plain"]
    listed = zip(folder.manifest().entries, names, strict=True)
    entries = [entry._replace(case=entry.name, labels={"field": name}) for entry, name in listed]
    with folder.held():
        folder.write_manifest(Manifest({}, "", entries))
    halo = rich_problem().templates[0]
    fill(folder, "two", replace(rich_problem(), templates=(halo, replace(halo, label="rhat", unit=""))))
    fill(folder, "one", plain_problem(), chains=3)
    pooled = pcatde_dist.pool(tmp_path)
    assert not len(pooled.amplitudes) and not len(pooled.sources) and "pooled" not in pooled.tree
    table = pooled.members
    assert list(table["field"]) == names and np.isfinite(table["rhat"]).all()
    assert np.isnan(table["total_flux_PLW"]).tolist() == [False, True]
    assert abs(table["cov_sz_PLW_rhat"][0]) < 0.3 * table["sz_PLW_MJy_sr_err"][0] * examples.AMPLITUDE_SD
    assert np.isnan(pooled.tree["posterior"]["background"].sel(member="one", band="PLW")).all()
    page = (tmp_path / "report.html").read_text()
    assert "<b>$x" not in page and "&lt;b&gt;$x^$" in page and "lensing" in page


def test_inferred_priors_may_have_other_labels_in_each_member(tmp_path):
    folder = lay_out(tmp_path, a="mock", b="mock", c="mock")
    for name, floor, inferred in (("a", 3.0, True), ("b", 4.0, True), ("c", 3.0, False)):
        problem = plain_problem(inferred={"slope": ()} if inferred else {})
        problem = replace(
            problem, sources=replace(problem.sources, min_flux=floor, breaks=(9.0,), later_slopes=(3,))
        )
        fill(folder, name, problem)
        write_truth(folder, name, problem, catalog(SKY))
    pooled = pcatde_dist.pool(tmp_path)
    has = {knot: np.isfinite(pooled.members[f"slope_{knot}"]).tolist() for knot in (3, 4, 9)}
    assert has == {3: [True, False, False], 4: [False, True, False], 9: [True, True, False]}
    slope = xr.open_datatree(tmp_path / "pooled.zarr", engine="zarr")["posterior/slope"]
    assert float(slope.sel(member="b", knot="4").mean()) == pytest.approx(pooled.members["slope_4"][1])


def test_injection_takes_the_baseline_for_the_real_sky(tmp_path):
    folder, problem = lay_out(tmp_path, baseline="real", first="injected"), plain_problem()
    found, on_a_real_source = [[8.0, 30.0, 60.0]], [[20.0, 31.0, 13.0]]
    fill(folder, "baseline", problem)
    fill(folder, "first", problem, rows_of=lambda *_: [*SKY, *found, *FALSE])
    write_truth(folder, "first", problem, catalog([*found, *MISSED, *on_a_real_source]))
    faint, middle, _ = Pooled(tmp_path, EDGES).sources
    assert (faint["n_true"], faint["completeness"], faint["by_chance"]) == (2, 0.5, 0.5)
    assert faint["false_discovery"] == pytest.approx(0.5, abs=0.05)
    assert (middle["completeness"], middle["by_chance"], middle["false_discovery"]) == (1, 0, 0)


def test_bad_input_is_refused(mocks, tmp_path):
    for bins in ([5], [5, 3], [0, 1], [1, np.inf]):
        with pytest.raises(InputError, match="rising order"):
            pcatde_dist.pool(mocks.folder.location, bins)
    with pytest.raises(InputError, match="is a campaign"):
        pcatde_dist.report(mocks.folder.location, tmp_path / "run.html")
    with pytest.raises(InputError, match="no campaign"):
        pcatde_dist.pool(mocks.folder.member_location("a"))
    (tmp_path / "sources.ecsv").write_text("the user's own")
    with pytest.raises(InputError, match=r"sources\.ecsv exists.*--overwrite"):
        pcatde_dist.pool(mocks.folder.location, output=tmp_path)
