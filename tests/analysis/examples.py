"""Problems, draws and stores whose right answers are known, made without the sampler."""

import numpy as np
from astropy.wcs import WCS

from pcatde_dist.model.band import Band, PixelMapping
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fourier import FourierBasis, View
from pcatde_dist.model.problem import Domain, FourierPrior, Problem, SourcePrior, Template
from pcatde_dist.model.render import render_sources, render_templates
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.writer import StoreWriter
from tests.store.examples import random_values

SHAPE = (40, 48)
FWHM = 3.0
SKY = np.array([[12.0, 10.0, 200.0], [30.3, 25.6, 40.0], [20.0, 31.0, 15.0]])  # x, y, flux
COLOR, AMPLITUDE, AMPLITUDE_SD, BACKGROUND = 0.5, 4.0, 0.5, 2.0


def header(shape, arcsec, axes=("RA---TAN", "DEC--TAN"), turn=0.0):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = axes, (150.0, 60.0)
    wcs.wcs.crpix = (shape[1] + 1) / 2, (shape[0] + 1) / 2
    wcs.wcs.cdelt = -arcsec / 3600, arcsec / 3600
    wcs.wcs.pc = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
    return wcs.to_header().tostring()


def plain_band(shape=SHAPE, error=1.0, name="PSW", **fields):
    fields = {"wcs": header(shape, 6), "pixel_size": 6.0, "solid_angle": 469.35} | fields
    return Band(name, np.zeros(shape), np.full(shape, error), GaussianBeam.circular(FWHM), **fields)


def plain_problem(*bands, **parts):
    bands = bands or (plain_band(),)
    colors = np.full(len(bands) - 1, np.log(COLOR)), 0.1 * np.eye(len(bands) - 1)
    return Problem(bands, Domain.around(bands[0].usable, 0), SourcePrior(3.0, 3.0, 2.25, *colors), **parts)


def rich_problem():
    """Two bands on different grids, with a hole, diffuse emission and a template."""
    shape = (SHAPE[0] // 2, SHAPE[1] // 2)
    mappings = {"from_reference": PixelMapping.scaling(0.5), "to_reference": PixelMapping.scaling(2)}
    fine = plain_band()
    coarse = plain_band(
        shape, name="PLW", wcs=header(shape, 12), pixel_size=12.0, solid_angle=1804.31, **mappings
    )
    fine.image[:3, 40:] = fine.error[:3, 40:] = np.nan
    y, x = np.indices(shape)
    halo = Template("sz_PLW", {"PLW": np.exp(-((x - 12) ** 2 + (y - 10) ** 2) / 30)})
    return plain_problem(
        fine, coarse, fourier=FourierPrior(1, 1.0, -2.6, np.array([1, 0.8])), templates=(halo,)
    )


def catalog(rows, bands=1):
    x, y, flux = np.reshape(rows, (-1, 3)).astype(np.float32).T
    return Catalog(x, y, flux[:, None] * np.float32(COLOR) ** np.arange(bands, dtype=np.float32))


def jittered(rng, rows, bands=1):
    """Shuffled, with errors of 0.05 pixel and 0.5 in flux."""
    rows = np.reshape(rows, (-1, 3))
    return catalog(rng.permutation(rows + rng.normal(size=rows.shape) * [0.05, 0.05, 0.5]), bands)


def chains_of(rows_of, chains=4, draws=100, bands=1, seed=0):
    """`rows_of(rng, chain)` gives the sources of one draw."""
    rng = np.random.default_rng(seed)
    return [[jittered(rng, rows_of(rng, chain), bands) for _ in range(draws)] for chain in range(chains)]


def true_parts(problem, sky=SKY):
    """Sources, diffuse emission and templates, each as one map a band."""
    diffuse = [np.full(band.image.shape, BACKGROUND) for band in problem.bands]
    if problem.fourier:
        for image, band, color in zip(diffuse, problem.bands, problem.fourier.colors, strict=True):
            image += color * FourierBasis(View(band, SHAPE, 1)).render(np.eye(2))
    templates = render_templates(problem, np.full(len(problem.templates), AMPLITUDE))
    return render_sources(problem, catalog(sky, len(problem.bands))), diffuse, templates


def make_store(
    path, problem, rows_of=None, sky=SKY, chains=4, draws=300, chi2=1.0, settings=None, spoil=None
):
    """Fills the problem's maps with `sky` and noise, and stores independent draws about that truth."""
    rng = np.random.default_rng(1)
    for band, *parts in zip(problem.bands, *true_parts(problem, sky), strict=True):
        band.image[:] = sum(parts) + band.error * rng.normal(size=band.image.shape)
    catalogs = chains_of(rows_of or (lambda *_: sky), chains, draws, len(problem.bands))
    values = random_values(problem, rng, chains, draws)
    pixels = np.array([band.usable.sum() for band in problem.bands])
    values["chi2"] = rng.normal(chi2 * pixels, 5, values["chi2"].shape)
    values["background"] = rng.normal(BACKGROUND, 0.01, values["background"].shape)
    values["acceptance"] /= 10
    if problem.templates:
        values["template_amplitude"] = rng.normal(AMPLITUDE, AMPLITUDE_SD, values["template_amplitude"].shape)
    if problem.fourier:
        values["fourier_coefficient"][:] = np.eye(2)
    for chain, draw in np.ndindex(chains, draws):
        values["n_sources"][chain, draw] = len(catalogs[chain][draw].x)
        values["total_flux"][chain, draw] = catalogs[chain][draw].flux.sum(0)
    if spoil:
        spoil(values)
    with StoreWriter(path) as writer:
        writer.create(problem, variables(problem), settings or {}, chains)
        writer.append(random_values(problem, rng, chains, 20), warmup=True)
        if draws:
            writer.append(values)
        for chain in range(chains):
            writer.append_catalogs(chain, range(draws), catalogs[chain])
        writer.commit()
    return path
