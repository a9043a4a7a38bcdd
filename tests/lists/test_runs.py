"""A mock with a list as users have them, from its settings to its files, without Ray."""

import csv

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table

import pcatde_dist
from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.api.opening import hold_run
from pcatde_dist.config.load import load_settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.store.observed import differences
from tests.ensemble.toy import work

# The list has the first three, each 1.5 arcsec off, and lacks the last.
TRUTH = {
    "x": [12.3, 32, 31, 8],
    "y": [14.6, 9, 30, 31],
    "flux_PSW": [600, 0, 60, 80],
    "flux_PLW": [250, 50, 25, 30],
}
TRUTH |= {"major": [40, 0, 0, 0], "minor": [30, 0, 0, 0], "angle": [70, 0, 0, 0]}
NAMES = ["galaxy", "red", "point", *(f"empty {n}" for n in range(5))]
NOTES = ["=1+1", "\u03b2 And", *"abcdef"]


def listed():
    x, y = np.add(TRUTH["x"][:3], 0.25), TRUTH["y"][:3]
    table = Table({"id": NAMES, "x": [*x, 22, 22, 22, 37, 3], "y": [*y, 3, 22, 36, 20, 3], "@note": NOTES})
    table["Flags"], table["S 24"] = (
        np.arange(8),
        MaskedColumn(np.arange(8.0), mask=[True] + [False] * 7, unit="uJy"),
    )
    return table


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    Table(TRUTH).write(truth := tmp_path_factory.mktemp("truth") / "truth.csv")
    recipe = {"bands": ["PSW", "PLW"], "size": "4 arcmin", "galaxies": {"catalog": truth, "flux_unit": "mJy"}}
    mock = make_mock(load_settings({"mock": recipe, "run": {"chains": 2, "burn_in": 16, "draws": 48}}))
    return load_settings(mock.settings, {"known": {"table": listed()}, "run.catalog_every": 1})


@pytest.fixture(scope="module")
def run(settings, tmp_path_factory):
    held = hold_run(settings, store := tmp_path_factory.mktemp("listed") / "run.zarr").coordinator()
    work(held, Sampler(held.problem)).stop("for the test")
    return pcatde_dist.open_run(store)


@pytest.fixture(scope="module")
def table(run):
    table = run.condense(flux_draws=True)
    table.add_index("id")
    return table


def test_bright_sources_belong_to_their_rows_and_an_unlisted_one_is_found(table):
    secure = table[table["secure"]]
    assert sorted(secure["id"][secure["known"]]) == sorted(NAMES[:3]) and len(secure) == 4
    assert (
        table.loc["galaxy"]["flux_PSW"] == pytest.approx(600, rel=0.03)
        and table.loc["galaxy"]["resolved"] == 1
    )
    assert table.loc["point"]["flux_PSW_lo95"] > 55 and table.loc["point"]["detected_PSW"]
    red = table.loc["red"]
    assert red["flux_PLW"] == pytest.approx(50, abs=2) and red["detected_PLW"] and not red["detected_PSW"]
    assert secure[~secure["known"]]["flux_PSW"][0] == pytest.approx(80, abs=3)


def test_empty_places_have_limits_that_the_noise_sets(table):
    empty = table.loc[NAMES[3:]]
    assert (empty["prevalence"] < 0.5).all() and not (empty["detected_PSW"] | empty["detected_PLW"]).any()
    assert (empty["flux_PSW_lo"] == 0).all() and (empty["flux_PSW"] < empty["flux_PSW_hi"]).all()
    np.testing.assert_allclose(empty["limit_PSW"], 3 * empty["noise_PSW"], rtol=0.2)
    np.testing.assert_allclose(empty["chi2_PSW"], 1, atol=0.6)


def test_the_flux_draws_give_the_medians_and_the_covariance(table):
    row = table.loc["point"]
    assert np.nanmedian(row["draws_PSW"]) == pytest.approx(row["flux_PSW"], rel=1e-5)
    correlation = np.ma.corrcoef(np.ma.masked_invalid([row["draws_PSW"], row["draws_PLW"]]))[0, 1]
    assert row["cov_PSW_PLW"] == pytest.approx(
        correlation * row["flux_PSW_err"] * row["flux_PLW_err"], rel=1e-3
    )
    assert row["ratio_PLW_PSW"] == pytest.approx(25 / 60, abs=4 * row["ratio_PLW_PSW_err"])


@pytest.mark.parametrize("ending", ["fits", "vot", "ecsv"])
def test_the_lists_columns_reach_each_format(run, tmp_path, ending):
    pcatde_dist.condense(run.store.location, path := tmp_path / f"a.{ending}", flux_draws=True)
    read = Table.read(path, **({"use_names_over_ids": True} if ending == "vot" else {}))
    rows = read[[list(read["id"]).index(name) for name in NAMES]]
    assert list(rows["list_Flags"]) == list(range(8)) and rows["list_@note"][0] == NOTES[0]
    assert rows["S 24"].unit == u.uJy and list(rows["S 24"].filled(-1)[:2]) == [-1, 1]
    assert read["list_x"].mask.tolist() == (~read["known"]).tolist() and read["draws_PLW"].shape == (
        len(read),
        96,
    )


def test_a_lists_text_stays_text_in_a_csv_which_cannot_hold_draws(run, tmp_path):
    pcatde_dist.condense(run.store.location, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        notes = {row["id"]: row["list_@note"] for row in csv.DictReader(file)}
    assert (notes["galaxy"], notes["red"]) == ("'=1+1", NOTES[1])
    with pytest.raises(InputError, match="flux draws"):
        pcatde_dist.condense(run.store.location, tmp_path / "b.csv", flux_draws=True)


def test_the_headers_say_what_a_paper_needs(run, tmp_path):
    pcatde_dist.condense(run.store.location, tmp_path / "a.fits", maps=tmp_path / "maps.fits")
    header = fits.getheader(tmp_path / "a.fits", "CATALOG")
    assert (header["BAND2"], header["WAVELN2"], header["VERSION"]) == ("PLW", 500, pcatde_dist.__version__)
    assert (
        header["BMAJ1"] == pytest.approx(18.15, rel=0.02) and header["FLOOR1"] == run.problem.sources.min_flux
    )
    assert header["VERDICT"].startswith("The model fits") and header["CONVERGD"] is False
    data, header = fits.getdata(tmp_path / "maps.fits", "PLW_DATA", header=True)
    np.testing.assert_allclose(data, run.problem.bands[1].image, rtol=1e-6)
    assert header["BMAJ"] * 3600 == pytest.approx(36.3, rel=0.02)

    pcatde_dist.condense(run.store.location, tmp_path / "a.vot")
    document = votable.parse(tmp_path / "a.vot")
    fields = {field.name: field for field in document.get_first_table().fields}
    assert document.get_coosys_by_id(fields["ra"].ref).system == "ICRS" and fields["dec"].ucd.startswith(
        "pos.eq.dec"
    )
    assert all(
        votable.ucd.check_ucd(field.ucd, check_controlled_vocabulary=True) for field in fields.values()
    )
    assert document.get_field_by_id_or_name("wavelength_um_PSW").value == 250


def test_a_result_leads_to_the_rest_and_shows_itself(run):
    result = pcatde_dist.status(run.store.location)
    assert result.catalog["secure"].sum() == 4 and "listed_share" in result.tree["posterior"]
    assert (
        result.maps["PLW"]["diffuse"].unit == u.mJy / u.beam and result.maps["PLW"]["model"].wcs.has_celestial
    )
    assert "<td>n_sources</td>" in result._repr_html_() and "Secure sources: 4" in run_report(run).html()


def test_other_columns_in_the_list_make_no_other_run(run, settings):
    changed = load_settings(settings, {"known.table": listed()["id", "x", "y"]})
    assert differences(run.problem, build_problem(changed).problem) == []


def test_the_ideal_model_keeps_every_row(settings):
    assert not build_problem(load_settings(settings, ["model.ideal=true"])).problem.infers_listing
