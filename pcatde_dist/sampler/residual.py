"""The data minus the model, which every move keeps up to date."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.kernels.lanes import WIDTH, load_at, total, where
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.render.catalogs import subtract_sources
from pcatde_dist.render.flat_maps import band_spans, band_views, flatten_bands
from pcatde_dist.render.gridding import fast_basis
from pcatde_dist.render.scratch import make_scratch
from pcatde_dist.sampler.threads import Threads


class Residual:
    """For the beams and offsets that `problem` holds. Its weights are those of the errors as given."""

    def __init__(self, problem: Problem, threads: Threads) -> None:
        self.problem, self.threads = problem, threads
        self.terms = LinearTerms(problem)
        self.bases = [fast_basis(view) for view in self.terms.views]
        self.flat = flat = flatten_bands(problem.bands)
        self.weighted = band_views(flat, flat.weighted_residual)  # weight times residual
        self.weights = band_views(flat, 2 * flat.half_weight)
        self._scratch, self._bands = make_scratch(flat), range(len(problem.bands))

        # Each band's stretch of the flat maps, and its image, backgrounds and templates laid out alike.
        self._spans = [(flat.weighted_residual[span], flat.half_weight[span]) for span in band_spans(flat)]
        self._seen, self._maps, self._images = [], [], []
        for b, (band, (weighted, _)) in enumerate(zip(problem.bands, self._spans, strict=True)):
            (seen, maps), stride = self.terms.maps(b), flat.layouts[b]["stride"]
            self._seen.append(seen)
            self._maps.append(_laid_out(maps.astype(np.float32), stride, len(weighted)))
            self._images.append(_laid_out(band.image[None], stride, len(weighted))[0])

    def recompute(self, state: State) -> None:
        """From nothing, so that rounding cannot build up and the state alone fixes what follows."""

        def of_band(b: int) -> None:
            levels = state["linear"][self._seen[b]]
            _start_over(*self._spans[b], self._images[b], levels[0])
            _subtract_maps(*self._spans[b], self._maps[b][1:], levels[1:])
            self._subtract_field(b, state, state["linear"])
            subtract_sources(state["x"], state["y"], state["flux"], self.flat, self._scratch, b)

        self.threads.map(of_band, self._bands)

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

    def subtract(self, b: int, image: Floats) -> None:
        self.weighted[b] -= self.weights[b] * image.astype(np.float32, copy=False)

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
