import numpy as np
import pytest

from tests.mocks.measure import NO_GALAXIES, mock


def noise(**shares):
    return mock(bands="PSW", size="40 arcmin", galaxies=NO_GALAXIES, correlated_noise=shares).bands[0].image


def correlation(image, rows, columns):
    return np.mean(image * np.roll(image, (rows, columns), (0, 1))) / image.var()


def test_smooth_noise_keeps_its_variance_and_is_correlated_as_the_beam():
    image = noise(smooth=0.6)
    assert image.std() == pytest.approx(1, abs=0.02)
    assert correlation(image, 1, 0) == pytest.approx(0.6 * 2 ** (-4 * (6 / 18.15) ** 2), abs=0.02)


def test_stripes_run_along_their_angle():
    image = noise(stripes=0.5, angle="90 deg")
    assert correlation(image, 3, 0) == pytest.approx(0.45, abs=0.05)
    assert abs(correlation(image, 0, 3)) < 0.05
