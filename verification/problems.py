"""Small problems, and draws from their priors that owe nothing to the sampler."""

from dataclasses import replace

import numpy as np

from pcatde_dist.model.band import Band, PixelMapping
from pcatde_dist.model.beam import GaussianBeam, ImageBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.optics import Optics
from pcatde_dist.model.problem import Domain, FourierPrior, Problem, SourcePrior, Template
from pcatde_dist.model.render import render_sources

COLOR_MEAN = np.log([0.8, 0.5])
COLOR_COVARIANCE = np.array([[0.09, 0.084], [0.084, 0.16]])


def affine(matrix, offset):
    (xx, xy), (yx, yy) = matrix
    return PixelMapping(np.array([[[offset[0], xy], [xx, 0]], [[offset[1], yy], [yx, 0]]], float))


def blank_band(name, shape, beam, noise=1.0, scale=1.0, degrees=0.0, reference_shape=None):
    """Empty, with uneven errors, and centred on the reference."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = scale * np.array([[cosine, -sine], [sine, cosine]])
    middle, reference_middle = ((np.array(s[::-1]) - 1) / 2 for s in (shape, reference_shape or shape))
    offset, inverse = middle - matrix @ reference_middle, np.linalg.inv(matrix)
    error = noise * np.random.default_rng(shape).uniform(0.8, 1.3, shape)
    return Band(
        name, np.zeros(shape), error, beam, affine(matrix, offset), affine(inverse, -inverse @ offset)
    )


def with_hole(band, *pixels):
    image, error = band.image.copy(), band.error.copy()
    image[pixels] = error[pixels] = np.nan
    return replace(band, image=image, error=error)


def lopsided_beam(fwhm):
    """A core, an off-centre lobe and a negative dip."""
    offsets = np.arange(-30, 31) * fwhm / 10
    core = GaussianBeam.circular(fwhm)
    x, y = offsets, offsets[:, None]
    samples = core(x, y) + 0.2 * core(x - 0.9 * fwhm, y + 0.5 * fwhm) - 0.05 * core(x + fwhm, y + fwhm)
    return ImageBeam(samples / samples.max(), fwhm / 10)


def blank_problem(bands, shape=(6, 7), noise=1.0, margin=1.0, penalty=0.4):
    """One band, or three with Fourier terms and a template: one of them coarser, one also rotated."""
    first = with_hole(blank_band("a", shape, GaussianBeam.circular(2.6), noise), [0, 3], [0, 4])
    domain = Domain.around(first.usable, margin)
    if bands == 1:
        return Problem((first,), domain, SourcePrior(1.0, 2.5, penalty), background_sd=2.0)
    coarse, coarser = (tuple(int(side * scale + 0.5) for side in shape) for scale in (0.75, 0.5))
    second = blank_band("b", coarse, GaussianBeam.circular(2.5), noise, 0.75, 0, shape)
    third = blank_band("c", coarser, GaussianBeam.circular(2.2), noise, 0.5, 30, shape)
    ramp = np.add.outer(np.zeros(coarser[0]), np.linspace(0, 1, coarser[1]))
    return Problem(
        (first, second, third),
        domain,
        SourcePrior(1.0, 2.5, penalty, COLOR_MEAN, COLOR_COVARIANCE),
        FourierPrior(2, 0.7, -2.6, np.array([1, 0.7, 1.4])),
        (Template("ramp_c", {"c": ramp}, prior_mean=0.5, prior_sd=1.0),),
        background_sd=2.0,
    )


def with_fourier(problem, **changes):
    return replace(problem, fourier=replace(problem.fourier, **changes))


def with_optics(problem, flux=40.0):
    """With every part of each band's beam sampled, and the later bands' offsets, on two given peaks."""
    rows, columns = problem.bands[0].image.shape
    x, y = np.array([0.3, 0.7]) * columns, np.array([0.6, 0.35]) * rows

    def of_band(band, is_first):
        sd = np.array([0.06, 0.035, 0.035, 0.3, 0.1, 0.1]) * ([1, 1, 1, 1, 0, 0] if is_first else 1)
        peaks = (*band.from_reference(x, y), np.array([flux, flux / 2]), np.array([True, False]))
        return replace(band, optics=Optics(band.beam.core, 0.8 * sd, sd, 0.7, is_first, *peaks))

    return replace(problem, bands=tuple(of_band(band, b == 0) for b, band in enumerate(problem.bands)))


def prior_sources(problem, count, rng):
    """Of a single power law."""
    prior, domain = problem.sources, problem.domain
    pixels = np.argwhere(domain.mask)[rng.integers(domain.area, size=count)]
    y, x = (pixels - domain.border + rng.uniform(-0.5, 0.5, (count, 2))).T
    flux = prior.min_flux * (1 + rng.pareto(prior.slope - 1, count))
    return Catalog(x, y, with_colors(flux, prior.color_mean, prior.color_covariance, rng))


def with_colors(flux, mean, covariance, rng):
    colors = mean + rng.standard_normal((len(flux), len(mean))) @ np.linalg.cholesky(covariance).T
    return flux[:, None] * np.exp(np.column_stack([np.zeros(len(flux)), colors]))


def observe(problem, catalog, rng, extra=None):
    """The problem with those sources, any `extra` maps and noise in its bands."""
    images = render_sources(problem, catalog)
    bands = tuple(
        replace(band, image=image + more + band.error * rng.standard_normal(image.shape))
        for band, image, more in zip(problem.bands, images, extra or [0] * len(images), strict=True)
    )
    return replace(problem, bands=bands)


def crowded_problem(bands, shape, seed=0):
    rng = np.random.default_rng(seed)
    problem = blank_problem(bands, shape, noise=0.3, penalty=1.0)
    return observe(problem, prior_sources(problem, problem.domain.area // 25, rng), rng)
