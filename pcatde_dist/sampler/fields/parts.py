"""How each settled number enters the maps' covariance, which gives its score and its information.

With C that covariance and r the maps, the score is half of r' C^-1 dC C^-1 r, less its mean.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.fields import shapes
from pcatde_dist.model.fields.layers import Fields, Layer
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.levels import Level
from pcatde_dist.render.fields.noise_maps import NoiseMaps, mean_fields

Key = tuple[str, tuple[int, ...]]  # an entry of `Settled`, and a place in it
UNEVEN = 25  # the envelope's range in variance, under which noise that follows it looks like any other
ALL_WAVES, FINE_MODES = 10, 800  # waves across the lattice; and how many of the finer ones are sampled


class Part(NamedTuple):
    """A field that a number's unit adds to the covariance; with `crossed`, the product of two."""

    key: Key
    factors: Floats  # (band,)
    power: Floats | float  # of each mode
    variance: Floats  # on each site
    through_beams: bool
    crossed: Floats | None = None  # the other field's factors


class WhitePart(NamedTuple):
    key: Key
    band: int
    variance: Floats  # on each site, for one pixel
    by_pixel: Floats


def field_parts(fields: Fields) -> Iterator[Part]:
    settled, prior, views = fields.settled, fields.prior, fields.views
    each, names = np.eye(len(views)), fields.stated.band_names
    if prior.faint:
        for colors in filter(np.any, settled.faint_colors):
            yield Part(("faint", ()), colors, 1.0, np.ones(fields.lattice.shape), True)
    if prior.cloud_colors is not None:
        factors, variance = settled.cloud_colors / fields.areas, settled.envelope**2
        power, tint = shapes.cloud_power(views, settled.cloud), factors * shapes.tint_colors(views)
        for n, unit in enumerate(np.eye(len(settled.cloud))):
            share = power * shapes.node_weight(views, unit) / settled.cloud[n]
            yield Part(("cloud", (n,)), factors, share + unit[-1], variance, True)
            if settled.tint:
                yield Part(("cloud", (n,)), tint, settled.tint * share, variance, True)
        if len(prior.fixed_colors) < len(views) - 1:
            yield Part(("tint", ()), tint, power, variance, True)
        for b in range(1, len(views)):
            if names[b] not in prior.fixed_colors:
                whole = 2 * (power + settled.cloud[-1])
                yield Part(("cloud_colors", (b,)), each[b] / fields.areas, whole, variance, True, factors)
    for b, view in enumerate(views):
        is_fitted = names[b] in prior.correlated and view.band.jackknife is None
        for n in range(len(shapes.NOISE_SHAPES) if is_fitted else 0):
            power = shapes.noise_power(view, n, settled.stripe_angle[b])
            yield Part(("noise", (b, n)), each[b], power, view.local_error**2, False)


def white_parts(fields: Fields) -> Iterator[WhitePart]:
    squared = fields.settled.envelope**2
    for b, view in enumerate(fields.views):
        if view.band.name in fields.prior.rescaled and view.band.jackknife is None:
            yield WhitePart(("white", (b,)), b, view.local_error**2, np.nan_to_num(view.band.error**2))
            if fields.settled.rough[b] or squared.max() > UNEVEN * squared.min():
                yield WhitePart(("rough", (b,)), b, squared, view.at_nearest_sites(squared))


class Whitened:
    """Some maps, times the inverse of their covariance."""

    def __init__(self, conditional: Conditional, given: NoiseMaps) -> None:
        self._maps, views = conditional.maps, conditional.maps.fields.views
        mean = mean_fields(conditional, given)
        self._weighted = conditional.weighted(given.images, mean)
        self.spectra = conditional.whitened_spectra(self._weighted, mean) * [
            view.prefilter.ravel() for view in views
        ]
        self._near_data = (2 * np.max([view.coverage for view in views], 0)).clip(0, 1)
        self._on_sky = self.spectra * np.array([view.response.ravel().conj() for view in views], np.complex64)

    def terms(self, part: Part | WhitePart) -> Floats:
        """Of r' C^-1 dC C^-1 r: one a site, or for white noise one a pixel."""
        if isinstance(part, WhitePart):
            return np.asarray(part.by_pixel * self._weighted[part.band] ** 2)
        spectra, amplitude = (
            self._on_sky if part.through_beams else self.spectra,
            np.sqrt(np.ravel(part.power)),
        )
        factors = np.array([part.factors] if part.crossed is None else [part.factors, part.crossed])
        images = self._maps.images((factors @ spectra * amplitude).astype(np.complex64))
        return np.asarray(self._near_data * part.variance * images[0] * images[-1])


def information(fields: Fields, level: Level, parts: Sequence[Part | WhitePart]) -> Floats:
    """Fisher's, between the parts, if the whole lattice had data and were like this level."""
    views, coverage = fields.views, fields.views[0].coverage
    root_weight = np.sqrt(level.weights)[:, None] * [view.resolves.ravel() for view in views]
    on_sky = np.abs([view.response.ravel() for view in views]) * root_weight
    (picked, counts), (bands, modes) = _sample_modes(fields), root_weight.shape
    by_kind = np.array([root_weight[:, picked].T, on_sky[:, picked].T])

    def seen(each: Sequence[Part | Layer], factors: Sequence[Floats]) -> Floats:
        """(mode, band, field)"""
        powers = [np.broadcast_to(np.ravel(1.0 if e.power is None else e.power), modes)[picked] for e in each]
        waves = (
            by_kind[[int(e.through_beams) for e in each]] * np.reshape(powers, (-1, len(picked), 1)) ** 0.5
        )
        return np.asarray(waves * np.reshape(factors, (-1, 1, bands))).transpose(1, 2, 0)

    layers = seen(fields.layers, [level.typical(each.sd, coverage) * each.factors for each in fields.layers])
    covariance = np.eye(bands) + layers @ layers.swapaxes(1, 2)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)) * counts[picked, None, None] ** 0.25
    as_fields = [_as_field(part, fields) for part in parts]
    scales = np.array([level.typical(part.variance, coverage) ** 0.5 for part in as_fields])
    sides = (
        [part.factors for part in as_fields],
        [part.factors if part.crossed is None else part.crossed for part in as_fields],
    )
    left, right = (whitening @ seen(as_fields, side) * scales for side in sides)
    total = np.zeros((len(parts),) * 2)
    for i, j in zip(*np.triu_indices(bands), strict=True):
        features = left[:, i] * right[:, j] + left[:, j] * right[:, i]
        total += features.T @ features / (8 if i == j else 4)
    return total


def _sample_modes(fields: Fields) -> tuple[Ints, Floats]:
    """Some modes, and how many each stands for. The long waves and the stripes keep all of theirs."""
    lattice = fields.lattice
    k = np.hypot(*lattice.frequencies()) * lattice.size**0.5
    chance = ((ALL_WAVES / (k + 1e-9)) ** 2).clip(min(FINE_MODES / k.size, 1), 1)
    for view, angles in zip(fields.views, fields.settled.stripe_angle, strict=True):
        for angle in angles:
            chance = np.maximum(chance, shapes.stripe_power(view, angle, True))
    picked = np.flatnonzero(np.random.default_rng(0).random(k.shape) < chance)
    return picked, (lattice.multiplicity() / chance).ravel()


def _as_field(part: Part | WhitePart, fields: Fields) -> Part:
    if isinstance(part, Part):
        return part
    power = 1 / fields.views[part.band].pixels_a_site
    return Part(part.key, np.eye(len(fields.views))[part.band], power, part.variance, False)
