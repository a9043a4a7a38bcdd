import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from astropy.table import Table
from matplotlib.figure import Figure
from typer.testing import CliRunner

import pcatde_dist
from pcatde_dist.analysis import plots
from pcatde_dist.analysis.report.page import Finding, Page, with_error
from pcatde_dist.analysis.report.verdict import verdict
from pcatde_dist.analysis.run import open_run
from pcatde_dist.cli.main import app
from pcatde_dist.errors import InputError
from pcatde_dist.store import reader
from pcatde_dist.store.variables import read_variables
from tests.analysis.conftest import HOSTILE
from tests.analysis.examples import SHAPE, header, make_store, plain_band, plain_problem
from tests.analysis.test_checks import blend_in_dispute


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def reported(store, tmp_path):
    result = CliRunner().invoke(
        app, ["report", str(store), "--output", f"{tmp_path}/a.html"], catch_exceptions=False
    )
    return result.output, Parsed((tmp_path / "a.html").read_text(encoding="utf-8"))


def test_a_full_report_is_self_contained_and_keeps_text_as_text(store, tmp_path):
    output, page = reported(store, tmp_path)
    assert "Converged. The model fits." in output
    assert page.text.index("Converged.") < page.text.index("Data, model and residual")
    assert (
        all(link.startswith(("#", "data:image/png")) for link in page.links) and page.tags.count("img") == 12
    )
    assert not {"script", "b", "link"} & set(page.tags)
    assert json.dumps(HOSTILE) in page.text and "<b>field & co" in page.text
    assert "template_amplitude[sz_PLW]" in page.text and "MJy / sr" in page.text


def test_one_chain_with_no_sources_no_wcs_and_counts(tmp_path):
    band = plain_band(wcs=None, pixel_size=None, solid_angle=None, flux_unit="adu")
    store = make_store(tmp_path / "a.zarr", plain_problem(band), sky=[], chains=1, draws=600)
    output, page = reported(store, tmp_path)
    assert "One chain" in output and "Secure sources: 0" in page.text


def test_a_run_in_burn_in_on_a_turned_galactic_map(tmp_path):
    band = plain_band(wcs=header(SHAPE, 6, ("GLON-TAN", "GLAT-TAN"), turn=1.4))
    output, page = reported(make_store(tmp_path / "a.zarr", plain_problem(band), draws=0), tmp_path)
    assert "still in burn-in" in output and page.tags.count("img") == 2


@pytest.mark.parametrize(
    ("options", "statuses", "words"),
    [
        ({"draws": 3}, ["bad", "good"], "too few draws"),
        ({"draws": 30, "settings": {"run": {"draws": 30}}}, ["bad", "good"], "--set run.draws=500"),
        ({"chi2": 2}, ["good", "bad"], "chi2 is 2.00"),
        ({"rows_of": blend_in_dispute}, ["warning", "good"], "disagree locally, worst at RA"),
    ],
)
def test_the_verdict(tmp_path, options, statuses, words):
    run = open_run(make_store(tmp_path / "a.zarr", plain_problem(), **options))
    findings = verdict(run, run.local_rhat())
    assert [finding.status for finding in findings] == [*statuses, "next"] and words in str(findings)


def test_whatever_is_monitored_reaches_the_summary(store, monkeypatch):
    def all_monitored(*given):
        return {name: replace(each, role="headline") for name, each in read_variables(*given).items()}

    monkeypatch.setattr(reader, "read_variables", all_monitored)
    means = dict(open_run(store).summary.iterrows("quantity", "mean"))
    assert (means["fourier_coefficient[cos1, cos1]"], means["fourier_coefficient[sin1, cos1]"]) == (1, 0)


def test_every_part_of_a_page_escapes_its_text():
    page = Page(HOSTILE, HOSTILE)
    page.verdict = [Finding("good", HOSTILE, [HOSTILE])]
    page.section(HOSTILE, HOSTILE)
    page.table(Table({HOSTILE: [HOSTILE]}, descriptions={HOSTILE: f'">{HOSTILE}'}), HOSTILE)
    with page.figure(f'">{HOSTILE}', 1, 1):
        pass
    parsed = Parsed(page.html())
    assert "script" not in parsed.tags and parsed.text.count(HOSTILE) == 12
    page.verdict = [Finding("next", "", [f"run `{HOSTILE}`"])]
    assert "script" not in Parsed(page.html()).tags and "code" in Parsed(page.html()).tags


def test_a_plot_draws_on_the_callers_own_axes(run):
    ax, band = Figure().add_subplot(), run.problem.bands[0]
    plots.plot_draws(ax, band, run.draws(20), run.condense())
    np.testing.assert_allclose(ax.collections[0].get_offsets()[0], (12, 10), atol=0.02)
    assert len(ax.lines[0].get_xdata()) == 60


def test_a_report_needs_an_html_name(store, tmp_path):
    with pytest.raises(InputError, match=r"\.html"):
        pcatde_dist.report(store, tmp_path / "PSW.fits")


def test_values_are_rounded_to_their_errors():
    assert [with_error(431.87, 4.21), with_error(0.12345, 0.0149), with_error(3, 0)] == [
        "431.9 ± 4.2",
        "0.123 ± 0.015",
        "3",
    ]
