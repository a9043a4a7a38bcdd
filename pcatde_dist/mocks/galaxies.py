"""Galaxies with the published counts and colours or from a table, over a map and beyond its frame."""

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.config.mock import GalaxySettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.galaxy_counts import LOG_REDSHIFT_SD, REDSHIFT_CORRELATION, Counts, mean_log_redshift
from pcatde_dist.maps.lenses import Deflector
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.catalogs import read_population
from pcatde_dist.mocks.clustering import clustered_places
from pcatde_dist.mocks.lensing import RayTracer
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import band_names, sky_pixel_size
from pcatde_dist.mocks.truth import Galaxies
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog

# In the model of Bethermin et al. 2012: the flux ratios to 250 um at 3-5 mJy and above 40 mJy.
TREND_FLUXES = (3.8, 50.0)  # mJy: the median of each range
TREND_RATIOS = {"PSW": (1.0, 1.0), "PMW": (0.79, 0.60), "PLW": (0.42, 0.26)}
COLOR_CORRELATION = 0.99
NEAREST = 0.02  # the least redshift
# In arcsec. It covers every SPIRE beam, so that the choice of bands does not move the galaxies.
MARGIN = 120.0
_WINGS = 1e-4  # of its peak: the margin grows to hold a wider beam out to here


def draw_galaxies(
    settings: GalaxySettings, survey: list[LoadedBand], streams: Streams, lens: Deflector | None = None
) -> Galaxies:
    """From the population, or else from the counts. Those come brightest first, unless they are lensed."""
    require_names(settings.colors, band_names(survey), "mock.galaxies.colors")
    pixel = sky_pixel_size(survey, "mock.galaxies.counts")
    low, high = _sky_box([each.band for each in survey], MARGIN / pixel)
    if tracer := lens and RayTracer(lens, low, high, pixel):
        low, high = tracer.source_box()
    area = float(np.prod((high - low) * pixel / 3600))
    flux, redshift = (_from_population if settings.population else _from_counts)(
        settings, survey, area, streams
    )
    if settings.clustering is None:
        x, y = streams("position").uniform(low, high, (len(flux), 2)).T
    else:
        x, y = clustered_places(
            len(flux), low, high, pixel, settings.clustering.to_value(u.arcsec), streams
        ).T
    galaxies = Galaxies.unlensed(Catalog(x, y, flux), redshift)
    return tracer.images(galaxies) if tracer else galaxies


def in_bands(
    settings: GalaxySettings, survey: list[LoadedBand], flux: Floats, redness: Floats, streams: Streams
) -> Floats:
    """(galaxy, band), from the fluxes at 250 um and a standard normal for each."""
    fluxes = []
    for each in survey:
        log_ratio, dex = _color(settings, each, flux)
        own = np.sqrt(1 - COLOR_CORRELATION) * streams(f"color/{each.band.name}").normal(size=len(flux))
        fluxes.append(flux * 10 ** (log_ratio + dex * (np.sqrt(COLOR_CORRELATION) * redness + own)))
    return np.stack(fluxes, 1)


def correlated(normals: Floats, rng: np.random.Generator) -> Floats:
    """From the standard normal of a galaxy's redshift to that of its colours, or back."""
    share = REDSHIFT_CORRELATION
    return np.asarray(share * normals + np.sqrt(1 - share**2) * rng.normal(size=len(normals)))


def _from_counts(
    settings: GalaxySettings, survey: list[LoadedBand], area: float, streams: Streams
) -> tuple[Floats, Floats]:
    limits = settings.min_flux.to_value(u.mJy), settings.max_flux.to_value(u.mJy)
    counts = Counts(settings.counts or "bethermin2012", *limits)
    _require_few(counts.density * area, "min_flux")
    flux = counts.draw(area, streams("flux"))
    redness = streams("color").normal(size=len(flux))
    log_redshift = mean_log_redshift(flux) + LOG_REDSHIFT_SD * correlated(redness, streams("redshift"))
    return in_bands(settings, survey, flux, redness, streams), np.expm1(log_redshift).clip(NEAREST)


def _from_population(
    settings: GalaxySettings, survey: list[LoadedBand], area: float, streams: Streams
) -> tuple[Floats, Floats]:
    flux, redshift, own_area = read_population(settings, [each.band for each in survey])
    _require_few(expected := len(flux) * area / own_area, "population")
    rows = (rng := streams("flux")).integers(len(flux), size=rng.poisson(expected))
    return flux[rows], redshift[rows]


def _require_few(count: float, key: str) -> None:
    if count > MAX_SOURCES:
        raise InputError(
            f"mock.galaxies.{key}: it gives {count:.2g} galaxies, and the limit is {MAX_SOURCES:,}; "
            "raise its faintest flux, or make a smaller map"
        )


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
