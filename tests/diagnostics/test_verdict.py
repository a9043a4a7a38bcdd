"""Every command gives the same answer."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits, votable

import pcatde_dist
from pcatde_dist.analysis.report.verdict import verdict
from tests.analysis.examples import make_store, plain_problem, rich_problem
from tests.campaigns.examples import lay_out


def one_nan(values):
    values["chi2"][1, 7] = np.nan


def one_chain_apart(values):
    values["background"][0] += 1


@pytest.mark.parametrize("spoil", [None, one_nan, one_chain_apart])
def test_the_status_report_catalogue_and_pool_agree(tmp_path, spoil):
    store = make_store(lay_out(tmp_path, a="real").member_location("a"), plain_problem(), spoil=spoil)
    run = pcatde_dist.open_run(store)
    convergence, fit, _ = verdict(run, run.local_rhat())
    for name in ("a.fits", "a.vot"):
        table = pcatde_dist.condense(store, tmp_path / name)
    answers = {
        "status": pcatde_dist.status(store).converged,
        "run": run.converged,
        "report": convergence.status == "good",
        "table": table.meta["converged"],
        "FITS": fits.getval(tmp_path / "a.fits", "CONVERGD", ext=1),
        "VOTable": votable.parse(tmp_path / "a.vot").get_field_by_id_or_name("converged").value,
        "pool": not pcatde_dist.pool(tmp_path).unconverged,
    }
    assert answers == dict.fromkeys(answers, spoil is None)
    if spoil is one_nan:
        assert convergence.details[0] == "Some draws of chi2[PSW] are not finite." and fit.status == "bad"


def test_each_template_has_its_own_unit(tmp_path):
    halo = rich_problem().templates[0]
    problem = replace(rich_problem(), templates=(halo, replace(halo, label="dust", unit="")))
    store = make_store(tmp_path / "a.zarr", problem, draws=20)
    summary, run = pcatde_dist.status(store), pcatde_dist.open_run(store)
    for units in (
        {each.label: each.unit for each in summary.diagnoses},
        dict(run.summary.iterrows("quantity", "unit")),
    ):
        assert [unit for label, unit in units.items() if label.startswith("template")] == ["mJy/beam", ""]
    assert run.tree["posterior/template_amplitude"].attrs["label_units"] == ["mJy/beam", "1"]
    assert "mJy/beam, 1" not in str(summary)
