"""Roughly what a change of the light costs, once the fields have made up for it. It only steers proposals.

The cost is a sum of squares over the bands and the layers. Each is taken over about a hundred modes, as if
its weight were everywhere what it is under the source.
"""

import math
from functools import lru_cache

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.kernels.accelerate import kernel
from pcatde_dist.kernels.lane_math import exp, unit_vector
from pcatde_dist.kernels.lanes import WIDTH, floor, load_at, spread, store_at, total
from pcatde_dist.model import ellipses
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.state import Shaped
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.ellipses import EllipseMaps

RINGS_AN_OCTAVE, SECTORS = 3, 8
SHAPE_STEP = 1e-3
_AROUND = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])  # where a source's weights are read, in its widths


class Curvature:
    def __init__(self, maps: EllipseMaps, conditional: Conditional, level: int) -> None:
        self._maps, lattice, views = maps, maps.lattice, maps.maps.fields.views
        modes, counts = _sample_modes(lattice)
        self._k = lattice.frequencies().reshape(2, -1)[:, modes].astype(np.float32, order="C")
        prefilters = np.array([view.prefilter.ravel()[modes] for view in views])
        changes = []
        for unit in np.eye(len(views)):
            light = unit[:, None] * maps.responses[:, modes]
            of_layers = -conditional.mean_spectra(light, level, modes)
            left = light + np.einsum("blk,lk->bk", conditional.maps.responses[..., modes], of_layers)
            changes.append([*left / prefilters, *of_layers])
        squares = np.einsum("bpk,cpk->pbck", np.conj(changes), changes).real * counts / lattice.size
        self._squares = squares.astype(np.float32, order="C")
        of_bands = [
            view.density(band.weight)
            for view, band in zip(views, maps.maps.fields.problem.bands, strict=True)
        ]
        self._weights = np.array([*of_bands, *conditional.prior], np.float32).reshape(len(squares), -1)
        self._beam_variance = min(np.trace(view.core) for view in views) / 2

    def costs(self, sources: Catalog, starts: Ints, held: Ints, scales: Floats) -> Floats:
        """(actor, option): of going there from the one `held`. Each option's sources begin at `starts`."""
        on_sites, options = self._maps.on_sites(sources), (len(starts) - 1) // len(held)
        actor = np.repeat(np.arange(len(held)), counts := np.diff(starts[::options]))
        typical = (
            np.transpose([np.bincount(actor, values, len(held)) for values in on_sites.T])
            / counts.clip(1)[:, None]
        )
        return _costs(
            on_sites, sources.flux, starts, held, self._local_weights(typical, scales), self._squares, self._k
        )

    def information(self, resolved: Shaped, scales: Floats) -> Floats:
        """Fisher's, on x, y, the shape and each ln flux."""
        count, bands = resolved.flux.shape
        spacing, (kx, ky) = self._maps.lattice.spacing, self._k
        spreads = ellipses.spread_of(resolved.shape[:, None] + SHAPE_STEP * np.eye(4, 3, -1))
        on_sites = self._maps.on_sites(Catalog(resolved.x, resolved.y, resolved.flux, spreads[:, 0]))
        exponents = spreads @ (-2 * (np.pi / spacing) ** 2 * np.array([kx * kx, 2 * kx * ky, ky * ky]))
        by_shape = ((exponents[:, 1:] - exponents[:, :1]) / SHAPE_STEP).astype(np.float32)
        power, flux = (
            np.exp(2 * exponents[:, :1].clip(-20), dtype=np.float32),
            resolved.flux.astype(np.float32),
        )
        squares = self._local_weights(on_sites, scales) @ self._squares.reshape(len(self._squares), -1)
        squares = squares.reshape(count, bands, bands, -1)
        by_band = (flux[:, None] @ squares.reshape(count, bands, -1)).reshape(count, bands, -1)
        by_band *= flux[..., None] * power
        whole, by_place = by_band.sum(1, keepdims=True), 2 * np.pi / spacing * self._k
        information = np.zeros((count, 5 + bands, 5 + bands))
        information[:, :2, :2] = (whole * by_place) @ by_place.T
        information[:, 2:5, 2:5] = (whole * by_shape) @ by_shape.swapaxes(1, 2)
        information[:, 5:, 2:5] = by_band @ by_shape.swapaxes(1, 2)
        information[:, 2:5, 5:] = information[:, 5:, 2:5].swapaxes(1, 2)
        summed = squares.reshape(count, bands * bands, -1) @ power.swapaxes(1, 2)
        information[:, 5:, 5:] = summed.reshape(count, bands, bands) * flux[:, None] * flux[..., None]
        return information

    def everywhere(self, flux: Floats, variances: Floats, scales: Floats) -> Floats:
        """(variance, y, x): the information on the amplitude of a round source of those fluxes."""
        power = np.exp(-4 * np.pi**2 * np.outer(variances, np.square(self._k).sum(0)))
        by_plane = power @ np.einsum("b,pbck,c->kp", flux, self._squares, flux)
        by_plane[:, : len(scales)] *= scales
        return np.reshape(by_plane.astype(np.float32) @ self._weights, (-1, *self._maps.lattice.shape))

    def _local_weights(self, on_sites: Floats, scales: Floats) -> Floats:
        """(source, plane), with those factors on the bands'."""
        widths = np.sqrt(on_sites[:, [2, 4], None] + self._beam_variance)
        column, row = np.rint(on_sites[:, :2, None] + widths * _AROUND).astype(int).swapaxes(0, 1)
        weights = self._weights[
            :, np.ravel_multi_index((row, column), self._maps.lattice.shape, "clip")
        ].mean(2)
        weights[: len(scales)] *= scales[:, None]
        return np.ascontiguousarray(weights.T)


@lru_cache(3)
def _sample_modes(lattice: Lattice) -> tuple[Ints, Floats]:
    """One from each cell of a polar grid, and how many it stands for. They fill whole vectors."""
    kx, ky = lattice.frequencies().reshape(2, -1)
    sizes = np.bincount(cell := lattice.polar_cells(RINGS_AN_OCTAVE, SECTORS))
    off_center = np.hypot(*(k - (np.bincount(cell, k) / sizes)[cell] for k in (kx, ky)))
    modes = np.lexsort((off_center, cell))[np.cumsum(sizes) - sizes]
    counts = np.bincount(cell, np.tile(lattice.multiplicity(), lattice.shape[0]))
    return np.pad(modes, (0, -len(modes) % WIDTH)), np.pad(counts, (0, -len(modes) % WIDTH))


@kernel
def _costs(
    sources: Floats, flux: Floats, starts: Ints, held: Ints, weights: Floats, squares: Floats, k: Floats
) -> Floats:
    (planes, bands, _, modes), options = squares.shape, (len(starts) - 1) // len(held)
    costs, given, ks = np.zeros((len(held), options)), squares.reshape(-1), k.reshape(-1)
    local = np.empty(bands * bands * modes, np.float32)
    spectra = np.empty((options, 2 * bands * modes), np.float32)  # the real parts, and then the imaginary
    for actor in range(len(held)):
        for at in range(0, len(local), WIDTH):
            value = spread(0.0)
            for p in range(planes):
                value += load_at(given, p * len(local) + at) * weights[actor, p]
            store_at(local, at, value)
        spectra[:] = 0
        for option in range(options):
            for n in range(starts[actor * options + option], starts[actor * options + option + 1]):
                (x, y, xx, xy, yy), origin = sources[n], sources[starts[actor * options]]
                for at in range(0, modes, WIDTH):
                    kx, ky = load_at(ks, at), load_at(ks, modes + at)
                    size = exp((kx * (kx * xx + ky * (2 * xy)) + ky * ky * yy) * (-2 * math.pi**2))
                    turns = kx * (x - origin[0]) + ky * (y - origin[1])
                    cosine, sine = unit_vector(turns - floor(turns + 0.5))
                    for b in range(bands):
                        real, imaginary = b * modes + at, (bands + b) * modes + at
                        own, scaled = spectra[option], size * flux[n, b]
                        store_at(own, real, load_at(own, real) + scaled * cosine)
                        store_at(own, imaginary, load_at(own, imaginary) + scaled * sine)
        present = spectra[held[actor]]
        for option in range(options):
            own, value = spectra[option], spread(0.0)
            for part in range(0, 2 * bands * modes if option != held[actor] else 0, bands * modes):
                for at in range(0, modes, WIDTH):
                    for b in range(bands):
                        mixed = spread(0.0)
                        for c in range(bands):
                            change = load_at(own, part + c * modes + at) - load_at(
                                present, part + c * modes + at
                            )
                            mixed += change * load_at(local, (b * bands + c) * modes + at)
                        value += mixed * (
                            load_at(own, part + b * modes + at) - load_at(present, part + b * modes + at)
                        )
            costs[actor, option] = total(value) / 2
    return costs
