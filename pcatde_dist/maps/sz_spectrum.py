"""The thermal SZ effect of relativistic electrons, in the limit of one Thomson scattering (Wright 1979)."""

from functools import cache
from typing import Any

import numpy as np
from astropy import constants
from astropy import units as u
from numpy.typing import ArrayLike

from pcatde_dist.arrays import Floats
from pcatde_dist.config.sz import FREQUENCIES, HOTTEST
from pcatde_dist.maps.calibration import CMB_TEMPERATURE

ELECTRON = 510.999  # keV
COLD = 1e-3  # keV: stands for zero, where the effect and y both vanish
UNIT_FREQUENCY = float((constants.k_B * CMB_TEMPERATURE / constants.h).to_value(u.GHz))
UNIT_BRIGHTNESS = float((2 * constants.h * (UNIT_FREQUENCY * u.GHz) ** 3 / constants.c**2).to_value(u.MJy))


def sz_spectrum(frequency: ArrayLike, temperature: ArrayLike) -> Floats:
    """In MJy/sr at y = 1, for GHz and keV, which broadcast."""
    x = np.asarray(frequency) / UNIT_FREQUENCY
    return np.asarray(UNIT_BRIGHTNESS * _table()(np.sqrt(x), temperature, grid=False))


@cache
def _table() -> Any:
    from scipy.interpolate import RectBivariateSpline

    roots = np.linspace(FREQUENCIES[0] ** 0.5, FREQUENCIES[1] ** 0.5, 60) / UNIT_FREQUENCY**0.5
    temperatures = np.linspace(COLD**0.5, HOTTEST**0.5, 14) ** 2
    return RectBivariateSpline(
        roots, temperatures, np.transpose([_scattered(roots**2, t) for t in temperatures])
    )


def _scattered(x: Floats, temperature: float) -> Floats:
    """x^3 times the change in the occupation number at h nu / k T = x, for each unit of y."""
    from scipy.special import roots_genlaguerre

    theta = temperature / ELECTRON
    kinetic, of_energy = roots_genlaguerre(24, 0.5)  # in units of k T
    gamma = 1 + theta * kinetic
    of_energy *= gamma * np.sqrt(gamma + 1)
    gamma, beta = gamma[:, None, None], np.sqrt(1 - gamma**-2)[:, None, None]
    cosines, of_cosine = np.polynomial.legendre.leggauss(16)
    # Between the electron's path and the photon's, after and before, in the electron's frame.
    after, before = cosines[:, None], cosines
    thomson = 3 / 8 * (1 + (after * before) ** 2 + (1 - after**2) * (1 - before**2) / 2)
    rate = 1 / (2 * gamma**4 * (1 + beta * after) ** 3)
    weights = (of_energy / of_energy.sum())[:, None, None] * np.outer(of_cosine, of_cosine) * rate * thomson
    shift = (1 + beta * before) / (1 + beta * after)
    change = [np.sum(weights * (_planck(each * shift) - _planck(each))) for each in x]
    return np.asarray(x**3 * change / theta)


def _planck(x: Floats) -> Floats:
    return np.asarray(np.exp(-x) / -np.expm1(-x))
