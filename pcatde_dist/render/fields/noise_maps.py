"""Maps of all that is Gaussian, and the fields that explain a map.

A strong cloud holds its own continuation past the data's edge only weakly, and a solver finds that slowly. So
each solution starts from a `sketch`: the bands' spectra of some fields that fit, over the whole lattice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.render.fields.conditional import Conditional


class NoiseMaps(NamedTuple):
    images: Sequence[Floats]  # the fields and the white noise; NaN where a pixel is not usable
    sketch: Complexes


def simulate(conditional: Conditional, rng: np.random.Generator) -> tuple[Floats, NoiseMaps]:
    """The fields from their prior, and their maps."""
    maps, fields = conditional.maps, conditional.maps.fields
    values = (fields.sd * rng.standard_normal(fields.sd.shape, np.float32)).astype(np.float32)
    sketch = maps.in_bands(maps.spectra(values))
    parts = zip(maps.on_pixels(sketch), fields.problem.bands, strict=True)
    return values, NoiseMaps(
        [image + band.error * rng.standard_normal(image.shape) for image, band in parts], sketch
    )


def mean_fields(conditional: Conditional, given: NoiseMaps) -> Floats:
    values = conditional.following(given.sketch)
    return np.asarray(
        values + conditional.solve(conditional.gradient(conditional.weighted(given.images, values), values))
    )


def draw_fields(conditional: Conditional, given: NoiseMaps, rng: np.random.Generator) -> Floats:
    """A prior draw, corrected by what it misses. It is exact only as far as the solver goes."""
    values, made = simulate(conditional, rng)
    missed = [seen - image for seen, image in zip(given.images, made.images, strict=True)]
    return np.asarray(values + mean_fields(conditional, NoiseMaps(missed, given.sketch - made.sketch)))
