"""Newton's step on the cloud's strength from place to place.

The log of its variance is a power of the map's brightness, which follows a ridge closely, and a smooth rest.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, median_filter

from pcatde_dist.arrays import Floats
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.views import LatticeView, kept_by_view, views_of
from pcatde_dist.model.images import nearest_outside
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.fields.islands import islands, without_peaks

BRIGHTNESS_FWHMS, REST_FWHMS = 0.6, 1.7  # standard deviations of the smoothings
ROUGHNESS_FWHMS = 5  # the side of the first envelope's window
PEDESTAL = 0.5  # of the range from the faint places to the median
POWER_SD, REST_SD = 1.5, 0.8  # of the priors, which are centred on zero
TREND_CHI2, REST_CHI2 = 16.0, 3.0  # for each degree of freedom. Chance gives 2, half of it the simulation's
EVEN = 0.5  # a smaller range in the log of the variance is not worth its cost
MOST_STEP, MOST_POWER, WIDEST_RANGE = 2.0, 4.0, 300.0


def first_envelope(problem: Problem, resolved: Floats | float) -> Floats:
    """How much rougher than usual the first map is about each site, once that `resolved` light is taken off.

    It is a median, which lone sources barely move.
    """
    view = views_of(problem)[0]
    fwhm, level = view.band.beam.fwhm / view.lattice.spacing, view.local_mean(view.band.image - resolved)
    fine = np.abs(level - gaussian_filter(level, fwhm / 3, mode="wrap"))[view.nearest_with_data]
    step = max(int(fwhm / 1.5), 1)
    typical = median_filter(fine[::step, ::step], int(ROUGHNESS_FWHMS * fwhm / step) | 1, mode="wrap")
    rough = np.kron(typical, np.ones((step, step)))[: fine.shape[0], : fine.shape[1]]
    ratio = (rough / (np.median(rough[~view.blank]) or np.inf)).clip(1, WIDEST_RANGE)
    return np.where(islands(problem), 1, np.exp(gaussian_filter(np.log(ratio), fwhm / 2, mode="wrap")))


@kept_by_view
def _log_brightness(view: LatticeView) -> Floats:
    """Over the faint places."""
    level = without_peaks(view)
    faint, middle = np.percentile(level[~view.blank], [5, 50])
    return np.asarray(np.log((level - faint).clip(0) + PEDESTAL * (middle - faint) + 1e-30))


def stepped(fields: Fields, score: Floats, information: Floats, gain: float) -> Floats:
    """`score` and `information` are each site's, on the log of the variance."""
    view = fields.views[0]
    fwhm = view.band.beam.fwhm / fields.lattice.spacing

    def smooth(image: Floats, fwhms: float) -> Floats:
        return np.asarray(gaussian_filter(image, fwhms * fwhm, mode="wrap"))

    def centered(image: Floats) -> Floats:
        return np.asarray(image - np.average(image, weights=information + 1e-30))

    brightness = centered(_log_brightness(view))

    # What the data alone would make of it, about each site, and how much they say.
    present = 2 * np.log(fields.settled.envelope)
    damped = score / (1 + np.abs(smooth(score, REST_FWHMS)) / (smooth(information, REST_FWHMS) + 1e-30) / 2)
    wanted = (
        information * centered(present) + damped - information * damped.sum() / (information.sum() + 1e-30)
    )
    precision = np.sum(information * brightness**2) + POWER_SD**-2
    power = np.sum(wanted * brightness) / precision
    trend = np.clip(power, 0, MOST_POWER) * _beyond_chance(power**2 * precision / TREND_CHI2) * brightness
    window = 4 * np.pi * (REST_FWHMS * fwhm) ** 2  # in sites
    left, held = (
        smooth(wanted - information * trend, REST_FWHMS),
        smooth(information, REST_FWHMS) + 1 / (REST_SD**2 * window),
    )
    rest = (
        left
        / held
        * _beyond_chance(np.sum(left**2 / held) / (np.sum(information / held) + 1e-30) * window / REST_CHI2)
    )

    target = smooth(
        (trend + rest)[nearest_outside(view.blank | islands(fields.stated))], BRIGHTNESS_FWHMS / 2
    )
    height = present + centered(gain * (centered(target) - centered(present)).clip(-MOST_STEP, MOST_STEP))
    if np.ptp(height) < EVEN:
        height[:] = height.mean()
    return np.asarray(np.exp(np.maximum(height / 2, height.max() / 2 - np.log(WIDEST_RANGE))))


def _beyond_chance(evidence: float) -> float:
    """The share to keep of a pattern, which is nothing up to an `evidence` of 1."""
    return 1 - 1 / max(evidence, 1) ** 2
