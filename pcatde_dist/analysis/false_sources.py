"""Tests for sources that stand in for noise or for a cloud. They fit the map, so chi-squared misses them.

Under the model, a draw's sources lie at random, whatever else the map holds. So each test compares the draws
with copies whose sources are scattered anew over the first band's usable pixels.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.signal import fftconvolve

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.maps.depth import fullest_part
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.images import LocalMean
from pcatde_dist.model.render import render_points

DRAWS, COPIES, WIDEST = 8, 12, 384
FEWEST_SOURCES = 12
CLUSTERING_FWHMS = (0.5, 1.5)  # standard deviations of the smoothings
STRUCTURE_FWHMS = (0.7, 4.0)  # the scales between which the rest of the map is compared with the sources
BRIGHT, BRIGHT_REACH = 30.0, 1.5  # times the median flux; and the FWHM around such a source that are left out
WINGS = 1e-3  # of the beam's peak
TROUGHS = 1.0  # the percentile of the map that stands for them


class Evidence(NamedTuple):
    observed: float  # the mean over the draws
    sigmas: float  # of one draw


class Signs(NamedTuple):
    clustering: Evidence  # the variance of the sources' density, over that of chance
    structure: Evidence  # the rest of the map under a source, in its own standard deviations
    troughs: Evidence  # their depth under the median, over that of the copies

    def objections(self) -> list[str]:
        """Each needs a difference that is both beyond chance and large enough to matter."""
        clustering, structure, troughs = self
        found = {
            f"The sources cluster: their density varies {clustering.observed:.2g} times more than chance.": (
                clustering.sigmas > 5 and clustering.observed > 1.5
            ),
            "The sources follow the map's ridges, as pieces of a cloud would.": (
                structure.sigmas > 4 and structure.observed > 0.2
            ),
            "The background sinks under the sources, so they may hold emission that is extended.": (
                structure.sigmas < -4 and structure.observed < -0.2
            ),
            f"The map's troughs are {troughs.observed:.2g} times as deep as these sources would leave. Noise "
            "goes both ways and sources only one, so some of them are probably peaks of the noise.": (
                troughs.sigmas > 4 and troughs.observed > 1.15
            ),
            "The sources are spread more evenly than chance allows. They form a carpet over a sunken "
            "background, as they do when they stand in for noise.": troughs.sigmas < -4
            and troughs.observed < 0.85,
        }
        return [line for line, holds in found.items() if holds]


def signs_of_false_sources(
    band: Band, draws: Sequence[Catalog], others: Floats | float = 0.0
) -> Signs | None:
    """None with too few sources to tell. `draws` hold all the points, and the map `others` is taken off."""
    window, rng = fullest_part(band.usable, WIDEST), np.random.default_rng(0)
    image, picked = (band.image - others)[window], draws[:: -(-len(draws) // DRAWS)]
    measured = [
        each for draw in picked if (each := _Draw(band, image, window, draw).measure(rng)) is not None
    ]
    if len(measured) < len(picked) / 2:
        return None
    seen, copies = np.array([each[0] for each in measured]), np.array([each[1:] for each in measured])
    expected = copies.mean(1)
    spread = np.sqrt(np.mean(copies.var(1, ddof=1), 0)) + 1e-30
    sigmas, ratios = (seen - expected).mean(0) / spread, seen.mean(0) / expected.mean(0)
    scale = int(sigmas[:-2].argmax())
    return Signs(
        Evidence(float(ratios[scale]), float(sigmas[scale])),
        Evidence(float(seen[:, -2].mean()), float(sigmas[-2])),
        Evidence(float(ratios[-1]), float(sigmas[-1])),
    )


class _Draw:
    """Its copies share each source between four pixels, which is too rough for the bright ones."""

    def __init__(self, band: Band, image: Floats, window: tuple[slice, slice], draw: Catalog) -> None:
        self._fwhm, self._shape = band.beam.fwhm, image.shape
        reach = int(min(band.point_response.reach(WINGS), max(image.shape)))
        offsets = np.arange(-reach, reach + 1.0)
        self._beam = band.point_response(offsets, offsets[:, None])
        self._x, self._y, self._flux = draw.x - window[1].start, draw.y - window[0].start, draw.flux[:, 0]
        is_bright = self._flux > BRIGHT * (np.median(self._flux) if len(self._flux) else 0)
        bright = self._gridded(self._x[is_bright], self._y[is_bright], self._flux[is_bright]) > 0
        near_bright = distance_transform_edt(~bright) <= BRIGHT_REACH * self._fwhm if bright.any() else bright
        self._usable: Bools = np.isfinite(image) & ~near_bright
        near = (np.abs(self._x - image.shape[1] / 2) < image.shape[1]) & (
            np.abs(self._y - image.shape[0] / 2) < image.shape[0]
        )
        sources = render_points(
            replace(band, image=image), self._x[near], self._y[near], self._flux[near], WINGS
        )
        self._rest = np.nan_to_num(image) - sources
        self._windows: dict[float, LocalMean] = {}

    def measure(self, rng: np.random.Generator) -> Floats | None:
        """The statistics of the draw, and then of each copy."""
        row, column = (np.rint(at).astype(int) for at in (self._y, self._x))
        inside = (row >= 0) & (row < self._shape[0]) & (column >= 0) & (column < self._shape[1])
        inside[inside] = self._usable[row[inside], column[inside]]
        if np.count_nonzero(inside) < FEWEST_SOURCES:
            return None
        flux, places = self._flux[inside], np.flatnonzero(self._usable)
        structure = self._band_pass(self._rest, *STRUCTURE_FWHMS)
        structure = (structure - structure[self._usable].mean()) / (structure[self._usable].std() or 1)
        others = self._rest + self._map(self._x[~inside], self._y[~inside], self._flux[~inside])
        pixels = [np.ravel_multi_index((row[inside], column[inside]), self._shape)]
        pixels += [rng.choice(places, len(flux)) for _ in range(COPIES)]
        within = self._x[inside] - column[inside], self._y[inside] - row[inside]
        return np.array([self._statistics(each, within, flux, structure, others) for each in pixels])

    def _statistics(
        self, pixels: Ints, within: tuple[Floats, Floats], flux: Floats, structure: Floats, others: Floats
    ) -> list[float]:
        weights = np.minimum(flux, np.percentile(flux, 90))
        density = np.bincount(pixels, weights, self._usable.size).astype(float).reshape(self._shape)
        variances = [float(self._smoothed(density, fwhms)[self._usable].var()) for fwhms in CLUSTERING_FWHMS]
        row, column = np.unravel_index(pixels, self._shape)
        sky = others + self._map(column + within[0], row + within[1], flux)
        low, middle = np.percentile(self._smoothed(sky, 0.5 / FWHM_PER_SIGMA)[self._usable], [TROUGHS, 50])
        return [*variances, float(np.average(structure.ravel()[pixels], weights=weights)), middle - low]

    def _smoothed(self, image: Floats, fwhms: float) -> Floats:
        if fwhms not in self._windows:
            self._windows[fwhms] = LocalMean(self._usable, fwhms * self._fwhm)
        return self._windows[fwhms](image)

    def _band_pass(self, image: Floats, fine: float, coarse: float) -> Floats:
        return self._smoothed(image, fine) - self._smoothed(image, coarse)

    def _map(self, x: Floats, y: Floats, flux: Floats) -> Floats:
        pad = int(3 * self._fwhm)
        return np.asarray(fftconvolve(self._gridded(x, y, flux, pad), self._beam, "same")[pad:-pad, pad:-pad])

    def _gridded(self, x: Floats, y: Floats, flux: Floats, pad: int = 0) -> Floats:
        edges = [np.arange(-pad - 0.5, side + pad) for side in self._shape]
        corners = (
            np.histogram2d(
                np.floor(y) + j,
                np.floor(x) + i,
                edges,
                weights=flux * abs(1 - j - y % 1) * abs(1 - i - x % 1),
            )[0]
            for i in (0, 1)
            for j in (0, 1)
        )
        return np.asarray(sum(corners))
