"""The backgrounds and the amplitudes, along lines on which the Gaussian fields make up for them.

A line is one vector: what a unit of an amplitude does to each band's model, and then to the fields. Any lines
are exact, even those that depend on a shape or on the lens: they shear the fields, with a Jacobian of 1.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from pcatde_dist.arrays import Floats
from pcatde_dist.model.adjustable import amplitude_prior
from pcatde_dist.model.linear import spectrum_of
from pcatde_dist.model.problem import Template
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.state import State
from pcatde_dist.sampler.memo import memoized
from pcatde_dist.sampler.metropolis import gaussian_step
from pcatde_dist.sampler.residual import Residual

TOLERANCE, ROUGH_TOLERANCE = 0.01, 0.1  # of the solver. A deficit is weak, so a rough line serves it


class Lines:
    def __init__(self, residual: Residual) -> None:
        self.residual, problem = residual, residual.problem
        ones = [np.ones(band.image.shape) for band in problem.bands]
        levels = [[image * (b == own) for b, image in enumerate(ones)] for own in range(len(ones))]
        none = np.zeros(residual.conditional.prior.shape)
        backgrounds = [_joined(images, none) for images in levels]
        self.fixed = np.array(backgrounds + list(map(self._of_template, problem.linear_templates)))
        self._stated = list(map(self._of_template, problem.shaped_templates))
        self._reshaped = memoized(self._of_reshaped, 4 * len(self._stated))
        self._deficit = memoized(self._of_deficit, None)
        self.weighed = memoized(self._weigh, 1)

    def _weigh(self, *scales: float) -> tuple[Floats, Floats, Floats]:
        """With those factors on the bands: the weights, the fixed lines times them, and their precision."""
        of_bands = [scale * weights for scale, weights in zip(scales, self.residual.weights, strict=True)]
        weights = _joined(of_bands, self.residual.conditional.prior)
        weighted = self.fixed * weights
        return weights, weighted, weighted @ self.fixed.T

    def adjustable(self, state: State) -> Floats:
        """(term, place)"""
        problem = self.residual.problem
        lines = [
            self._reshaped(n, tuple(state["template_shape"][each.shape]))
            for n, each in enumerate(problem.shaped_templates)
        ]
        if problem.lens:
            shares = problem.lens.shares(state["lens"]).tolist()
            lines.append(np.sum([share * self._deficit(n) for n, share in enumerate(shares) if share], 0))
        return np.array(lines, float).reshape(-1, self.fixed.shape[1])

    def _of_template(self, template: Template) -> Floats:
        bands = self.residual.problem.bands
        return self._line([template.images.get(b.name, np.zeros(b.image.shape)) for b in bands], TOLERANCE)

    def _of_reshaped(self, n: int, vector: tuple[float, ...]) -> Floats:
        maps = self.residual.adjustable
        assert maps
        change = maps.terms.reshaping(self.residual.problem.shaped_templates[n], np.array(vector))
        return self._stated[n] + self._line(maps.of_term(change), TOLERANCE)

    def _of_deficit(self, n: int) -> Floats:
        maps, lens = self.residual.adjustable, self.residual.problem.lens
        assert maps and lens
        return self._line(
            maps.of_term(maps.terms.deficit(np.eye(len(lens.light))[n])), ROUGH_TOLERANCE
        ).astype(np.float32)

    def _line(self, images: list[Floats], tolerance: float) -> Floats:
        conditional = self.residual.conditional
        fields: Floats = np.zeros(conditional.prior.shape)
        peak = max(float(np.abs(image).max()) for image in images)  # the solver has single precision
        if fields.size and peak:
            pairs = zip(conditional.weights, (image / peak for image in images), strict=True)
            gradient = conditional.gradient(
                [w * (each - np.average(each, weights=w)) for w, each in pairs], 0.0
            )
            fields = -peak * conditional.solve(gradient, tolerance * float(gradient.std()))
            images = [a + b for a, b in zip(images, self.residual.render_fields(fields), strict=True)]
        return _joined(images, fields)


class Amplitudes:
    """Their Gaussian along the lines, for any shapes and lens. The maps stay as they are until `draw`."""

    def __init__(self, lines: Lines, state: State) -> None:
        self._lines, residual, few = lines, lines.residual, len(lines.fixed)
        scales, of_fields = band_factors(state).weight.tolist(), residual.conditional.prior
        self._weights, self._weighted, precision = lines.weighed(*scales)
        self._held = state["adjustable"] @ lines.adjustable(state)
        # Of the log posterior, with the adjustable terms taken out.
        self._gradient = self._weights * self._held + _joined(
            [s * w for s, w in zip(scales, residual.weighted, strict=True)], -of_fields * state["field"]
        )
        self._of_fixed = precision, lines.fixed @ self._gradient
        mean, precision = (part[:few] for part in residual.terms.prior(*spectrum_of(state)))
        others = amplitude_prior(residual.problem)
        self._prior = np.append(precision, others[1])
        self._to_prior_mean = np.append(mean - state["linear"][:few], others[0])

    def log_evidence(self, state: State) -> float:
        """With the amplitudes integrated out, up to a constant."""
        precision, gradient = self._gaussian(self._lines.adjustable(state))
        root = cholesky(precision)
        return float(
            np.square(solve_triangular(root, gradient, "T")).sum() / 2 - np.log(root.diagonal()).sum()
        )

    def draw(self, state: State, rng: np.random.Generator) -> None:
        fixed, adjustable, residual = self._lines.fixed, self._lines.adjustable(state), self._lines.residual
        of_fixed, state["adjustable"] = np.split(
            gaussian_step(*self._gaussian(adjustable), rng), [len(fixed)]
        )
        change = of_fixed @ fixed + state["adjustable"] @ adjustable - self._held
        *of_bands, of_fields = np.split(change, np.cumsum([each.size for each in residual.weighted]))
        for b, image in enumerate(of_bands):
            residual.subtract(b, image.reshape(residual.weighted[b].shape))
        state["linear"][: len(fixed)] += of_fixed
        state["field"] += of_fields.reshape(state["field"].shape)
        residual.follow_fields(state)

    def _gaussian(self, adjustable: Floats) -> tuple[Floats, Floats]:
        (precision, gradient), across = self._of_fixed, self._weighted @ adjustable.T
        precision = np.block([[precision, across], [across.T, (adjustable * self._weights) @ adjustable.T]])
        gradient = np.append(gradient, adjustable @ self._gradient)
        return precision + np.diag(self._prior), gradient + self._prior * self._to_prior_mean


def _joined(of_bands: Sequence[Floats], of_fields: Floats) -> Floats:
    return np.concatenate([*of_bands, of_fields], axis=None, dtype=float)
