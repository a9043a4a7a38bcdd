"""`Fields.render` and its transpose, for all bands at once and in single precision."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import fft

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.views import LatticeView, kept_by_view
from pcatde_dist.render.fields.pixels import Interpolation


@kept_by_view
def _interpolation(view: LatticeView) -> Interpolation:
    return Interpolation(view)


class FieldMaps:
    def __init__(self, fields: Fields) -> None:
        self.fields, self.shape = fields, fields.lattice.shape
        self._pixels = [_interpolation(view) for view in fields.views]
        # (band, layer, mode)
        self.responses = np.zeros(
            (len(fields.views), len(fields.layers), fields.views[0].k[0].size), np.complex64
        )
        for b, view in enumerate(fields.views):
            for n, layer in enumerate(fields.layers):
                self.responses[b, n] = fields.lattice.as_real(
                    fields.response(layer, b) * view.prefilter
                ).ravel()

    @cached_property
    def of_points(self) -> Complexes:
        """(band, mode): the response to a point source."""
        lattice = self.fields.lattice
        return np.array(
            [lattice.as_real(v.response * v.prefilter).ravel() for v in self.fields.views], np.complex64
        )

    def spectra(self, images: Floats) -> Complexes:
        return np.asarray(fft.rfft2(images.astype(np.float32, copy=False))).reshape(
            len(images), self.responses.shape[2]
        )

    def images(self, spectra: Complexes) -> Floats:
        return np.asarray(fft.irfft2(spectra.reshape(-1, self.shape[0], self.shape[1] // 2 + 1), self.shape))

    def render(self, spectra: Complexes) -> list[Floats]:
        """From the layers' spectra to the bands' maps."""
        return self.on_pixels(self.in_bands(spectra))

    def in_bands(self, spectra: Complexes) -> Complexes:
        return mix_modes(self.responses, spectra, False)

    def on_pixels(self, band_spectra: Complexes) -> list[Floats]:
        on_sites = self.images(band_spectra)
        return [pixels.to_pixels(image) for pixels, image in zip(self._pixels, on_sites, strict=True)]

    def project(self, maps: Sequence[Floats]) -> Complexes:
        return mix_modes(self.responses, self.gridded(maps), True)

    def gridded(self, maps: Sequence[Floats]) -> Complexes:
        """The bands' spectra on the lattice, before their prefilters."""
        sums = np.zeros((len(maps), *self.shape), np.float32)
        for pixels, image, on_sites in zip(self._pixels, maps, sums, strict=True):
            pixels.to_sites(image, on_sites)
        return self.spectra(sums)


@kernel
def mix_modes(matrices: Complexes, vectors: Complexes, adjoint: bool) -> Complexes:
    """Each mode's matrix, (row, column, mode), times its vector."""
    rows, columns, modes = matrices.shape
    result = np.zeros((columns if adjoint else rows, modes), np.complex64)
    for i in range(rows):
        for j in range(columns):
            factors = matrices[i, j]
            if adjoint:
                given, sums = vectors[i], result[j]
                for k in range(modes):
                    sums[k] += factors[k].conjugate() * given[k]
            else:
                given, sums = vectors[j], result[i]
                for k in range(modes):
                    sums[k] += factors[k] * given[k]
    return result
