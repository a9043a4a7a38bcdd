"""Trajectories with no Metropolis test, on Gaussians whose modes stand alone."""

from types import SimpleNamespace

import numpy as np
import pytest

from pcatde_dist.sampler.fields.leapfrog import STEP, Leapfrog

PRECISIONS, COPIES = np.array([0.02, 0.3, 1, 2.5, 4], np.float32), 200_000


def leapfrog_over(precision):
    return Leapfrog(
        SimpleNamespace(
            noise=lambda rng: rng.standard_normal(len(precision), np.float32),
            times=lambda vector, scales=(1,): scales[0] * precision * vector,
        )
    )


def worst_score(scale, is_unit_normal=False):
    """Of the variances after each of a few trajectories, between which the mean moves."""
    rng, leapfrog = np.random.default_rng(0), leapfrog_over(PRECISIONS.repeat(COPIES))
    precision, scores = scale * PRECISIONS.repeat(COPIES), []
    offset = rng.standard_normal(len(precision)) / precision**0.5
    momentum = rng.standard_normal(len(precision)) if is_unit_normal else leapfrog.momentum([scale], rng)
    for _ in range(3):
        change, momentum = leapfrog.drift(momentum, -precision * offset, [scale], rng)
        offset += change
        momentum -= leapfrog.step([scale]) / 2 * precision * offset
        scores.append((np.reshape(precision * offset**2, (-1, COPIES)).mean(1) - 1) * (COPIES / 2) ** 0.5)
        offset *= rng.choice([-1, 1], len(offset))
    return np.abs(scores).max()


@pytest.mark.parametrize("scale", [1.0, 0.4, 3.0])
def test_they_keep_every_variance_with_the_momentum_that_they_carry(scale):
    assert worst_score(scale) < 4


def test_they_fail_with_the_momentum_of_an_exact_flow():
    assert worst_score(1.0, is_unit_normal=True) > 20


def test_the_step_is_stable_for_a_lone_mode_far_above_the_rest():
    precision = np.append(np.linspace(0, 1, 10**6, dtype=np.float32), np.float32(1.7))
    assert leapfrog_over(precision).step([1.0]) == pytest.approx(STEP / 1.7**0.5, rel=1e-3)
