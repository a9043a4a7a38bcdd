"""Lets the finest fields make up for a source's change, so that a move meets the noise of all of them.

With the fields held, a move would see only the white noise, which may be a hundredth of a source's true
error. So a move that adds a source also takes a narrow Gaussian off some white layers, in amounts that are
linear in its fluxes. That is a shear, so the proposal's ratio stays. A layer's prior has the form of a map's
likelihood, so the kernels treat it as one more plane. Any amounts are exact; these make the least change.
"""

from functools import lru_cache

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import Beam, GaussianBeam
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.shapes import finest_view
from pcatde_dist.model.fields.views import LatticeView, kept_by_view
from pcatde_dist.model.filters import filtered
from pcatde_dist.render.flat_maps import MAX_BEAMS, Mixing, Plane

SKY_SHARE = 0.45  # of the finest beam's covariance, in the Gaussian that is taken off the sky
CELL_FWHMS = 1.5
WORTHWHILE_GAIN, OF_CELLS = 1.3, 97  # a layer takes part if, at this percentile, it raises a variance so much
FINER = 0.1  # the layers' tables, since the bands see their errors too
OWN, SKY, NOISE = range(MAX_BEAMS)  # a band's beams: the source's, and what the two kinds of layer give back


class Compensation:
    def __init__(self, fields: Fields) -> None:
        self._fields, problem = fields, fields.problem
        self._cell = int(np.ceil(CELL_FWHMS * problem.bands[0].beam.fwhm))
        rows, columns = (
            np.arange(0, side, self._cell) + (self._cell - 1) / 2 for side in problem.domain.mask.shape
        )
        at = fields.lattice.from_reference(
            columns - problem.domain.border, rows[:, None] - problem.domain.border
        )
        self._sites = np.ravel_multi_index(np.rint(at[::-1]).astype(int), fields.lattice.shape, "clip")
        coverage = fields.views[0].coverage.ravel()[self._sites]
        self._amid_data = coverage >= 0.5 * coverage.max()
        self._colors = np.exp([0, *problem.sources.color_mean])
        self._finest = finest_view(fields.views)
        self._beams = [_beams_of(view, _unit_gaussian(self._finest, SKY_SHARE)) for view in fields.views]

        self._candidates = [n for n, layer in enumerate(fields.layers) if layer.is_fine]
        self._rows = np.array([self._band_rows(b) for b in range(len(problem.bands))])
        self._parts = self._precision_by_plane()
        self._precision = self._parts.sum(0)
        self._kept = self._worthwhile()
        self.layers = [self._candidates[n] for n in self._kept]
        self._amounts = self._least_change(self._kept)
        # What the layers leave of the data's hold on a source, in each cell.
        self._left = self._on_typical_source(self._amounts) / self._on_typical_source(self._least_change([]))

    def planes(self) -> tuple[list[Plane], Mixing]:
        """The bands and then the layers, and the amplitudes of their beams."""
        fields, bands = self._fields, self._fields.problem.bands
        weights = np.zeros(
            (*self._sites.shape, len(bands) + len(self._kept), MAX_BEAMS, len(bands)), np.float32
        )
        planes = []
        for b, band in enumerate(bands):
            amplitudes = self._rows[b] @ self._amounts
            used = [n for n in range(MAX_BEAMS) if amplitudes[..., n, :].any()]
            weights[:, :, b, : len(used)] = amplitudes[..., used, :]
            planes.append(Plane.of_band(band)._replace(beams=tuple(self._beams[b][n] for n in used)))
        contrast = max(plane.brightest / plane.least_error for plane in planes)
        for p, (n, layer) in enumerate(zip(self._kept, self.layers, strict=True), len(bands)):
            weights[:, :, p, 0] = self._amounts[..., len(bands) + n, :]
            sd, lattice, beam = fields.sd[layer], fields.lattice, self._taken_off(layer)
            band = Band("", np.zeros(lattice.shape), sd, beam, lattice.from_reference, lattice.to_reference)
            least = FINER * float(sd.min())
            planes.append(Plane(band, (beam,), least, contrast * least, is_band=False))
        return planes, Mixing(weights, self._cell)

    def flux_noise(self) -> Floats:
        """A lone source's flux error in each band, as the moves see it at a typical place."""
        alone = np.diagonal(self._information(self._amounts), 0, -2, -1)
        held = np.diagonal(self._precision, 0, -2, -1)[..., : len(self._colors)]
        return np.asarray(
            np.median(np.minimum(alone, self._left[..., None] * held)[self._amid_data] + 1e-30, 0) ** -0.5
        )

    def weight_factor(self) -> Floats:
        """On the domain's grid: what the layers leave of the data's hold on a source."""
        rows, columns = self._fields.problem.domain.mask.shape
        return np.asarray(self._left.repeat(self._cell, 0).repeat(self._cell, 1)[:rows, :columns])

    def signal_shares(self) -> Floats:
        """Each plane's part in what holds a typical source."""
        change, bands = self._amounts @ self._colors, len(self._colors)
        parts = np.einsum("yxi,pyxij,yxj->pyx", change, self._parts, change)[:, self._amid_data]
        return np.asarray((parts / parts.sum(0)).mean(1)[[*range(bands), *(bands + n for n in self._kept)]])

    def _taken_off(self, n: int) -> GaussianBeam:
        layer = self._fields.layers[n]
        if layer.smoothing:
            return _unit_gaussian(self._fields.views[int(layer.factors.argmax())], 1 - layer.smoothing)
        return _unit_gaussian(self._finest, SKY_SHARE)

    def _band_rows(self, b: int) -> Floats:
        """From the fluxes and the layers' amounts to the amplitudes of a band's beams."""
        bands = len(self._colors)
        rows = np.zeros((MAX_BEAMS, bands + len(self._candidates)))
        rows[OWN, b] = 1
        for column, n in enumerate(self._candidates, bands):
            layer = self._fields.layers[n]
            rows[NOISE if layer.smoothing else SKY, column] = -layer.factors[b]
        return rows

    def _precision_by_plane(self) -> Floats:
        """(plane, y, x, i, j): of the fluxes and the amounts, in each cell."""
        fields, parts = self._fields, []
        for view, band, beams, rows in zip(
            fields.views, fields.problem.bands, self._beams, self._rows, strict=True
        ):
            weight = view.density(band.weight).ravel()[self._sites] / view.pixels_a_site
            weight += 1e-9 * weight.max() + 1e-30
            parts.append(np.multiply.outer(weight, rows.T @ _products(beams) @ rows))
        for unit, n in zip(np.eye(self._rows.shape[-1])[len(parts) :], self._candidates, strict=True):
            weight = _products((self._taken_off(n),))[0, 0] * fields.sd[n].ravel()[self._sites] ** -2
            parts.append(np.multiply.outer(weight, np.diag(unit)))
        return np.array(parts)

    def _least_change(self, kept: list[int]) -> Floats:
        """(y, x, fluxes and amounts, band): for a unit of flux in each band."""
        bands, precision = len(self._colors), self._precision
        amounts, free = np.zeros((*precision.shape[:-1], bands)), [bands + n for n in kept]
        amounts[..., :bands, :] = np.eye(bands)
        amounts[..., free, :] = -np.linalg.solve(
            precision[..., free, :][..., free], precision[..., free, :bands]
        )
        return amounts

    def _information(self, amounts: Floats) -> Floats:
        return np.asarray(amounts.swapaxes(-1, -2) @ self._precision @ amounts)

    def _on_typical_source(self, amounts: Floats) -> Floats:
        return np.asarray(self._information(amounts) @ self._colors @ self._colors)

    def _worthwhile(self) -> list[int]:
        """Each layer costs a patch, so those that add least go, one by one."""
        kept, probes = (
            list(range(len(self._candidates))),
            np.vstack([self._colors, np.eye(len(self._colors))]),
        )

        def held(layers: list[int]) -> Floats:
            information = self._information(self._least_change(layers))[self._amid_data]
            return np.asarray(np.einsum("pi,cij,pj->pc", probes, information, probes))

        while kept:
            present = held(kept)
            gains = [
                np.percentile(held([m for m in kept if m != n]) / present, OF_CELLS, axis=1).max()
                for n in kept
            ]
            if min(gains) > WORTHWHILE_GAIN:
                break
            del kept[int(np.argmin(gains))]
        return kept


@kept_by_view
def _unit_gaussian(view: LatticeView, share: float) -> GaussianBeam:
    """On the lattice, with a sum of 1 and that share of the beam's covariance."""
    shape = GaussianBeam(share * view.core)
    return GaussianBeam(shape.covariance, 1 / shape.integral)


@kept_by_view
def _beams_of(view: LatticeView, off_sky: GaussianBeam) -> tuple[Beam, ...]:
    band, to_pixels = view.band, np.linalg.inv(view.stretch)
    smoothing = GaussianBeam(to_pixels @ off_sky.covariance @ to_pixels.T)
    of_noise = GaussianBeam(band.beam.core, _unit_gaussian(view, 1.0).peak)
    return band.point_response, filtered(band.beam, band.transfer, smoothing), of_noise


@lru_cache(128)
def _products(beams: tuple[Beam, ...]) -> Floats:
    """Of each pair, summed over the pixels."""
    reach = np.ceil(max(beam.reach(1e-3) for beam in beams))
    offsets = np.arange(-reach, reach + 1) + 0.25
    images = np.array([beam(offsets, offsets[:, None]).ravel() for beam in beams])
    return np.asarray(images @ images.T)
