"""The command line, from FITS files to a store, against a directly integrated posterior."""

from dataclasses import replace

import numpy as np
from astropy.io import fits

from pcatde_dist.model.band import Band, PixelMapping
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Domain, FourierPrior, Problem, SourcePrior, Template
from verification.command_posterior import sampled, score
from verification.integration import integrate
from verification.problems import observe, with_hole

# Two pixel scales, a hole, a margin, colours, Fourier terms and a template.
CONFIG = """
bands = [
    { name = "fine", image = "fine.fits", error = "1 mJy/beam", fwhm = "15 arcsec" },
    { name = "coarse", image = "coarse.fits", error = "1.5 mJy/beam", fwhm = "24 arcsec" },
]
templates = [{ name = "ramp", convolve = false, maps = { coarse = "ramp.fits" } }]
fourier = { order = 1, rms = "0.7 mJy/beam", index = -2.6, colors = { coarse = 1.3 } }

[sources]
min_flux = "1.5 mJy"
slope = 2.5
parsimony = 0.2
margin = "6 arcsec"
confusion = false
color_correlation = 0
colors.coarse = { ratio = 0.8, dex = 0.15 }
"""
FLAT = 300.0  # mJy/beam: the width of a prior that stands in for a flat one


def own_problem():
    """What CONFIG means, written out by hand."""
    fine = with_hole(Band("fine", np.zeros((6, 8)), np.ones((6, 8)), GaussianBeam.circular(2.5)), [2], [5])
    scalings = PixelMapping.scaling(0.5), PixelMapping.scaling(2)
    coarse = Band("coarse", np.zeros((3, 4)), np.full((3, 4), 1.5), GaussianBeam.circular(2), *scalings)
    problem = Problem(
        (fine, coarse),
        Domain.around(fine.usable, 1),
        SourcePrior(1.5, 2.5, 0.4, np.log([0.8]), np.array([[(0.15 * np.log(10)) ** 2]])),
        FourierPrior(1, 0.7, -2.6, np.array([1, 1.3])),
        (Template("ramp_coarse", {"coarse": np.tile(np.linspace(0, 1, 4), (3, 1))}, prior_sd=FLAT),),
        background_sd=FLAT,
    )
    truth = Catalog(np.array([2.2, 4.1]), np.array([2.6, 3.3]), np.outer([2.6, 1.9], [1, 0.8]))
    return observe(problem, truth, np.random.default_rng(0))


def write_map(path, image, arcsec, **cards):
    cards = {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CDELT1": -arcsec / 3600,
        "CDELT2": arcsec / 3600,
    } | cards
    cards |= {"CRVAL1": 150, "CRVAL2": 2, "CRPIX1": (image.shape[1] + 1) / 2, "CRPIX2": (len(image) + 1) / 2}
    fits.writeto(path, image, fits.Header(cards))


def test_our_own_integrated_posterior_is_reproduced(tmp_path):
    problem, rng = own_problem(), np.random.default_rng(1)
    for band, arcsec in zip(problem.bands, (6, 12), strict=True):
        write_map(tmp_path / f"{band.name}.fits", band.image, arcsec, BUNIT="mJy/beam")
    write_map(tmp_path / "ramp.fits", problem.templates[0].images["coarse"], 12)
    (tmp_path / "config.toml").write_text(CONFIG)
    posterior = sampled(tmp_path / "config.toml", tmp_path / "run.zarr", draws=700)
    found = {
        "n_sources": posterior.n_sources,
        "none": posterior.n_sources == 0,
        "one": posterior.n_sources == 1,
    }
    terms = [*posterior.background.transpose("band", ...), posterior.template_amplitude[..., 0]]
    for n, term in enumerate([*terms, posterior.fourier_coefficient[..., 0, 0]]):
        found |= {f"linear_{n}": term, f"linear_{n}_squared": term**2}

    def scores(assumed):
        expected = integrate(assumed, 300_000, rng)
        return {name: score(draws, *expected[name]) for name, draws in found.items()}

    assert max(map(abs, (right := scores(problem)).values())) < 4, right
    wrong = scores(replace(problem, sources=replace(problem.sources, penalty=0.9)))
    assert max(map(abs, wrong.values())) > 4, wrong
