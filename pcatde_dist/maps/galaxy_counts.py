"""Published number counts and redshifts at 250 um, and fluxes drawn from them."""

from functools import cache

import numpy as np

from pcatde_dist.arrays import Floats

# Flux in mJy: log10 dN/dS in Jy^-1 deg^-2, as transcribed by A. Conley.
PUBLISHED: dict[str, dict[float, float]] = {
    "bethermin2012": {
        2.1: 6.88, 3: 6.65, 4.2: 6.44, 6: 6.38, 8.4: 6.08, 11.9: 5.76,
        16.8: 5.42, 23.8: 4.92, 33.6: 4.49, 47.4: 3.90, 67: 3.34, 94.6: 2.81,
    },
    "glenn2010": {
        2: 7.05, 5: 6.25, 10: 5.919, 20: 5.139, 45: 4.038, 100: 2.596, 200: 1.42, 450: 0.57, 1000: -0.45,
    },
}  # fmt: skip
# In the model of Bethermin et al. 2012, ln(1 + z) is about normal. These are its means, by flux in mJy.
LOG_REDSHIFTS, LOG_REDSHIFT_SD = {1: 0.92, 7: 0.83, 28: 0.70, 100: 0.45}, 0.31
REDSHIFT_CORRELATION = 0.93  # between its colours and ln(1 + z)
STEPS = 4096  # of the table that is integrated and inverted


def differential_counts(name: str, flux: Floats) -> Floats:
    """dN/dS in mJy^-1 deg^-2: power laws between the published points, the outer two continued."""
    from scipy.interpolate import make_interp_spline

    knots = PUBLISHED[name]
    line = make_interp_spline(np.log10(list(knots)), list(knots.values()), k=1)
    return np.asarray(10 ** line(np.log10(flux)) / 1000)


class Counts:
    """The published counts between two fluxes, in mJy."""

    def __init__(self, name: str, min_flux: float, max_flux: float) -> None:
        self._flux = np.geomspace(max_flux, min_flux, STEPS)
        middles = np.sqrt(self._flux[1:] * self._flux[:-1])
        in_step = differential_counts(name, middles) * -np.diff(self._flux)
        self._brighter = np.concatenate([[0], np.cumsum(in_step)])

    @property
    def density(self) -> float:
        """Sources a square degree."""
        return float(self._brighter[-1])

    def draw(self, area: float, rng: np.random.Generator) -> Floats:
        """The fluxes of a Poisson sample of `area` square degrees, brightest first.

        Drawing in order of flux means that a lower floor only adds sources to the end.
        """
        expected = self.density * area
        arrivals = np.cumsum(rng.exponential(size=int(expected + 10 * np.sqrt(expected)) + 50))
        return np.asarray(np.interp(arrivals[arrivals < expected] / area, self._brighter, self._flux))


def mean_log_redshift(flux: Floats) -> Floats:
    """Of ln(1 + z), for a flux in mJy."""
    return np.asarray(np.interp(np.log(flux), np.log(list(LOG_REDSHIFTS)), list(LOG_REDSHIFTS.values())))


@cache
def by_redshift() -> tuple[Floats, Floats, Floats]:
    """ln fluxes, redshifts, and at each of both Bethermin's sources a square degree and unit of ln flux."""
    flux, log_redshifts = np.geomspace(1e-3, 1e6, 1000), np.linspace(0.05, 1.85, 16)
    shares = np.exp(-0.5 * ((log_redshifts[:, None] - mean_log_redshift(flux)) / LOG_REDSHIFT_SD) ** 2)
    counts = flux * differential_counts("bethermin2012", flux)
    return np.log(flux), np.expm1(log_redshifts), counts * shares / shares.sum(0)
