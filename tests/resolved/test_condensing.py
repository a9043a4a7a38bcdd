"""Made-up draws with resolved sources, whose right catalogue is known."""

from dataclasses import replace

import numpy as np
import pytest

from pcatde_dist.analysis.condensing import condense_draws
from pcatde_dist.analysis.counts import number_counts
from pcatde_dist.analysis.export import write_catalog
from pcatde_dist.analysis.flags import Flag
from pcatde_dist.analysis.objects import find_objects, without_knots
from pcatde_dist.analysis.scoring import score
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.ellipses import from_axes
from pcatde_dist.model.problem import KnownSources
from tests.analysis.examples import plain_band, plain_problem
from verification.populations import with_resolved

PROBLEM = with_resolved(plain_problem(plain_band((120, 120))))
FIELD = np.random.default_rng(0).uniform([0, 0, 4], [119, 119, 12], (150, 3))  # x, y and flux
KNOTS = np.array([[60 + 7 * np.cos(n), 60 + 7 * np.sin(n), 60] for n in np.arange(12) * np.pi / 6])


def sources(rows):
    """Each row is x, y and flux, and for a resolved source two FWHM and an angle in degrees."""
    x, y, flux, major, minor, angle = np.array([[*row, 0, 0, 0][:6] for row in rows], float).T
    return Catalog(x, y, flux[:, None], from_axes(major, minor, np.radians(angle)))


def draws_of(rows_of):
    rng = np.random.default_rng(1)
    return [
        sources([*rows_of(rng), *FIELD + rng.normal(0, [0.1, 0.1, 0.3], FIELD.shape)]) for _ in range(120)
    ]


def condensed(rows_of, problem=PROBLEM):
    draws = draws_of(rows_of)
    return condense_draws(problem, [draws[:60], draws[60:]])


def wandering(rng):
    return [[*rng.normal(60, 1.2, 2), rng.normal(400, 20), rng.normal(12, 0.5), rng.normal(6, 0.3), 30]]


def with_knots(rng):
    disc = (
        [[60, 60, 3000, 16, 14, 0]]
        if rng.random() < 0.6
        else [[57, 60, 1700, 14, 13, 90], [64, 60, 1300, 14, 12, 90]]
    )
    return [*disc, *KNOTS + rng.normal(0, [0.05, 0.05, 3], KNOTS.shape)]


def test_a_wide_source_is_one_row_with_its_axes_however_far_it_wanders():
    table = condensed(wandering)
    row = table[0]
    assert row["prevalence"] > 0.97 and row["resolved"] == 1 and table["flux_PSW"][1] < 30
    assert [row["flux_PSW"], row["major"], row["minor"]] == pytest.approx([400, 72, 36], rel=0.03)
    assert [row["flux_PSW_err"], row["major_err"], row["minor_err"]] == pytest.approx([20, 3, 1.8], rel=0.25)
    assert row["angle"] == pytest.approx(120, abs=0.5)  # east is to the left
    assert (
        not table["parent"].any() and not table["resolved"][1:].any() and np.isnan(table["major"][1:]).all()
    )


@pytest.mark.parametrize("size", [1.5, 4.0], ids=["compact", "wide"])
def test_a_source_that_is_a_point_in_some_draws_is_one_row(size):
    table = condensed(lambda rng: [[30.2, 90, 100, size, size, 0] if rng.random() < 0.7 else [30.2, 90, 90]])
    assert table["prevalence"][0] == 1 and table["resolved"][0] == pytest.approx(0.7, abs=0.1)
    assert table["major"][0] == pytest.approx(6 * size, rel=0.01) and table["flux_PSW"][1] < 30


def test_a_galaxy_with_structure_has_its_total_and_its_knots_name_it():
    table = condensed(with_knots)
    galaxy, knots = table[0], table[table["flux_PSW"] > 40][1:]
    assert (
        galaxy["flux_PSW"] == pytest.approx(3720, abs=60)
        and galaxy["parent"] == 0
        and galaxy["resolved"] == 1
    )
    assert len(knots) == 12 and (knots["parent"] == 1).all() and (knots["flags"] & Flag.KNOT).all()
    assert not (table["flags"] & Flag.CROWD).any()
    assert not table["parent"][np.hypot(table["x"] - 60, table["y"] - 60) > 25].any()


def test_knots_stay_out_of_the_counts():
    draws = draws_of(with_knots)
    counts = number_counts(
        PROBLEM, without_knots(PROBLEM, draws, find_objects(PROBLEM, draws)), [30, 3500, 4000]
    )
    assert list(counts["n"]) == [0, 1]


def test_a_bright_neighbour_is_no_knot_and_a_nucleus_is_part_of_its_galaxy():
    table = condensed(lambda rng: [[60, 60, 400, 9, 8, 0], [60.2, 60, 80], [66, 62, 150]])
    assert list(table["flux_PSW"][:2]) == [480, 150] and not table["parent"].any()


def test_a_known_galaxy_keeps_its_name_and_gains_its_knots():
    one = np.ones(1)
    problem = replace(
        PROBLEM, known=KnownSources(("NGC 1",), 60 * one, 60 * one, one, np.nan * one, np.nan * one)
    )
    table = condensed(lambda rng: [[60, 60, 3000, 16, 14, 0], *KNOTS], problem)
    assert table["id"][0] == "NGC 1" and table["known"].sum() == 1 and (table["parent"] == 1).sum() >= 12
    assert table["flux_PSW"][0] == pytest.approx(3720, abs=60)


def test_rows_are_matched_and_ranked_by_every_band():
    problem = plain_problem(plain_band(), plain_band(name="PLW"))
    problem = replace(problem, sources=replace(problem.sources, band_weights=np.array([1, 0.8])))
    rng = np.random.default_rng(0)
    draws = [
        Catalog(np.array([10.0, 30]), np.array([10.0, 20]), np.array([[20, 8], [rng.lognormal(-2, 2), 50]]))
        for _ in range(80)
    ]
    table = condense_draws(problem, [draws[:40], draws[40:]])
    assert list(table["flux_PLW"]) == [50, 8] and list(table["prevalence"]) == [1, 1]


def test_regions_draw_ellipses(tmp_path):
    write_catalog(condensed(wandering), tmp_path / "rows.reg")
    first, second = (tmp_path / "rows.reg").read_text().splitlines()[3:5]
    major, minor, angle = (float(word.strip('"')) for word in first.split(")")[0].split(",")[2:])
    assert first.startswith("ellipse(") and second.startswith("circle(")
    assert [major, minor, angle] == pytest.approx([np.hypot(36, 9), np.hypot(18, 9), 30], rel=0.03)


def test_the_scores_count_resolved_sources_and_match_them_more_widely():
    (row,) = score(PROBLEM, draws_of(wandering), sources([[60, 60, 400, 12, 6, 30]]), [100, 1000])
    assert row["n_true_resolved"] == row["n_found_resolved"] == 1 and row["n_recovered_resolved"] > 0.95
