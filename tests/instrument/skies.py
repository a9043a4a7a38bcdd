"""Small maps of a few stars, and the problems that the defaults make of them."""

import numpy as np

from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem

SHAPE = (48, 48)
STARS = ((9.3, 10.1, 160), (35.2, 11.6, 90), (11.4, 36.2, 60), (36.7, 35.3, 320), (23.5, 23.2, 120))


def star(x, y, peak, major=3.0, minor=None, degrees=0.0, moffat=None):
    rows, columns = np.indices(SHAPE)
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = (columns - x) * cosine + (rows - y) * sine, (rows - y) * cosine - (columns - x) * sine
    squared = 4 * ((along / major) ** 2 + (across / (minor or major)) ** 2)
    return peak * (2**-squared if moffat is None else (1 + (2 ** (1 / moffat) - 1) * squared) ** -moffat)


def stars(shift=(0, 0), scale=1.0, **shape):
    return sum(star(x + shift[0], y + shift[1], scale * peak, **shape) for x, y, peak in STARS)


def settings_of(*skies, seed=0, rest=None, **keys):
    """Each sky is a band, in noise of 1, with a stated FWHM of 3 pixels."""
    rng, keys = np.random.default_rng(seed), {"unit": "mJy/beam", "fwhm": "3 pix"} | keys
    bands = [{"image": sky + rng.standard_normal(SHAPE), "error": np.ones(SHAPE), **keys} for sky in skies]
    return load_settings({"bands": bands, **(rest or {})})


def bands_of(*skies, **keys):
    return build_problem(settings_of(*skies, **keys)).problem.bands
