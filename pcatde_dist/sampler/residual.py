"""The data minus the model, which every move keeps up to date."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.linear import LinearTerms
from pcatde_dist.model.problem import Problem
from pcatde_dist.sampler.accelerate import kernel
from pcatde_dist.sampler.batch import make_scratch
from pcatde_dist.sampler.canvas import band_spans, band_views, make_canvas
from pcatde_dist.sampler.lanes import WIDTH, load_at, total, where
from pcatde_dist.sampler.linear.gridding import fast_basis
from pcatde_dist.sampler.paint import subtract_sources
from pcatde_dist.sampler.state import ChainState
from pcatde_dist.sampler.threads import SERIAL, Threads


class Residual:
    def __init__(self, problem: Problem, threads: Threads = SERIAL) -> None:
        self.terms, self.threads = LinearTerms(problem), threads
        self.bases = [fast_basis(view) for view in self.terms.views]
        self.canvas = canvas = make_canvas(problem.bands)
        self.pulls = band_views(canvas, canvas.pull)  # weight times residual
        self.weights = band_views(canvas, 2 * canvas.half_weight)
        self._scratch, self._bands = make_scratch(canvas), range(len(problem.bands))

        # Each band's stretch of the canvas, and its image, backgrounds and templates laid out alike.
        self._spans = [(canvas.pull[span], canvas.half_weight[span]) for span in band_spans(canvas)]
        self._seen, self._maps, self._images = [], [], []
        for b, (band, (pull, _)) in enumerate(zip(problem.bands, self._spans, strict=True)):
            (seen, maps), stride = self.terms.maps(b), canvas.frames[b]["stride"]
            self._seen.append(seen)
            self._maps.append(_laid_out(maps.astype(np.float32), stride, len(pull)))
            self._images.append(_laid_out(band.image[None], stride, len(pull))[0])

    def rebuild(self, state: ChainState) -> None:
        """From nothing, so that rounding cannot build up and the state alone fixes what follows."""

        def of_band(b: int) -> None:
            levels = state["linear"][self._seen[b]]
            _start_over(*self._spans[b], self._images[b], levels[0])
            _subtract_maps(*self._spans[b], self._maps[b][1:], levels[1:])
            self._subtract_field(b, state, state["linear"])
            subtract_sources(state["sources"], self.canvas, self._scratch, b)

        self.threads.map(of_band, self._bands)
        self.canvas.frames["weight_scale"] = state["error_scale"] ** -2

    def gradient(self, state: ChainState) -> Floats:
        """Of the log likelihood, by the linear terms."""
        gradient, scales = np.zeros(self.terms.size), state["error_scale"] ** -2
        for b, (pull, _) in enumerate(self._spans):
            gradient[self._seen[b]] += scales[b] * _sums(pull, self._maps[b])
        if self.bases:
            sums = self.threads.map(lambda b: self.bases[b].project(self.pulls[b]).ravel(), self._bands)
            gradient[self.terms.fourier] = (scales * state["fourier_color"]) @ sums
        return gradient

    def shift(self, state: ChainState, change: Floats) -> None:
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
        self.pulls[b] -= self.weights[b] * image.astype(np.float32, copy=False)

    def chi2(self) -> Floats:
        """Of each band, with its errors as given."""
        return np.array([_chi2(*span) for span in self._spans])

    def _subtract_field(self, b: int, state: ChainState, values: Floats) -> None:
        if self.bases:
            self.subtract(b, self.field(b, state["fourier_color"][b] * values))


def _laid_out(maps: Floats, stride: int, length: int) -> Floats:
    count, rows, columns = maps.shape
    flat = np.zeros((count, length), maps.dtype)
    flat[:, : rows * stride].reshape(count, rows, stride)[..., :columns] = np.nan_to_num(maps)
    return flat


@kernel
def _start_over(pull: Floats, half_weight: Floats, image: Floats, background: float) -> None:
    """In double precision, since the background may dwarf the noise."""
    for p in range(len(pull)):
        pull[p] = 2 * half_weight[p] * (image[p] - background)


@kernel
def _subtract_maps(pull: Floats, half_weight: Floats, maps: Floats, levels: Floats) -> None:
    for t in range(len(maps)):
        image, twice = maps[t], 2 * levels[t]
        for p in range(len(pull)):
            pull[p] -= twice * (half_weight[p] * image[p])


@kernel
def _sums(pull: Floats, maps: Floats) -> Floats:
    sums = np.zeros(len(maps))
    for t in range(len(maps)):
        image, value = maps[t], 0.0
        for p in range(0, len(pull), WIDTH):
            value += total(load_at(pull, p) * load_at(image, p))
        sums[t] = value
    return sums


@kernel
def _chi2(pull: Floats, half_weight: Floats) -> float:
    value = 0.0
    for p in range(0, len(pull), WIDTH):
        pulls, halves = load_at(pull, p), load_at(half_weight, p)
        value += total(where(halves > 0, pulls / halves * pulls, 0.0))
    return value / 2
