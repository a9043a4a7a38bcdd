import numba
import numpy as np
from scipy import stats

from pcatde_dist.kernels.lane_math import exp, log, unit_vector
from pcatde_dist.kernels.lane_random import normal_pair, uniform
from pcatde_dist.kernels.lanes import WIDTH, load_at, store_at


@numba.njit
def evaluate(x, stream, out):
    for at in range(0, len(x), WIDTH):
        value = load_at(x, at)
        results = (exp(40 * value), log(exp(40 * value)), log(value), uniform(stream))
        for row, result in enumerate(results + unit_vector(value) + normal_pair(stream)):
            store_at(out[row], at, result)


def test_functions_and_random_numbers():
    rng = np.random.default_rng(0)
    x, out = rng.uniform(-0.5, 0.5, 2**18).astype(np.float32), np.empty((8, 2**18), np.float32)
    evaluate(x, rng.integers(-(2**31), 2**31, (4, WIDTH), np.int32), out)
    np.testing.assert_allclose(out[0], np.exp(40 * x), rtol=3e-6)
    np.testing.assert_allclose(out[1], 40 * x, atol=5e-6)
    assert np.isnan(out[2, x <= 0]).all()
    np.testing.assert_allclose(out[4] + 1j * out[5], np.exp(2j * np.pi * x), atol=2e-6)
    assert 0 < out[3].min() < out[3].max() < 1
    assert stats.kstest(out[3], "uniform").pvalue > 1e-3
    assert stats.kstest(out[6:].ravel(), "norm").pvalue > 1e-3
    streams = np.hstack([out[row].reshape(-1, WIDTH) for row in (3, 6, 7)])
    assert np.abs(np.corrcoef(streams.T) - np.eye(3 * WIDTH)).max() < 5 / np.sqrt(len(streams))
