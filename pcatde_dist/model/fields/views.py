"""How each band sees the lattice. Nothing here depends on how strong the fields are."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from scipy import fft
from scipy.ndimage import distance_transform_edt, gaussian_filter, map_coordinates

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.images import nearest_outside
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.render import NEGLIGIBLE

Function = TypeVar("Function", bound=Callable[..., Any])
SPLINE_ORDER = 5
ON_SITES = 1e-4  # of a site
BLANK = 0.3  # of the greatest coverage
HIDING_FWHMS, EDGE_FWHMS = 0.6, 0.7


class LatticeView:
    def __init__(self, band: Band, lattice: Lattice) -> None:
        self.band, self.lattice = band, lattice
        self.derived: dict[Any, Any] = {}
        rows, columns = np.indices(band.image.shape, float)
        self.x, self.y = lattice.from_reference(*band.to_reference(columns, rows))
        self._nearest = np.ravel_multi_index(np.rint([self.y, self.x]).astype(int), lattice.shape, "wrap")
        self.on_sites = max(np.abs(at - np.rint(at)).max() for at in (self.x, self.y)) < ON_SITES

        # Sites along x and y for a step along each of the band's axes.
        self.stretch = band.to_reference.jacobian(columns.mean(), rows.mean()) / lattice.spacing
        self.pixels_a_site = 1 / abs(float(np.linalg.det(self.stretch)))
        self.k: Floats = np.tensordot(self.stretch.T, lattice.frequencies(), 1)  # in cycles a pixel
        self.resolves: Bools = np.abs(self.k).max(0) <= 0.5 + ON_SITES

        dx, dy = np.tensordot(np.linalg.inv(self.stretch), lattice.offsets(), 1)
        near, beam = np.maximum(np.abs(dx), np.abs(dy)) <= band.beam.reach(NEGLIGIBLE), np.zeros(dx.shape)
        beam[near] = band.beam(dx[near], dy[near])
        # What the beam and the filter make of a point source on each site, mode by mode.
        self.response = fft.rfft2(beam) * band.transmission(*self.k)
        self.beam_area = band.beam.peak * 2 * np.pi * float(np.linalg.det(self.core)) ** 0.5  # in sites

    @property
    def core(self) -> Floats:
        """The covariance of the beam's core, in sites."""
        return np.asarray(self.stretch @ self.band.beam.core @ self.stretch.T)

    @cached_property
    def prefilter(self) -> Floats:
        """The factor on each mode that makes the spline pass through a field's values."""
        if self.on_sites:
            return np.ones(self.response.shape)
        angle = 2 * np.pi * self.lattice.frequencies()
        return np.asarray(1 / ((66 + 52 * np.cos(angle) + 2 * np.cos(2 * angle)) / 120).prod(0))

    def on_pixels(self, image: Floats) -> Floats:
        """A map on the lattice, through the quintic spline."""
        return np.asarray(map_coordinates(image, [self.y, self.x], order=SPLINE_ORDER, mode="grid-wrap"))

    def at_nearest_sites(self, image: Floats) -> Floats:
        return np.asarray(image.ravel()[self._nearest])

    def density(self, image: Floats) -> Floats:
        """The sum of the usable pixels' values for each site, over about a beam."""
        usable = self.band.usable
        sums = np.bincount(self._nearest[usable], image[usable], self.lattice.size)
        sigma = max(
            self.band.reference_fwhm / self.lattice.spacing / FWHM_PER_SIGMA, self.pixels_a_site**-0.5
        )
        return np.asarray(gaussian_filter(sums.reshape(self.lattice.shape), sigma, mode="wrap"))

    @cached_property
    def coverage(self) -> Floats:
        """About 1 amid the usable pixels, and 0 far from them."""
        return self.density(np.ones(self.x.shape)) / self.pixels_a_site

    @cached_property
    def at_edge(self) -> Bools:
        """The pixels near the frame, or near a gap that could hide a source."""
        fwhm = self.band.beam.fwhm
        pad = int(fwhm) + 2
        hiding = distance_transform_edt(~np.pad(self.band.usable, pad)) >= HIDING_FWHMS * fwhm
        return np.asarray(
            distance_transform_edt(~hiding)[pad:-pad, pad:-pad] <= (HIDING_FWHMS + EDGE_FWHMS) * fwhm
        )

    @cached_property
    def seen(self) -> Bools:
        """The sites that lie under usable pixels, or between them."""
        seen = np.asarray(self.coverage > 0.5 * self.coverage.max())
        seen.flat[self._nearest[self.band.usable]] = True
        return seen

    @cached_property
    def blank(self) -> Bools:
        """The sites that are far from any data."""
        return np.asarray(self.coverage < BLANK * self.coverage.max())

    @cached_property
    def nearest_with_data(self) -> tuple[Ints, ...]:
        return nearest_outside(self.blank)

    def local_mean(self, image: Floats) -> Floats:
        """Of the usable pixels about each site, or about the nearest one that has data."""
        nearest = self.nearest_with_data
        return np.asarray(self.density(image)[nearest] / self.coverage[nearest] / self.pixels_a_site)

    @cached_property
    def local_error(self) -> Floats:
        """The stated error. It is rounded, so that even errors stay even."""
        return np.asarray(np.exp(np.round(self.local_mean(np.log(self.band.error)), 6)))


def kept_by_view(build: Function) -> Function:
    """Caches a function whose first argument is a view, for as long as that view lives."""

    @wraps(build)
    def cached(view: LatticeView, *others: Hashable) -> Any:
        if (key := (build, *others)) not in view.derived:
            view.derived[key] = build(view, *others)
        return view.derived[key]

    return cast(Function, cached)


@lru_cache(3)
def views_of(problem: Problem) -> list[LatticeView]:
    assert problem.fields
    return [LatticeView(band, problem.fields.lattice) for band in problem.bands]
