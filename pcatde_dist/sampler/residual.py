"""The data minus the model, which every move keeps up to date."""

from functools import cached_property

import numpy as np

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.kernels.lanes import WIDTH, load_at, total, where
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.model.optics_terms import OpticsTerms
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.render.catalogs import source_gains, subtract_sources
from pcatde_dist.render.fields.adjustable import AdjustableMaps
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.ellipses import EllipseMaps
from pcatde_dist.render.fields.maps import FieldMaps
from pcatde_dist.render.fields.noise_maps import NoiseMaps
from pcatde_dist.render.flat_maps import NO_MIXING, Plane, band_spans, band_views, flatten_planes
from pcatde_dist.render.gridding import fast_basis
from pcatde_dist.render.scratch import make_scratch
from pcatde_dist.sampler.fields.compensation import Compensation
from pcatde_dist.sampler.threads import Threads


class Residual:
    """Its weights are those of the errors as given."""

    def __init__(self, problem: Problem, threads: Threads, fields: Fields | None = None) -> None:
        self.problem, self.threads = problem, threads
        self.terms, self.optics = LinearTerms(problem), OpticsTerms(problem)
        self.bases = [fast_basis(view) for view in self.terms.views]
        self.field_maps = FieldMaps(fields) if fields else None
        self.ellipses = EllipseMaps(self.field_maps) if self.field_maps and problem.resolved else None
        is_adjustable = problem.shapes or problem.lens
        self.adjustable = AdjustableMaps(self.field_maps) if self.field_maps and is_adjustable else None
        self.compensation = Compensation(fields) if fields else None
        self.planes, self.mixing = list(map(Plane.of_band, problem.bands)), NO_MIXING
        if self.compensation:
            self.planes, self.mixing = self.compensation.planes()
        self.flat = flat = flatten_planes(self.planes)
        bands = len(problem.bands)
        weighted, weights = band_views(flat, flat.weighted_residual), band_views(flat, 2 * flat.half_weight)
        self.weighted, self.weights = weighted[:bands], weights[:bands]  # the first is weight times residual
        layers = self.compensation.layers if self.compensation else []
        self._layers = list(zip(layers, weighted[bands:], weights[bands:], strict=True))
        self._scratch, self._bands = make_scratch(flat), range(len(problem.bands))

        # Each band's stretch of the flat maps, and its image, backgrounds and templates laid out alike.
        self._spans = [
            (flat.weighted_residual[span], flat.half_weight[span]) for span in band_spans(flat)[:bands]
        ]
        self._seen, self._maps, self._images = [], [], []
        for b, (band, (span, _)) in enumerate(zip(problem.bands, self._spans, strict=True)):
            (seen, maps), stride = self.terms.maps(b), flat.layouts[b]["stride"]
            self._seen.append(seen)
            self._maps.append(_laid_out(maps.astype(np.float32), stride, len(span)))
            self._images.append(_laid_out(band.image[None], stride, len(span))[0])

    @cached_property
    def conditional(self) -> Conditional:
        assert self.field_maps
        return Conditional(self.field_maps)

    def recompute(self, state: State) -> None:
        """From nothing, so that rounding cannot build up and the state alone fixes what follows."""

        def of_band(b: int) -> None:
            levels = state["linear"][self._seen[b]]
            _start_over(*self._spans[b], self._images[b], levels[0])
            _subtract_maps(*self._spans[b], self._maps[b][1:], levels[1:])
            self._subtract_field(b, state, state["linear"])
            self.subtract_points(b, state["x"], state["y"], state["flux"])

        self.threads.map(of_band, self._bands)
        self.subtract_optics(state["optics"])
        for b, image in enumerate(self.adjustable.render(state) if self.adjustable else ()):
            self.subtract(b, image)
        if self.field_maps:
            spectra = self.field_maps.in_bands(self.field_maps.spectra(state["field"]))
            if self.ellipses and len((resolved := Shaped.resolved(state)).x):
                spectra += self.ellipses.in_bands(resolved.catalog)
            self.subtract_spectra(spectra)
            self.follow_fields(state)

    def gradient(self, state: State) -> Floats:
        """Of the log likelihood, by the linear terms."""
        gradient, (colors, scales) = np.zeros(self.terms.size), band_factors(state)
        for b, (weighted, _) in enumerate(self._spans):
            gradient[self._seen[b]] += scales[b] * _sums(weighted, self._maps[b])
        if self.bases:
            sums = self.threads.map(lambda b: self.bases[b].project(self.weighted[b]).ravel(), self._bands)
            gradient[self.terms.fourier] = (scales * colors) @ sums
        return gradient

    def shift(self, state: State, change: Floats) -> None:
        """Changes the state's linear terms."""
        for b, span in enumerate(self._spans):
            _subtract_maps(*span, self._maps[b], change[self._seen[b]])
        if self.bases:
            self.threads.map(lambda b: self._subtract_field(b, state, change), self._bands)
        state["linear"] = state["linear"] + change

    def field(self, b: int, values: Floats) -> Floats:
        """The Fourier terms' map, at a colour of 1."""
        return self.bases[b].render(self.terms.coefficients(values))

    def render_fields(self, values: Floats) -> list[Floats]:
        assert self.field_maps
        return self.field_maps.render(self.field_maps.spectra(values))

    def with_fields(self, state: State) -> NoiseMaps:
        """The data less all but the Gaussian fields."""
        assert self.field_maps
        sketch = self.field_maps.in_bands(self.field_maps.spectra(state["field"]))
        parts = zip(self.weighted, self.problem.bands, self.field_maps.on_pixels(sketch), strict=True)
        return NoiseMaps([weighted * band.error**2 + image for weighted, band, image in parts], sketch)

    def shift_fields(self, state: State, change: Floats) -> None:
        for b, image in enumerate(self.render_fields(change)):
            self.subtract(b, image)
        state["field"] += change
        self.follow_fields(state)

    def follow_fields(self, state: State) -> None:
        """Gives the planes of the compensating layers the state's values."""
        for layer, weighted, weights in self._layers:
            weighted[:] = weights * state["field"][layer]

    def update_fields(self, state: State) -> None:
        """Gives the state what a sweep has made of those layers."""
        for layer, weighted, weights in self._layers:
            state["field"][layer] = weighted / weights

    def subtract(self, b: int, image: Floats) -> None:
        self.weighted[b] -= self.weights[b] * image.astype(np.float32, copy=False)

    def subtract_points(self, b: int, x: Floats, y: Floats, flux: Floats) -> None:
        subtract_sources(x, y, flux, self.flat, self._scratch, b)

    def scale_weights(self, factors: Floats | float) -> None:
        """On each band's log likelihood, as the patch kernels give it."""
        self.flat.layouts["weight_scale"][: len(self._bands)] = factors

    def point_gains(self, state: State, flux: Floats) -> Floats:
        """(point, band): in the log likelihood, if that one flux alone were added."""
        self.scale_weights(band_factors(state).weight)
        gains = [source_gains(state["x"], state["y"], flux, self.flat, self._scratch, b) for b in self._bands]
        return np.transpose(gains)

    def subtract_spectra(self, band_spectra: Complexes) -> None:
        assert self.field_maps
        for b, image in enumerate(self.field_maps.on_pixels(band_spectra)):
            self.subtract(b, image)

    def subtract_optics(self, values: Floats) -> None:
        for b in self.optics.bands:
            self.subtract(b, self.optics.render(b, values))

    def chi2(self) -> Floats:
        """Of each band, with its errors as given."""
        return np.array([_chi2(*span) for span in self._spans])

    def _subtract_field(self, b: int, state: State, values: Floats) -> None:
        if self.bases:
            self.subtract(b, self.field(b, state["fourier_color"][b] * values))


def _laid_out(maps: Floats, stride: int, length: int) -> Floats:
    count, rows, columns = maps.shape
    flat = np.zeros((count, length), maps.dtype)
    flat[:, : rows * stride].reshape(count, rows, stride)[..., :columns] = np.nan_to_num(maps)
    return flat


@kernel
def _start_over(weighted: Floats, half_weight: Floats, image: Floats, background: float) -> None:
    """In double precision, since the background may dwarf the noise."""
    for p in range(len(weighted)):
        weighted[p] = 2 * half_weight[p] * (image[p] - background)


@kernel
def _subtract_maps(weighted: Floats, half_weight: Floats, maps: Floats, levels: Floats) -> None:
    for t in range(len(maps)):
        image, twice = maps[t], 2 * levels[t]
        for p in range(len(weighted)):
            weighted[p] -= twice * (half_weight[p] * image[p])


@kernel
def _sums(weighted: Floats, maps: Floats) -> Floats:
    sums = np.zeros(len(maps))
    for t in range(len(maps)):
        image, value = maps[t], 0.0
        for p in range(0, len(weighted), WIDTH):
            value += total(load_at(weighted, p) * load_at(image, p))
        sums[t] = value
    return sums


@kernel
def _chi2(weighted: Floats, half_weight: Floats) -> float:
    value = 0.0
    for p in range(0, len(weighted), WIDTH):
        values, halves = load_at(weighted, p), load_at(half_weight, p)
        value += total(where(halves > 0, values / halves * values, 0.0))
    return value / 2
