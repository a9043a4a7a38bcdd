import numpy as np
import pytest

import pcatde_dist
from pcatde_dist import InputError
from pcatde_dist.analysis.pooling.purity import completeness_columns, purity_columns
from pcatde_dist.config.inject import InjectSettings
from pcatde_dist.config.load import load_settings, validate
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.injection import Injector
from pcatde_dist.model.render import render_sources, render_templates
from pcatde_dist.store.observed import differences
from tests.campaigns.examples import HALO, field_config, write_map


@pytest.fixture
def config(tmp_path):
    band = {"image": write_map(tmp_path / "map.fits", side=30)}
    return field_config(band=band, templates=[HALO | {"center": "150 60"}])


def injector(config, **recipe):
    return Injector(load_settings(config), validate(InjectSettings, recipe))


def test_the_fit_sees_the_map_plus_exactly_what_the_truth_lists(config):
    recipe = {"sources": 40, "flux": ["10 mJy", "0.1 Jy"], "amplitudes": {"sz_PSW": "3 mJy/beam"}}
    mock, amplitudes = injector(config, **recipe).realize(0)
    before, after = (build_problem(each).problem for each in (load_settings(config), mock.settings))
    assert amplitudes == {"injected_sz_PSW": 3} and after.templates[1].label in amplitudes
    added = render_sources(after, mock.truth.catalog)[0] + render_templates(after, [0, 3])[0]
    np.testing.assert_allclose(after.bands[0].image - before.bands[0].image, added, atol=1e-9)
    flux = mock.truth.catalog.flux[:, 0]
    assert len(flux) == 40 and 10 <= flux.min() < 15 and 70 < flux.max() <= 100
    original, copy = (template.images["PSW"] for template in after.templates)
    peaks = np.array([np.unravel_index(image.argmax(), image.shape) for image in (original, copy)])
    assert np.hypot(*(peaks[1] - peaks[0])) > 5 and copy.sum() == pytest.approx(original.sum(), rel=0.02)


def test_realizations_differ_and_repeat(config):
    first, again, second = (injector(config).realize(number)[0].truth.catalog.x for number in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"amplitudes": {"sz_PSV": "1 mJy/beam"}}, "did you mean 'sz_PSW'"),
        ({"amplitudes": {"sz_PSW": 3}}, "is a level"),
        ({"flux": "3 adu"}, "are in mJy"),
        ({"colors": {"PMW": 0.5}}, "no band here"),
    ],
)
def test_faults_are_named(config, recipe, message):
    with pytest.raises(InputError, match=message):
        injector(config, **recipe)


def test_inject_runs_a_baseline_and_writes_its_report(config, tmp_path, toy_cluster):
    overrides = ["inject.realizations=1", "inject.sources=3", "inject.amplitudes.sz_PSW=0.1 MJy/sr"]
    summary, pooled = pcatde_dist.inject(config, tmp_path / "c", overrides, quiet=True)
    assert summary.exit_status == 0 and toy_cluster == ["baseline", "negative", "000"]
    assert list(pooled.amplitudes["template"]) == ["injected_sz_PSW"]
    assert pooled.amplitudes["true"][0] == pytest.approx(0.1) and pooled.sources["n_true"].sum() == 3
    assert {"purity", "purity_err", "row_completeness", "row_completeness_err"} < set(pooled.sources.colnames)
    assert "Injected sources" in (tmp_path / "c/report.html").read_text()


def test_the_negative_member_fits_the_maps_times_minus_one(config):
    before, after = (
        build_problem(each).problem for each in (load_settings(config), injector(config).negated())
    )
    np.testing.assert_allclose(after.bands[0].image, -before.bands[0].image)
    assert differences(before, after) == ["bands.PSW.image"]


def test_purity_and_completeness_have_their_errors():
    edges = np.array([1.0, 2, 4, 8])
    rows, false, purity, error = purity_columns(np.repeat([1.5, 3], [10, 4]), np.full(3, 1.2), edges)
    assert list(rows) == [10, 4, 0] and list(false) == [3, 0, 0]
    np.testing.assert_allclose([purity, error], [[0.7, 1, np.nan], [0.2, 0.25, np.nan]])
    share, error = completeness_columns(np.array([50, 0, 0]), np.array([100, 10, 0]))
    np.testing.assert_allclose([share, error], [[0.5, 0, np.nan], [0.049, 0.077, np.nan]], atol=1e-3)


def test_the_fits_settings_survive_injection(config, tmp_path):
    config["bands"][0] |= {"beam_error": 0.3, "infer_error_scale": True}
    (tmp_path / "known.csv").write_text("x,y\n15,15\n")
    config["known"] = {"table": tmp_path / "known.csv"}
    mock, _ = injector(config, flux="100 mJy").realize(0)
    before, after = (build_problem(each).problem for each in (load_settings(config), mock.settings))
    assert differences(before, after) == ["bands.PSW.image"]
    with pytest.raises(InputError, match="give ra and dec"):
        injector(config | {"region": {"center": "150 60", "size": "2 arcmin"}}).realize(0)
