import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from pcatde_dist.diagnostics.mixing import mixing, tail_ess


def autoregressive(shape, memory, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape))


@pytest.mark.parametrize(
    "values",
    [
        autoregressive((5, 4, 400), 0.7),
        autoregressive((5, 3, 101), -0.3),
        autoregressive((5, 4, 200), 0.5).round(),
        autoregressive((5, 4, 200), 0.5).clip(0).astype(np.float32),
        autoregressive((5, 4, 200), 0.5) + np.arange(4)[:, None],
        autoregressive((5, 2, 200), 0.2) * np.array([1, 5])[:, None],
        1.0 * (autoregressive((5, 4, 400), 0.3) < 2),
        1.0 * (autoregressive((5, 4, 400), 0.3) > 2),
    ],
    ids=[
        "correlated",
        "odd length",
        "ties",
        "often zero",
        "shifted",
        "scaled",
        "mostly highest",
        "mostly lowest",
    ],
)
def test_agrees_with_arviz(values):
    rhat, ess = mixing(values)
    np.testing.assert_allclose(rhat, array_stats.rhat(values), rtol=1e-6)
    np.testing.assert_allclose(ess, array_stats.ess(values), rtol=1e-3)
    np.testing.assert_allclose(
        tail_ess(values), array_stats.ess(values, method="tail", prob=(0.05, 0.95)), rtol=1e-3
    )


def test_ess_of_an_autoregression():
    assert mixing(autoregressive((4, 20000), 0.6)).ess == pytest.approx(80000 * 0.4 / 1.6, rel=0.06)


def test_undefined_cases_are_nan_without_a_warning():
    for values in (np.ones((4, 50)), autoregressive((4, 3), 0)):
        assert np.isnan([*mixing(values), tail_ess(values)]).all()
    assert mixing(np.zeros((0, 4, 50))).rhat.shape == (0,)


def test_chains_stuck_at_different_values_disagree():
    assert mixing(np.arange(4).repeat(50).reshape(4, 50)).rhat > 10


def test_one_chain_is_compared_with_itself():
    assert mixing(np.arange(100.0)[None]).rhat > 1.5
