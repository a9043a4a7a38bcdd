"""The terms that enter the maps linearly: backgrounds, then templates, then Fourier coefficients.

`color` is a band's factor on the Fourier terms.
"""

from functools import cached_property

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.fourier import FourierBasis, View, frequencies, to_each_wave
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State


def count_terms(problem: Problem) -> int:
    order = problem.fourier.order if problem.fourier else 0
    return len(problem.bands) + len(problem.linear_templates) + 4 * order**2


def spectrum_of(state: State) -> tuple[float, float]:
    """The diffuse field's rms and index."""
    return float(np.exp(state["fourier_log_rms"])), float(state["fourier_index"])


class LinearTerms:
    def __init__(self, problem: Problem) -> None:
        self.problem, bands = problem, problem.bands
        self.backgrounds = slice(0, len(bands))
        self.templates = slice(len(bands), len(bands) + len(problem.linear_templates))
        self.order = problem.fourier.order if problem.fourier else 0
        self.waves = 2 * self.order
        self.size = count_terms(problem)
        self.fourier = slice(self.templates.stop, self.size)
        frame = bands[0].image.shape
        self.views = [View(band, frame, self.order) for band in bands if self.order]
        self._log_k = np.log(np.hypot(*frequencies(frame, self.order)))

    def maps(self, b: int) -> tuple[Ints, Floats]:
        """Which of the backgrounds and templates band `b` sees, and their maps. Its background is first."""
        band = self.problem.bands[b]
        maps: dict[int, Floats] = {b: np.ones(band.image.shape)}
        for t, template in enumerate(self.problem.linear_templates, self.templates.start):
            if band.name in template.images:
                maps[t] = template.images[band.name]
        return np.array(list(maps)), np.array(list(maps.values()))

    def coefficients(self, values: Floats) -> Floats:
        return values[self.fourier].reshape(self.waves, self.waves)

    def template_amplitudes(self, state: State) -> Floats:
        """Of all the problem's templates, those of inferred shape too."""
        linear, shaped = iter(state["linear"][self.templates]), iter(state["adjustable"])
        return np.array([next(linear if each.shape is None else shaped) for each in self.problem.templates])

    def up_to(self, order: int) -> Ints:
        """The places of the backgrounds, the templates and the modes up to that order."""
        modes = np.add.outer(self.waves * np.arange(2 * order), np.arange(2 * order))
        return np.append(np.arange(self.fourier.start), self.fourier.start + modes)

    def variances(self, rms: float, index: float) -> Floats:
        """[n_y, n_x]: the prior's, of each of a mode's four coefficients."""
        power = np.exp(index * self._log_k)
        return np.asarray(rms**2 / power.sum() * power)

    def prior(self, rms: float, index: float) -> tuple[Floats, Floats]:
        """Each term's mean and precision, which is zero for a flat prior."""
        problem, mean, precision = self.problem, np.zeros(self.size), np.zeros(self.size)
        precision[self.backgrounds] = problem.background_sd**-2.0
        mean[self.templates] = [template.prior_mean for template in problem.linear_templates]
        precision[self.templates] = [template.prior_sd**-2.0 for template in problem.linear_templates]
        if self.order:
            precision[self.fourier] = to_each_wave(1 / self.variances(rms, index)).ravel()
        return mean, precision

    def render(self, b: int, values: Floats, color: float) -> Floats:
        """The terms' map in band `b`."""
        seen, maps = self.maps(b)
        field = self._bases[b].render(color * self.coefficients(values)) if self.order else 0
        return np.tensordot(values[seen], maps, 1) + field

    def project(self, b: int, image: Floats, color: float) -> Floats:
        """The transpose of `render`."""
        (seen, maps), sums = self.maps(b), np.zeros(self.size)
        sums[seen] = np.tensordot(maps, image)
        if self.order:
            sums[self.fourier] = color * self._bases[b].project(image).ravel()
        return sums

    def data_precision(self, b: int) -> Floats:
        """What band `b` adds to the terms' precision, at a colour of 1."""
        weight = self.problem.bands[b].weight
        return np.array([self.project(b, weight * self.render(b, unit, 1), 1) for unit in np.eye(self.size)])

    @cached_property
    def _bases(self) -> list[FourierBasis]:
        return [FourierBasis(view) for view in self.views]
