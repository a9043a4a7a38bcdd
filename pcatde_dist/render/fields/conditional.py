"""The fields' Gaussian, given everything else, in coordinates in which it is nearly a unit normal."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.render.fields.levels import levels_of
from pcatde_dist.render.fields.maps import FieldMaps, mix_modes

TOLERANCE, MOST_ITERATIONS = 0.03, 40  # of the gradient's rms, which is 1 at a draw


class Conditional:
    """The coordinates are the spectra of white noise, as one real vector.

    Where a level of the envelope holds, that noise goes through the root of the level's covariance.
    """

    def __init__(self, maps: FieldMaps, error_scale: float = 1.0) -> None:
        self.maps, fields = maps, maps.fields
        self.weights = [(band.weight / error_scale**2).astype(np.float32) for band in fields.problem.bands]
        self.levels, self.prior = levels_of(fields), fields.sd.astype(np.float32) ** -2
        self._varies = np.ptp(self.prior, axis=(1, 2)) > 0
        coverage, lattice = fields.views[0].coverage, fields.lattice
        seen = np.array([lattice.as_real(view.resolves / view.prefilter**2).ravel() for view in fields.views])
        sds = np.array([[level.typical(sd, coverage) for sd in fields.sd] for level in self.levels])
        self._seen = [
            (level.weights[:, None] / error_scale**2 * seen).astype(np.float32) for level in self.levels
        ]
        self._roots = [_covariance_roots(maps.responses, *each) for each in zip(self._seen, sds, strict=True)]
        # The levels' shares sum to 1, so the first needs no window if the others hold what they add to it.
        self._others = [
            (level.share.astype(np.float32), roots - self._roots[0])
            for level, roots in zip(self.levels[1:], self._roots[1:], strict=True)
        ]
        self._unitary = (
            np.tile(lattice.multiplicity() / lattice.size, lattice.shape[0]).astype(np.float32) ** 0.5
        )

    def noise(self, rng: np.random.Generator) -> Floats:
        """Standard normal coordinates."""
        normals = rng.standard_normal((len(self.prior), 2 * len(self._unitary)), np.float32)
        return self._as_vector(normals.view(np.complex64))

    def change(self, coordinates: Floats) -> Floats:
        """Of the fields."""
        return self.maps.images(self._spread(coordinates))

    def gradient(self, weighted_residuals: Sequence[Floats], values: Floats | float) -> Floats:
        """Of the log posterior, by the coordinates."""
        return self._gather(self.maps.project(weighted_residuals) - self.maps.spectra(self.prior * values))

    def times(self, coordinates: Floats, scales: Sequence[float] = ()) -> Floats:
        """The precision, with any `scales` on the bands' weights."""
        maps, spectra = self.maps, self._spread(coordinates)
        return self._gather(
            maps.project(self.weigh(maps.render(spectra), scales)) + self.prior_times(spectra)
        )

    def weigh(self, images: Sequence[Floats], scales: Sequence[float]) -> list[Floats]:
        weighted: list[Floats] = [weight * image for weight, image in zip(self.weights, images, strict=True)]
        for image, scale in zip(weighted, scales, strict=False):
            image *= scale
        return weighted

    def prior_times(self, spectra: Complexes) -> Complexes:
        maps, varies, result = self.maps, self._varies, self.prior[:, 0, :1] * spectra
        if varies.any():
            result[varies] = maps.spectra(self.prior[varies] * maps.images(spectra[varies]))
        return np.asarray(result)

    def weighted(self, residuals: Sequence[Floats], values: Floats) -> list[Floats]:
        """What the fields leave of some maps, times the weights."""
        models = self.maps.render(self.maps.spectra(values))
        return [
            (weight * np.nan_to_num(residual - model)).astype(np.float32)
            for weight, residual, model in zip(self.weights, residuals, models, strict=True)
        ]

    def solve(self, gradient: Floats, tolerance: float = TOLERANCE) -> Floats:
        """The change to the mean, by conjugate gradients, until the gradient's rms is under `tolerance`."""
        precision = LinearOperator((gradient.size,) * 2, self.times, dtype=np.float32)
        coordinates, _ = cg(
            precision, gradient, rtol=0, atol=tolerance * gradient.size**0.5, maxiter=MOST_ITERATIONS
        )
        return self.change(coordinates)

    def following(self, band_spectra: Complexes) -> Floats:
        """The fields' mean, if the bands had these spectra and the cloud its greatest strength everywhere."""
        return self.maps.images(self.mean_spectra(band_spectra, -1))

    def mean_spectra(self, band_spectra: Complexes, level: int, modes: Any = slice(None)) -> Complexes:
        """Likewise at any level, as spectra, which may be of a few modes only."""
        seen = (self._seen[level][:, modes] * band_spectra).astype(np.complex64, order="C")
        responses, roots = (
            np.ascontiguousarray(each[..., modes]) for each in (self.maps.responses, self._roots[level])
        )
        return _covariance_times(roots, mix_modes(responses, seen, True))

    def whitened_spectra(self, weighted: Sequence[Floats], values: Floats, level: int = -1) -> Complexes:
        """The bands' weighted residuals at the mean, as spectra on the lattice.

        In a strong mode the residual is far smaller than what a solver leaves, so that is taken out here.
        """
        maps = self.maps
        spectra = maps.gridded(weighted)
        gradient = mix_modes(maps.responses, spectra, True) - maps.spectra(self.prior * values)
        return np.asarray(
            spectra - self._seen[level] * maps.in_bands(_covariance_times(self._roots[level], gradient))
        )

    def _spread(self, coordinates: Floats) -> Complexes:
        given = coordinates.view(np.complex64).reshape(-1, len(self._unitary)) * (1 / self._unitary)
        spectra = mix_modes(self._roots[0], given, False)
        if self._others:
            images = self.maps.images(given)
            for window, roots in self._others:
                spectra += mix_modes(roots, self.maps.spectra(window * images), False)
        return spectra

    def _gather(self, spectra: Complexes) -> Floats:
        sums = mix_modes(self._roots[0], spectra, True)
        if self._others:
            parts = [
                window * self.maps.images(mix_modes(roots, spectra, True)) for window, roots in self._others
            ]
            sums += self.maps.spectra(sum(parts[1:], parts[0]))
        return self._as_vector(sums * self._unitary)

    def _as_vector(self, spectra: Complexes) -> Floats:
        """Rounding must not part the two copies of a mode, or a momentum would grow."""
        rows, columns = self.maps.shape
        paired = self.maps.fields.lattice.paired(spectra.reshape(-1, rows, columns // 2 + 1))
        return np.asarray(paired.view(np.float32).ravel())


def _covariance_times(roots: Complexes, spectra: Complexes) -> Complexes:
    return mix_modes(roots, mix_modes(roots, spectra, True), False)


@kernel
def _covariance_roots(responses: Complexes, weights: Floats, sd: Floats) -> Complexes:
    """(layer, coordinate, mode): the inverse of each mode's upper Cholesky factor of the precision."""
    bands, layers, modes = responses.shape
    roots = np.zeros((layers, layers, modes), np.complex64)
    upper, inverse = np.zeros((layers, layers), np.complex128), np.zeros((layers, layers), np.complex128)
    for k in range(modes):
        for i in range(layers):
            for j in range(i, layers):
                value = complex(sd[i] ** -2 if i == j else 0.0)
                for b in range(bands):
                    value += weights[b, k] * complex(responses[b, i, k]).conjugate() * responses[b, j, k]
                for m in range(i):
                    value -= upper[m, i].conjugate() * upper[m, j]
                upper[i, j] = math.sqrt(max(value.real, sd[i] ** -2)) if i == j else value / upper[i, i].real
        for j in range(layers):
            for i in range(j, -1, -1):
                value = complex(1.0 if i == j else 0.0)
                for m in range(i + 1, j + 1):
                    value -= upper[i, m] * inverse[m, j]
                roots[i, j, k] = inverse[i, j] = value / upper[i, i].real
    return roots
