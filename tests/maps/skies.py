"""Small maps with known contents, written in the layouts that people have."""

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem

CENTER = (150.1, 2.2)
SHAPE = (24, 30)
FWHM, PIXEL = 18.0, 6.0  # arcsec
SOLID_ANGLE = np.pi * FWHM**2 / (4 * np.log(2))


def make_wcs(shape=SHAPE, pixel=PIXEL, rotation=0.0, center=CENTER, axes=("RA---TAN", "DEC--TAN")):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = axes, center
    wcs.wcs.crpix = (shape[1] + 1) / 2, (shape[0] + 1) / 2
    wcs.wcs.cdelt = -pixel / 3600, pixel / 3600
    cosine, sine = np.cos(np.radians(rotation)), np.sin(np.radians(rotation))
    wcs.wcs.pc = [[cosine, -sine], [sine, cosine]]
    return wcs


def sky(shape=SHAPE, seed=0):
    """An image and its errors in mJy/beam: one source of 50 mJy, on noise."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    error = rng.uniform(1, 2, shape)
    source = 50 * np.exp2(-4 * ((x - 11.3) ** 2 + (y - 9.6) ** 2) * (PIXEL / FWHM) ** 2)
    return source + error * rng.normal(size=shape), error


def plane(data, name=None, unit="mJy/beam", wcs=None, kind=fits.ImageHDU, **cards):
    """`wcs` is False for none."""
    header = fits.Header() if wcs is False else (wcs or make_wcs(data.shape[-2:])).to_header(relax=True)
    header.update(({"BUNIT": unit} if unit else {}) | cards)
    return kind(data, header) if name is None else kind(data, header, name=name)


def write(path, *planes, **primary_cards):
    """A nameless first plane goes in the primary HDU."""
    if planes[0].name == "":
        hdus = [fits.PrimaryHDU(planes[0].data, planes[0].header), *planes[1:]]
    else:
        hdus = [fits.PrimaryHDU(), *planes]
    hdus[0].header.update(primary_cards)
    fits.HDUList(hdus).writeto(path, overwrite=True)
    return str(path)


def prepare(*bands, **sections):
    return build_problem(load_settings({"bands": list(bands), **sections}))


def read_band(image, **keys):
    beam = {} if "psf" in keys else {"fwhm": f"{FWHM} arcsec"}
    return prepare({"image": image, **beam, **keys}).problem.bands[0]


def array_band(name="A", shape=SHAPE, wcs=None, **keys):
    image, error = sky(shape)
    given = {"image": image, "error": error, "unit": "mJy/beam", "wcs": wcs or make_wcs(shape)}
    return {"name": name, "fwhm": f"{FWHM} arcsec", **given, **keys}


def fitted_flux(band, x, y):
    """Of a lone source at a known place, over no background."""
    rows, columns = np.indices(band.image.shape, float)
    beam = band.beam(columns - x, rows - y)
    return np.nansum(beam * band.image * band.weight) / np.sum(beam**2 * band.weight)
