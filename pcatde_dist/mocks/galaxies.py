"""Unclustered galaxies with the published counts and colours, over a map and beyond its frame."""

from collections.abc import Sequence

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.config.mock import GalaxySettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.counts import Counts
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import band_names, sky_pixel_size
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.ellipses import axes_of
from pcatde_dist.model.render import NEGLIGIBLE, render_band

# In the model of Bethermin et al. 2012: the flux ratios to 250 um at 3-5 mJy and above 40 mJy.
TREND_FLUXES = (3.8, 50.0)  # mJy: the median of each range
TREND_RATIOS = {"PSW": (1.0, 1.0), "PMW": (0.79, 0.60), "PLW": (0.42, 0.26)}
COLOR_CORRELATION = 0.99
# In arcsec. It covers every SPIRE beam, so that the choice of bands does not move the galaxies.
MARGIN = 120.0
_FWHMS_SEEN = 2.5  # of a resolved source, from its centre
_WINGS = 1e-4  # of its peak: the margin grows to hold a wider beam out to here


def draw_galaxies(settings: GalaxySettings, name: str, survey: list[LoadedBand], streams: Streams) -> Catalog:
    """From the counts called `name`, brightest at 250 um first."""
    require_names(settings.colors, band_names(survey), "mock.galaxies.colors")
    pixel = sky_pixel_size(survey, "mock.galaxies.counts")
    low, high = _sky_box([each.band for each in survey], MARGIN / pixel)
    area = float(np.prod((high - low) * pixel / 3600))
    counts = Counts(name, settings.min_flux.to_value(u.mJy), settings.max_flux.to_value(u.mJy))
    if counts.density * area > MAX_SOURCES:
        raise InputError(
            f"mock.galaxies.min_flux: it gives {counts.density * area:.2g} galaxies, and the limit is "
            f"{MAX_SOURCES:,}; raise it, or make a smaller map"
        )
    flux = counts.draw(area, streams("flux"))
    x, y = streams("position").uniform(low, high, (len(flux), 2)).T
    shared = np.sqrt(COLOR_CORRELATION) * streams("color").normal(size=len(flux))
    fluxes = []
    for each in survey:
        log_ratio, dex = _color(settings, each, flux)
        own = np.sqrt(1 - COLOR_CORRELATION) * streams(f"color/{each.band.name}").normal(size=len(flux))
        fluxes.append(flux * 10 ** (log_ratio + dex * (shared + own)))
    return Catalog(x, y, np.stack(fluxes, 1))


def render_catalog(bands: Sequence[Band], catalog: Catalog) -> list[Floats]:
    """One map a band."""
    images = []
    for band, flux in zip(bands, catalog.flux.T, strict=True):
        near = within_reach(band, catalog)
        images.append(render_band(band, catalog.take(near), flux[near]))
    return images


def within_reach(band: Band, catalog: Catalog) -> Bools:
    """Which of the sources shine into the band's frame."""
    (x, y), (rows, columns) = band.from_reference(catalog.x, catalog.y), band.image.shape
    reach = (
        band.point_response.reach(NEGLIGIBLE)
        + _FWHMS_SEEN * axes_of(catalog.spreads)[0] / band.reference_pixel
    )
    return np.asarray((x > -reach) & (x < columns + reach) & (y > -reach) & (y < rows + reach))


def _sky_box(bands: list[Band], margin: float) -> tuple[Floats, Floats]:
    """Opposite corners (x, y), in reference pixels, round every frame and the wings that reach into it."""
    low, high = np.full(2, -0.5 - margin), np.array(bands[0].image.shape[::-1]) - 0.5 + margin
    for band in bands:
        reach = band.beam.reach(_WINGS)
        rows, columns = (np.array([-reach, side - 1 + reach]) for side in band.image.shape)
        corners = np.reshape(band.to_reference(columns, rows[:, None]), (2, -1))
        low, high = np.minimum(low, corners.min(1)), np.maximum(high, corners.max(1))
    return low, high


def _color(settings: GalaxySettings, loaded: LoadedBand, flux: Floats) -> tuple[Floats, float]:
    """The mean and the scatter of log10(flux in the band / flux at 250 um)."""
    name = loaded.band.name
    if given := settings.colors.get(name):
        return np.full(len(flux), np.log10(given.ratio)), given.dex
    if not (loaded.channel and loaded.colors):
        raise InputError(
            f"mock.galaxies.colors: {name} is not a SPIRE band, so give its flux against 250 um, "
            f"as in {name} = {{ ratio = 0.5, dex = 0.2 }}"
        )
    trend = np.log10(TREND_RATIOS[loaded.channel.name])
    return np.interp(np.log(flux), np.log(TREND_FLUXES), trend), loaded.colors.galaxy_dex
