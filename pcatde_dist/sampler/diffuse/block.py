"""Backgrounds, templates and the modes up to some order, which are jointly Gaussian given the rest.

`gradient` is that of the log likelihood by all the linear terms.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf, dpstrf

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.linear import LinearTerms, spectrum_of
from pcatde_dist.model.state import State
from pcatde_dist.sampler.diffuse.curvature import Curvature, Sums
from pcatde_dist.sampler.memo import memoized
from pcatde_dist.sampler.metropolis import overrelaxed

# Added to the diagonal, as a share of it. It is the size of the rounding there, and keeps that from
# making the overcomplete Fourier terms' matrix indefinite.
ROUNDING = 1e-13
FAINTEST_SIGNAL = 0.1  # a mode's, squared and over the noise, beyond what other modes can mimic


class Gaussian(NamedTuple):
    prior_mean: Floats
    prior_precision: Floats
    root: Floats  # the lower Cholesky factor of the conditional's precision


class LinearBlock:
    def __init__(self, terms: LinearTerms, places: Ints, from_bands: Floats) -> None:
        """`from_bands` holds each band's precision on the terms at `places`, at a colour of 1."""
        self._terms, self.places, self._from_bands = terms, places, from_bands
        self._gaussian, self._from_data = memoized(self._factor, 2), memoized(self._sum_bands, 1)

    @classmethod
    def up_to(cls, terms: LinearTerms, sums: list[Sums], order: int) -> "LinearBlock":
        curvature = Curvature(terms, sums, order, float)
        return cls(terms, curvature.places, curvature.matrices())

    def visible(self) -> "LinearBlock":
        """The fewest of its modes that can make any field that the data would see, at the prior's centre."""
        fourier, few = self._terms.problem.fourier, self._terms.fourier.start
        if not fourier:
            return self
        width = self._terms.prior(fourier.rms, fourier.index)[1][self.places[few:]] ** -0.5
        signal = np.tensordot(fourier.colors**2, self._from_bands[:, few:, few:], 1) * np.outer(width, width)
        _, pivots, rank, _ = dpstrf(signal, tol=FAINTEST_SIGNAL)
        kept = np.append(np.arange(few), few + np.sort(pivots[:rank] - 1))
        return LinearBlock(self._terms, self.places[kept], self._from_bands[:, kept][:, :, kept].copy())

    def step(self, state: State, gradient: Floats, noise: Floats | float, overshoot: float = 0) -> Floats:
        """The change to a draw, with standard normal `noise`; with none, to the ridge solution.

        With an `overshoot`, the sources never wait for these terms to catch up with them.
        """
        gaussian, whitened = self._expand(state, gradient)
        whitened = overrelaxed(whitened, noise, overshoot)
        change = np.zeros(len(gradient))
        change[self.places] = dtrsv(gaussian.root, whitened, lower=1, trans=1)
        return change

    def log_evidence(self, state: State, gradient: Floats) -> float:
        """The terms integrated out, up to a constant that the diffuse spectrum does not change."""
        (mean, precision, root), whitened = self._expand(state, gradient)
        off = state["linear"][self.places] - mean
        at_present = np.log(precision[self._terms.fourier.start :]).sum() - precision @ off**2
        return float((at_present + whitened @ whitened) / 2 - np.log(root.diagonal()).sum())

    def _expand(self, state: State, gradient: Floats) -> tuple[Gaussian, Floats]:
        """The conditional, and its whitened gradient at the state's values."""
        colors, errors = tuple(state["fourier_color"].tolist()), tuple(state["error_scale"].tolist())
        gaussian = self._gaussian(spectrum_of(state), colors, errors)
        from_prior = gaussian.prior_precision * (gaussian.prior_mean - state["linear"][self.places])
        return gaussian, dtrsv(gaussian.root, gradient[self.places] + from_prior, lower=1)

    def _factor(
        self, spectrum: tuple[float, float], colors: tuple[float, ...], errors: tuple[float, ...]
    ) -> Gaussian:
        mean, prior = (part[self.places] for part in self._terms.prior(*spectrum))
        precision = self._from_data(colors, errors).copy()
        np.fill_diagonal(precision, precision.diagonal() * (1 + ROUNDING) + prior)
        root, failed = dpotrf(precision.T, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the linear terms' precision is not positive definite")
        return Gaussian(mean, prior, root)

    def _sum_bands(self, colors: tuple[float, ...], errors: tuple[float, ...]) -> Floats:
        """Only the upper triangle holds."""
        few, scales = self._terms.fourier.start, np.power(errors, -2.0)  # the first few take no colour
        precision = np.tensordot(scales * np.square(colors), self._from_bands, 1)
        precision[:few] = np.tensordot(scales * colors, self._from_bands[:, :few], 1)
        precision[:few, :few] = np.tensordot(scales, self._from_bands[:, :few, :few], 1)
        return precision
