import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS

from pcatde_dist.analysis import tracks
from pcatde_dist.analysis.condensing import condense_draws
from pcatde_dist.analysis.flags import Flag
from pcatde_dist.analysis.surroundings import FittedMaps
from pcatde_dist.errors import InputError
from pcatde_dist.model.problem import KnownSources
from tests.analysis.examples import (
    SHAPE,
    SKY,
    catalog,
    chains_of,
    header,
    plain_band,
    plain_problem,
    rich_problem,
)


def condensed(rows_of, problem=None, **options):
    problem = problem or plain_problem()
    return condense_draws(problem, chains_of(rows_of, bands=len(problem.bands)), **options)


def flagged(table, flag):
    return [bool(flags & flag) for flags in table["flags"]]


def test_lone_sources_get_the_moments_of_their_draws():
    table = condensed(lambda *_: SKY, rich_problem())
    assert list(table["rank"]) == [1, 2, 3] and list(table["prevalence"]) == [1, 1, 1]
    np.testing.assert_allclose([table["x"], table["y"]], SKY.T[:2], atol=0.01)
    for name, shift in {"": 0, "_lo": -0.5, "_hi": 0.5, "_lo95": -0.98, "_hi95": 0.98}.items():
        np.testing.assert_allclose(table[f"flux_PSW{name}"], SKY[:, 2] + shift, atol=0.2)
    np.testing.assert_allclose(table["flux_PLW"], table["flux_PSW"] / 2)
    errors = {
        "x_err": 0.05,
        "y_err": 0.05,
        "ra_err": 0.3,
        "dec_err": 0.3,
        "flux_PSW_err": 0.5,
        "flux_PLW_err": 0.25,
    }
    for name, error in errors.items():
        np.testing.assert_allclose(table[name], error, rtol=0.12)
    assert table["rhat"].max() < 1.02 and table["ess"].min() > 250 and not table["flags"].any()
    assert all(column.description and column.unit is not None for column in table.itercols())


def test_a_turned_galactic_map_gives_icrs_positions_and_errors():
    wcs = header(SHAPE, 6, ("GLON-TAN", "GLAT-TAN"), turn=0.7)
    chains = chains_of(lambda rng, _: [[20 + 0.2 * rng.normal(), 12, 50]])
    (row,) = condense_draws(plain_problem(plain_band(wcs=wcs)), chains)
    x, y = np.array([(draw.x[0], draw.y[0]) for chain in chains for draw in chain], float).T
    sky = WCS(fits.Header.fromstring(wcs)).pixel_to_world(x, y).icrs
    east, north = (v.arcsec for v in SkyCoord(row["ra"], row["dec"], unit="deg").spherical_offsets_to(sky))
    np.testing.assert_allclose([east.mean(), north.mean()], 0, atol=1e-3)
    np.testing.assert_allclose([row["ra_err"], row["dec_err"]], [east.std(), north.std()], rtol=1e-3)


def test_prevalence_is_the_share_of_draws_and_flux_is_that_when_present():
    def rows(rng, _):
        return SKY[: 2 + (rng.random() < 0.3)]

    table = condensed(rows)
    assert table["prevalence"][2] == pytest.approx(0.3, abs=0.07)
    assert table["flux_PSW"][2] == pytest.approx(15, abs=0.2)
    assert len(condensed(rows, min_prevalence=0.5)) == 2
    with pytest.raises(InputError, match="prevalence"):
        condensed(rows, min_prevalence=50)


@pytest.mark.parametrize("turning", [False, True])
@pytest.mark.parametrize(
    ("share", "smaller", "separation"),
    [(0.3, 0.5, 1.0), (0.5, 0.5, 1.8), (0.5, 0.3, 1.0), (0.9, 0.4, 0.8), (1.0, 0.5, 0.5), (0.45, 0.2, 2.2)],
)
def test_a_split_source_is_one_row_with_all_its_flux(share, smaller, separation, turning):
    def rows(rng, _):
        if rng.random() > share:
            return [[20, 20, 400]]
        step = separation * np.exp(2j * np.pi * (rng.random() if turning else 0.1))
        pieces = ((-smaller * step, 1 - smaller), ((1 - smaller) * step, smaller))
        return [[20 + at.real, 20 + at.imag, 400 * part] for at, part in pieces]

    (row,) = condensed(rows)
    assert row["prevalence"] == 1 and row["flux_PSW"] == pytest.approx(400, abs=1)
    assert (row["x"], row["y"]) == pytest.approx((20, 20), abs=0.05)
    if separation < 2 or not turning:  # else the pieces scatter beyond reach
        assert row["flux_PSW_err"] < 1 and row["flags"] == Flag.SPLIT
        assert row["split"] == pytest.approx(share, abs=0.08)


def test_a_faint_neighbour_does_not_take_a_piece():
    def rows(rng, _):
        whole = [[20, 20, 400]] if rng.random() < 0.7 else [[18.7, 20, 200], [21.3, 20, 200]]
        return whole + [[22.5, 20, 6]] * (rng.random() < 0.7)

    table = condensed(rows)
    np.testing.assert_allclose(table["flux_PSW"], [400, 6], atol=0.3)
    assert table["flux_PSW_err"].max() < 1


def test_a_close_pair_that_every_draw_resolves_stays_two_rows_with_a_known_sum():
    def rows(rng, _):
        traded = 5 * rng.normal()
        return [[20, 20, 60 + traded], [21.3, 20, 40 - traded], [35, 20, 50]]

    table = condensed(rows)
    np.testing.assert_allclose(table["flux_PSW"], [60, 50, 40], atol=1)
    assert list(table["group"]) == [1, 0, 1] and flagged(table, Flag.BLEND) == [True, False, True]
    np.testing.assert_allclose(table["group_flux_PSW"], [100, 50, 100], atol=0.2)
    np.testing.assert_allclose(table["group_flux_PSW_err"], [0.71, 0.5, 0.71], rtol=0.15)


def test_a_sea_of_faint_sources_adds_no_flux_to_a_bright_one():
    def rows(rng, _):
        return [[20, 20, 30], *np.c_[rng.uniform(0, 47, 600), rng.uniform(0, 39, 600), np.full(600, 3)]]

    table = condensed(rows)
    assert table["flux_PSW"][0] == pytest.approx(30, abs=0.3) and not table["flags"][0]
    assert all(flagged(table, Flag.CONFUSED)[1:])


def test_flags_for_disagreement_edges_and_poor_fit():
    residual = np.random.default_rng(0).normal(size=SHAPE)
    residual[28:33, 28:33] *= 4
    table = condensed(
        lambda _, chain: [[10, 10, 90 + 5 * (chain == 0)], [1, 20, 70], [-1, 30, 50], [30, 30, 30]],
        maps=FittedMaps([residual], [0 * residual]),
    )
    assert list(table["flags"]) == [Flag.CHAINS_DISAGREE, Flag.EDGE, Flag.EDGE | Flag.OUTSIDE, Flag.POOR_FIT]


def test_the_result_does_not_depend_on_the_blocks(monkeypatch):
    def rows(rng, _):
        return SKY[rng.random(3) < 0.6]

    whole = condensed(rows)
    monkeypatch.setattr(tracks, "BLOCK", 7)
    np.testing.assert_equal(dict(condensed(rows).columns), dict(whole.columns))


@pytest.mark.parametrize("rows", [[], [[5, 5, 9]]])
def test_empty_draws_and_a_single_draw(rows):
    table = condense_draws(plain_problem(), [[catalog(rows)]])
    assert len(table) == len(rows) and "flux_PSW_err" in table.colnames


def test_the_pieces_of_a_resolved_object_are_flagged():
    disc = [[36 + dx, 28 + dy, 30] for dx in (-3, 0, 3) for dy in (-3, 0, 3)]
    assert flagged(condensed(lambda *_: [[10, 10, 90], *disc]), Flag.CROWD) == [False] + [True] * 9


@pytest.mark.parametrize(("faint_sources", "lowest"), [(0, 59), (60, 50)])
def test_a_lesser_piece_is_left_out_where_it_may_well_be_a_neighbour(faint_sources, lowest):
    def rows(rng, _):
        field = np.c_[rng.uniform(0, 47, faint_sources), rng.uniform(20, 39, faint_sources)]
        pieces = [[20, 12, 50], [21, 12, 10]] if rng.random() < 0.4 else [[20.17, 12, 60]]
        return [*pieces, *np.c_[field, np.full(faint_sources, 12)]]

    row = condensed(rows)[0]
    assert (row["flux_PSW_lo"], row["flux_PSW"]) == pytest.approx((lowest, 60), abs=0.7)
    assert row["flux_PSW_err"] == pytest.approx((row["flux_PSW_hi"] - row["flux_PSW_lo"]) / 2)


def test_reliability_is_the_share_of_draws_that_match_and_the_secure_list_needs_it():
    def rows(rng, _):
        return [[10, 10, 90], [30, 30, 60 if rng.random() < 0.7 else 20], [20, 30, 1.6]]

    table = condensed(rows)
    np.testing.assert_allclose(table["reliability"][:2], [1, 0.7], atol=0.06)
    assert list(table["secure"]) == [True, False, False] and table["reliability"][2] > 0.9


def test_the_limit_of_an_empty_place_allows_for_a_blind_source_on_it():
    places, blank = np.array([[10.0, 30], [10, 30], [0.1, 0.1]]), np.full(2, np.nan)
    problem = plain_problem(
        known=KnownSources(("bare", "covered"), *places, blank, blank, follows_listing=True)
    )
    table = condense_draws(problem, [[catalog([[10, 10, 0], [30, 30, 0], [30.4, 30, 9]])] * 8])
    assert list(table["id"]) == ["pcat_1", "bare", "covered"] and list(table["prevalence"]) == [1, 0, 0]
    np.testing.assert_allclose(table["limit_PSW"][1:], [3 * table["noise_PSW"][1], 9])
