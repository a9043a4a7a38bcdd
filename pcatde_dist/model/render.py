"""Model maps, rendered plainly."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.ellipses import as_matrix, transformed
from pcatde_dist.model.filters import convolved
from pcatde_dist.model.problem import Problem

NEGLIGIBLE = 1e-7  # of the beam's peak


def render_sources(problem: Problem, catalog: Catalog) -> list[Floats]:
    """One map a band."""
    return [render_band(band, catalog, catalog.flux[:, b]) for b, band in enumerate(problem.bands)]


def render_band(band: Band, catalog: Catalog, flux: Floats) -> Floats:
    (x, y), is_point = band.from_reference(catalog.x, catalog.y), ~catalog.is_resolved
    image = render_points(band, x[is_point], y[is_point], flux[is_point])
    for n in np.flatnonzero(~is_point):
        spread = transformed(catalog.spreads[n], band.from_reference.jacobian(catalog.x[n], catalog.y[n]))
        seen = convolved(band.beam, band.transfer, GaussianBeam(as_matrix(spread)))
        rows, columns = (
            slice(max(int(at - reach), 0), max(int(at + reach) + 2, 0))
            for at, reach in zip((y[n], x[n]), [seen.reach(NEGLIGIBLE)] * 2, strict=True)
        )
        row, column = np.arange(image.shape[0])[rows, None], np.arange(image.shape[1])[columns]
        image[rows, columns] += flux[n] * seen(column - x[n], row - y[n])
    return image


def render_points(band: Band, x: Floats, y: Floats, flux: Floats, negligible: float = NEGLIGIBLE) -> Floats:
    """Point sources at the band's own pixel coordinates."""
    (rows, columns), beam = band.image.shape, band.point_response
    reach = int(np.ceil(beam.reach(negligible)))
    offsets = np.arange(-reach, reach + 1)
    image = np.zeros(rows * columns)
    for chunk in np.array_split(np.arange(len(x)), 1 + len(x) * offsets.size**2 // 2**21):
        at_x, at_y = x[chunk, None, None], y[chunk, None, None]
        column, row = np.rint(at_x) + offsets, np.rint(at_y) + offsets[:, None]
        values = flux[chunk, None, None] * beam(column - at_x, row - at_y)
        inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        np.add.at(image, (row * columns + column)[inside].astype(int), values[inside])
    return image.reshape(rows, columns)


def render_templates(problem: Problem, amplitudes: Floats) -> list[Floats]:
    """One map a band."""
    images = {band.name: np.zeros(band.image.shape) for band in problem.bands}
    for template, amplitude in zip(problem.templates, amplitudes, strict=True):
        for name, image in template.images.items():
            images[name] += amplitude * image
    return list(images.values())
