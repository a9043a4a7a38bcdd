"""Galaxies as a lens shows them: displaced, magnified, and some of them more than once.

Triangles tile the sky and are traced back to each plane of sources. A galaxy has an image in each one that
lands on it, and the ratio of their areas is its magnification.
"""

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.config.mock import MockSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps import lenses
from pcatde_dist.maps.grid import Grid
from pcatde_dist.mocks.truth import Galaxies

FINEST, EVEN_WITHIN = 1.0, 40.0  # arcsec: the triangles' side, and the distance past which they grow
PLANES_APART = 0.05  # in efficiency
_KEY = "mock.lens"


def make_deflector(mock: MockSettings, grid: Grid) -> lenses.Deflector | None:
    settings, cluster = mock.lens, mock.cluster
    if not settings or settings.is_off:
        return None
    if settings.deflections:
        return lenses.mapped_lens(settings, _KEY, grid, [])
    if settings.einstein_radius is None:
        raise InputError(f"{_KEY}: give its einstein_radius, or its deflections")
    if settings.scale_radius is not None and not settings.profile:
        raise InputError(f'{_KEY}: scale_radius needs profile = "nfw"')
    if cluster and not settings.redshift:
        settings = settings.model_copy(update={"redshift": cluster.own_redshift})
    point = settings.center or (cluster.center if cluster else None)
    center = grid.locate(point, f"{_KEY}.center") if point else grid.middle
    radius = lenses.in_arcsec(settings, _KEY, "einstein_radius", grid)
    return lenses.round_lens(settings, _KEY, grid, center, radius)


class RayTracer:
    """For images in a box, whose corners (x, y) are in reference pixels of `pixel` arcsec."""

    def __init__(self, deflector: lenses.Deflector, low: Floats, high: Floats, pixel: float) -> None:
        self._deflector, even, axes = deflector, EVEN_WITHIN / pixel, []
        for center, *ends in zip(deflector.center, low, high, strict=True):
            first, last = np.arcsinh((np.array(ends) - center) / even)
            axes.append(
                center
                + even * np.sinh(np.linspace(first, last, int((last - first) * EVEN_WITHIN / FINEST) + 2))
            )
        x, y = np.meshgrid(*axes)
        self._places, self._deflections = (
            (x + 1j * y).ravel(),
            ([1, 1j] @ deflector.deflection(x.ravel(), y.ravel())),
        )
        n = np.arange(x.size).reshape(x.shape)
        halves = [[n[:-1, :-1], n[:-1, 1:], n[1:, :-1]], [n[1:, 1:], n[1:, :-1], n[:-1, 1:]]]
        self._corners: Ints = np.swapaxes(halves, 0, 1).reshape(3, -1)

    def source_box(self) -> tuple[Floats, Floats]:
        """That of all the galaxies that may have an image."""
        farthest = self._places - self._deflector.efficiency(np.array(30.0)) * self._deflections
        both = np.append(self._places, farthest)
        return np.array([both.real.min(), both.imag.min()]), np.array([both.real.max(), both.imag.max()])

    def images(self, galaxies: Galaxies) -> Galaxies:
        planes = np.rint(self._deflector.efficiency(galaxies.redshift) / PLANES_APART)
        sources, found = galaxies.catalog.x + 1j * galaxies.catalog.y, []
        for plane in np.unique(planes):
            own = np.flatnonzero(planes == plane)
            which, places, magnification = self._on_plane(plane * PLANES_APART, sources[own])
            seen = galaxies.take(own[which])
            flux = seen.catalog.flux * magnification[:, None]
            catalog = seen.catalog._replace(x=places.real, y=places.imag, flux=flux)
            found.append(Galaxies(catalog, seen.redshift, magnification))
        return Galaxies.joined(found) if found else galaxies

    def _on_plane(self, efficiency: float, sources: Floats) -> tuple[Ints, Floats, Floats]:
        from scipy.spatial import KDTree

        traced = (self._places - efficiency * self._deflections)[self._corners]
        middles = traced.mean(0)
        tree, reach = KDTree(np.column_stack([sources.real, sources.imag])), np.abs(traced - middles).max(0)
        at = np.column_stack([middles.real, middles.imag])
        counts = tree.query_ball_point(at, reach, return_length=True)
        some = np.flatnonzero(counts)
        triangle = np.repeat(some, counts[some])
        which = np.concatenate([[], *tree.query_ball_point(at[some], reach[some])]).astype(int)
        traced, seen = traced[:, triangle], self._places[self._corners[:, triangle]]
        shares = _areas(traced - sources[which])
        is_inside = (shares > 0).all(0) | (shares < 0).all(0)
        shares, seen = shares[:, is_inside], seen[:, is_inside]
        magnification = lenses.capped_magnification(shares.sum(0) / _areas(seen).sum(0))
        return which[is_inside], (shares * seen).sum(0) / shares.sum(0), magnification


def _areas(corners: Floats) -> Floats:
    """Twice the signed area between the origin and the side opposite each corner. Places are complex."""
    return np.asarray((np.roll(corners, -1, 0).conj() * np.roll(corners, -2, 0)).imag)
