"""Mocks with resolved and red sources, from their settings to the report, without Ray."""

import numpy as np
import pytest
from astropy.table import Table

from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.analysis.run import open_run
from pcatde_dist.api.opening import hold_run
from pcatde_dist.config.inject import InjectSettings
from pcatde_dist.config.load import load_settings, validate
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.catalogs import catalog_table
from pcatde_dist.mocks.injection import Injector
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model.ellipses import axes_of
from pcatde_dist.model.source_prior import resolved_floor
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.fields.islands import islands
from pcatde_dist.sampler.fields.strengths import first_settled
from tests.ensemble.toy import work

# A galaxy, a source that only the last band sees, and an ordinary point.
TRUTH = {"x": [12.3, 32, 31], "y": [14.6, 9, 30], "flux_PSW": [800, 0, 60], "flux_PLW": [300, 50, 25]}
TRUTH |= {"major": [48, 0, 0], "minor": [30, 0, 0], "angle": [70, 0, 0]}


def mock_of(folder, truth=TRUTH, **recipe):
    Table(truth).write(folder / "truth.csv", overwrite=True)
    galaxies = {"catalog": folder / "truth.csv", "flux_unit": "mJy"}
    recipe = {"bands": ["PSW", "PLW"], "size": "4 arcmin", "galaxies": galaxies} | recipe
    return make_mock(load_settings({"mock": recipe, "run": {"chains": 2, "burn_in": 16, "draws": 24}}))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resolved")
    held = hold_run(mock_of(folder).settings, folder / "run.zarr").coordinator()
    work(held, Sampler(held.problem)).stop("for the test")
    return open_run(folder / "run.zarr")


def test_each_thing_is_one_row(run):
    table = run.condense()
    galaxy, *points = table[table["prevalence"] > 0.9]
    point, red = sorted(points, key=lambda row: -row["flux_PSW"])
    for name in ("flux_PSW", "flux_PLW", "major", "minor", "angle"):
        assert galaxy[name] == pytest.approx(TRUTH[name][0], rel=0.03), name
    assert galaxy["resolved"] == 1 and point["resolved"] < 0.5 and red["resolved"] < 0.5
    assert red["flux_PLW"] == pytest.approx(50, abs=2) and red["flux_PSW"] < 1.5


def test_the_store_the_maps_and_the_report_show_it(run):
    assert run.tree["catalog/chain_0"]["spread"].dims == ("source", "moment")
    assert max(next(run.catalogs())["major"]) == pytest.approx(48, rel=0.05)
    band, maps = run.problem.bands[0], run.maps["PSW"]
    assert maps["resolved"].mean.sum() / band.beam.integral == pytest.approx(800, rel=0.03)
    assert maps["sources"].mean.sum() / band.beam.integral == pytest.approx(860, rel=0.05)
    assert np.nanstd(maps["residual"].mean / band.error) < 1.1
    assert "Resolved sources" in run_report(run).html()


def test_each_addition_has_its_switch(tmp_path):
    settings = mock_of(tmp_path).settings
    usual = build_problem(settings).problem
    assert usual.resolved and usual.sources.band_weights is not None and "color_drift" in usual.inferred
    off = [f"sources.{key}=false" for key in ("resolved", "rare_colors", "color_drift")]
    for overrides in (off, ["model.ideal=true"]):
        plain = build_problem(load_settings(settings, overrides)).problem
        assert (
            not plain.resolved and plain.sources.band_weights is None and "color_drift" not in plain.inferred
        )
    with pytest.raises(InputError, match=r"sources\.resolved: the ideal model"):
        build_problem(load_settings(settings, ["model.ideal=true", "sources.resolved=true"]))


def test_the_floor_grows_with_the_size_as_an_error_does_and_faster_through_a_filter(tmp_path):
    Table({"k": [0, 0.3, 0.6], "transfer": [0, 0, 1]}).write(tmp_path / "filter.ecsv")
    plain, filtered = (
        build_problem(mock_of(tmp_path, **keys).settings).problem
        for keys in ({}, {"transfer": tmp_path / "filter.ecsv"})
    )
    growth = np.hypot(1, plain.resolved.sizes / plain.fwhm)
    assert plain.resolved.floors == pytest.approx(4 * plain.sources.min_flux * growth, rel=1e-3)
    assert filtered.resolved.floors[-1] / filtered.resolved.floor > 10 * growth[-1]


def test_their_expected_number_falls_as_the_cube_of_the_size(tmp_path):
    problem = build_problem(mock_of(tmp_path).settings).problem
    counts, sizes = problem.resolved.counts, problem.resolved.sizes
    assert counts[1:] / counts[:-1] == pytest.approx((sizes[0] / sizes[1]) ** 3)
    assert counts.sum() == pytest.approx(0.001 * problem.resolved.domain.area / problem.fwhm**2, rel=0.01)


def test_the_floor_rises_where_a_wide_source_runs_off_the_map(tmp_path):
    problem = build_problem(mock_of(tmp_path).settings).problem
    x, y = np.array([[20, 0, 0], [20, 20, 39]], float)
    floors = resolved_floor(problem, first_settled(problem).as_state(), x, y, np.log([10.0] * 3))
    assert floors / floors[0] == pytest.approx([1, 2, 4], rel=0.2)


def test_the_floors_do_not_depend_on_the_order_of_the_bands(tmp_path):
    settings = mock_of(tmp_path).settings
    priors = [
        build_problem(settings.model_copy(update={"bands": settings.bands[::way]})).problem.sources
        for way in (1, -1)
    ]
    first, second = (prior.min_flux / prior.band_weights for prior in priors)
    assert first == pytest.approx(second[::-1], rel=0.1)


@pytest.mark.parametrize(("size", "cirrus", "is_island"), [(80, 0, True), (0, 0, False), (0, 60, False)])
def test_only_a_wide_object_on_quiet_sky_is_kept_from_the_cloud(tmp_path, size, cirrus, is_island):
    truth = {"x": [40], "y": [40], "flux_PSW": [3000], "major": [size]}
    made = mock_of(
        tmp_path, truth, bands="PSW", size="8 arcmin", cirrus={"level": cirrus, "filaments": cirrus}
    )
    assert islands(build_problem(made.settings).problem).any() == is_island


def test_a_truth_table_gives_the_same_mock_again(tmp_path):
    targets = {
        "sources": 5,
        "flux": ["100 mJy", "1 Jy"],
        "size": ["10 arcsec", "40 arcsec"],
        "colors": {"PLW": 3},
    }
    made = mock_of(tmp_path, targets=[targets])
    added = made.truth.catalog.take(slice(3, None))
    major, minor, _ = axes_of(added.spread)
    assert ((6 * np.sqrt(major * minor) - 25) ** 2 <= 15**2).all() and (minor / major >= 0.5).all()
    assert added.flux[:, 1] == pytest.approx(3 * added.flux[:, 0])
    again = mock_of(tmp_path, catalog_table(made.bands, made.truth.galaxies))
    np.testing.assert_allclose(again.bands[1].image, made.bands[1].image, atol=1e-3)


def test_injected_sources_may_be_resolved(tmp_path):
    settings = mock_of(tmp_path).settings
    made, _ = Injector(
        settings, validate(InjectSettings, {"sources": 3, "size": "5 pix", "axis_ratio": 1})
    ).realize(0)
    assert np.ravel(axes_of(made.truth.catalog.spread)[:2]) == pytest.approx(5)
    with pytest.raises(InputError, match=r"inject\.size: must be over zero"):
        Injector(settings, validate(InjectSettings, {"size": "1 deg"}))


def test_axes_that_make_no_ellipse_are_refused(tmp_path):
    with pytest.raises(InputError, match="in row 1, minor must be"):
        mock_of(tmp_path, TRUTH | {"minor": [60, 0, 0]})
