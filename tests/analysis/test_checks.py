import numpy as np
import pytest

from pcatde_dist.analysis.checks import after_run_warnings, chi2_warnings
from pcatde_dist.analysis.crowds import find_crowds
from pcatde_dist.analysis.local import local_rhat
from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.store.reader import open_store
from tests.analysis.examples import SKY, catalog, chains_of, make_store, plain_band, plain_problem


def blend_in_dispute(_, chain):
    """Every chain has three sources and the same total flux."""
    return (
        [[12, 10, 100], [30, 20, 30], [30, 22, 30]] if chain else [[12, 10, 100], [29, 21, 30], [31, 21, 30]]
    )


def galaxies(rng, count=600, side=100):
    return np.c_[rng.uniform(-0.5, side - 0.5, (count, 2)), 3 * (1 + rng.pareto(2, count))]


def test_local_rhat_finds_what_the_totals_hide():
    chains = chains_of(blend_in_dispute)
    assert mixing(np.array([[draw.flux.sum() for draw in chain] for chain in chains])).rhat < 1.02
    (place,) = local_rhat(plain_problem(), chains).worst_places()
    assert np.hypot(place.x - 30, place.y - 21) < 5 and place.rhat > 1.4


@pytest.mark.parametrize("draws", [16, 100])
def test_chains_that_agree_raise_no_alarm(draws):
    chains = chains_of(lambda rng, _: galaxies(rng), draws=draws)
    assert local_rhat(plain_problem(plain_band((100, 100))), chains).worst_places() == []


def test_a_resolved_object_is_a_crowd_and_a_random_field_is_not():
    band, rng = plain_band((100, 100)), np.random.default_rng(0)
    assert not any(find_crowds(band, [catalog(galaxies(rng))]) for _ in range(30))
    disc = rng.normal([70, 30, 40], [2, 2, 5], (12, 3))
    ((x, y, *_),) = find_crowds(band, [catalog([*galaxies(rng), *disc])])
    assert (x, y) == pytest.approx((70, 30), abs=3)


def test_chi2_may_be_too_high_or_too_low():
    assert chi2_warnings(plain_problem(), [1.1]) == []
    assert "too small" in chi2_warnings(plain_problem(), [2])[0]
    assert "too large" in chi2_warnings(plain_problem(), [0.3])[0]
    assert chi2_warnings(plain_problem(plain_band((5, 5))), [1.6]) == []


def test_a_good_run_and_a_young_one_get_no_warning(store, tmp_path):
    assert after_run_warnings(open_store(store)) == []
    assert after_run_warnings(open_store(make_store(tmp_path / "a", plain_problem(), draws=0))) == []


def test_a_bad_run_gets_each_warning_with_its_place(tmp_path):
    disc = [[40 + dx, 32 + dy, 20] for dx in (-2, 0, 2) for dy in (-2, 0, 2)]
    store = make_store(
        tmp_path / "a", plain_problem(), lambda *a: blend_in_dispute(*a) + disc, SKY, draws=60, chi2=3
    )
    chi2, clustering, *_, crowd, disagreement = after_run_warnings(open_store(store))
    assert "The sources cluster" in clustering
    assert chi2.startswith("PSW: chi2 is 3.00") and "disagree" in disagreement
    assert "RA 149.9450, Dec +60.0208, pixel (40, 32)" in crowd
