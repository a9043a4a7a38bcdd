"""Mocks in memory: a whole simulated observation, or known signals added to real maps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.io import fits

from pcatde_dist.arrays import Floats
from pcatde_dist.config.bands import BandSettings
from pcatde_dist.config.load import validate
from pcatde_dist.config.mock import ClusterSettings, MockSettings
from pcatde_dist.config.position import Point
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.positions import has_positions, read_positions
from pcatde_dist.maps.tables import UserTable
from pcatde_dist.mocks.added import Addition
from pcatde_dist.mocks.catalogs import read_catalog
from pcatde_dist.mocks.cirrus import draw_cirrus
from pcatde_dist.mocks.cluster import TEMPLATE_NAME, make_cluster
from pcatde_dist.mocks.faults import true_survey, with_bad_pixels
from pcatde_dist.mocks.galaxies import draw_galaxies, render_catalog
from pcatde_dist.mocks.noise import draw_noise
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import load_survey
from pcatde_dist.mocks.truth import Cluster, Truth
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog

# The keys of a band that still hold once its pixels are replaced.
_OPTICS = (
    "pixel_size",
    "frequency",
    "fwhm",
    "angle",
    "psf",
    "psf_pixel_size",
    "psf_center",
    "psf_integrate",
    "position_angle",
    "offset",
    "solid_angle",
    "transfer",
    "infer_error_scale",
    "correlated_noise",
    "infer_beam",
    "infer_offset",
    "find_bad_pixels",
)


class Mock(NamedTuple):
    settings: Settings  # for the fit: its maps are arrays, and it has no [mock]
    bands: tuple[Band, ...]
    truth: Truth


def make_mock(settings: Settings, realization: int = 0, survey: list[LoadedBand] | None = None) -> Mock:
    """One realization of `settings.mock`. Passing `load_survey`'s result saves reading the maps each time."""
    mock = settings.mock or MockSettings()
    survey = [
        each._replace(band=replace(each.band, jackknife=None))
        for each in survey or load_survey(settings, mock)
    ]
    true = true_survey(mock.faults, survey)
    cirrus = draw_cirrus(mock.cirrus, true, Streams.of(mock, "cirrus", realization))
    catalog = _catalog(mock, survey, Streams.of(mock, "galaxies", realization))
    truth = _signals(settings, true, catalog, mock.cluster)
    truth.components["cirrus"] = cirrus

    noise, images = Streams.of(mock, "noise", realization), []
    for b, band in enumerate(each.band for each in survey):
        image = _sky(truth, b) + draw_noise(mock.correlated_noise, band, noise)
        truth.offsets[b] = -float(image[band.usable].mean())  # as in SPIRE's maps, which have no zero point
        images.append(with_bad_pixels(mock.faults, true[b], image + truth.offsets[b], noise))
    return _observed(settings, survey, images, truth, mock.cluster)


def add_signals(
    settings: Settings,
    survey: list[LoadedBand],
    catalog: Catalog | None = None,
    cluster: ClusterSettings | None = None,
    maps: list[Floats] | None = None,
) -> Mock:
    """The maps of `survey`, which are the bands of `settings`, with known signals added.

    `maps` holds any other signal, one map a band, such as that of `render_templates`.
    """
    truth = _signals(settings, survey, catalog or _no_sources(survey), cluster)
    if maps is not None:
        truth.components["templates"] = maps
    images = [each.band.image + _sky(truth, b) for b, each in enumerate(survey)]
    return _observed(settings, survey, images, truth, cluster)


def map_hdu(band: Band, image: Floats, unit: str | None, name: str | None = None) -> fits.ImageHDU:
    """An image on the band's grid."""
    hdu = fits.ImageHDU(image, fits.Header.fromstring(band.wcs or ""), name)
    if unit:
        hdu.header["BUNIT"] = unit
    return hdu


def _no_sources(survey: list[LoadedBand]) -> Catalog:
    return Catalog(np.zeros(0), np.zeros(0), np.zeros((0, len(survey))))


def _catalog(mock: MockSettings, survey: list[LoadedBand], streams: Streams) -> Catalog:
    settings = mock.galaxies
    parts = [
        read_catalog(settings.catalog, survey, settings.flux_unit)
        if settings.catalog
        else _no_sources(survey)
    ]
    counts = settings.counts or ("none" if settings.catalog else "bethermin2012")
    if counts != "none":
        parts.append(draw_galaxies(settings, counts, survey, streams))
    ratios = np.array([each.colors.galaxy_ratio if each.colors else np.nan for each in survey])
    usual = np.append(1, ratios[1:] / ratios[0])
    for n, targets in enumerate(mock.targets):
        parts.append(Addition(targets, f"mock.targets.{n}", survey, usual).draw(streams(f"targets/{n}")))
    return Catalog.joined(parts)


def _signals(
    settings: Settings, survey: list[LoadedBand], catalog: Catalog, recipe: ClusterSettings | None
) -> Truth:
    bands = [each.band for each in survey]
    cluster = make_cluster(recipe, survey, settings.templates) if recipe else Cluster({}, {})
    glow = [
        cluster.amplitudes.get(band.name, 0) * cluster.templates.get(band.name, np.zeros(band.image.shape))
        for band in bands
    ]
    return Truth(
        catalog, cluster, {"galaxies": render_catalog(bands, catalog), "cluster": glow}, [0.0] * len(bands)
    )


def _sky(truth: Truth, band: int) -> Floats:
    return np.asarray(sum(images[band] for images in truth.components.values()))


def _observed(
    settings: Settings,
    survey: list[LoadedBand],
    images: Sequence[Floats],
    truth: Truth,
    cluster: ClusterSettings | None,
) -> Mock:
    bands = tuple(replace(each.band, image=image) for each, image in zip(survey, images, strict=True))
    known, is_cut = settings.known, any(survey[0].grid.origin)
    if (
        known
        and is_cut
        and read_positions(UserTable(known.table, has_positions), survey[0].whole).sky is None
    ):
        raise InputError(f"{known.table}: x and y would shift with the [region] of a mock; give ra and dec")
    templates = [_after_cutout(template, survey[0]) for template in settings.templates]
    if cluster and cluster.fit and TEMPLATE_NAME not in (template.name for template in templates):
        shapes = truth.cluster.templates
        maps = {band.name: map_hdu(band, shapes[band.name], None) for band in bands if band.name in shapes}
        templates.append(validate(TemplateSettings, {"name": TEMPLATE_NAME, "maps": maps, "convolve": False}))
    sections = tuple(_section(band, each) for band, each in zip(bands, survey, strict=True))
    changes = {"bands": sections, "templates": tuple(templates), "region": None, "mock": None}
    return Mock(settings.model_copy(update=changes), bands, truth)


def _section(band: Band, source: LoadedBand) -> BandSettings:
    given = ((key, getattr(source.settings, key), BandSettings.model_fields[key].default) for key in _OPTICS)
    optics = {
        key: value
        for key, value, default in given
        if value is not None and (default is None or value != default)
    }
    if source.settings.beam_error is not None:
        optics["beam_error"] = 0  # the errors hold it already
    image = map_hdu(band, band.image, band.level_unit)
    if source.saturated.any():  # so that sources may still lie there
        image.header["SATURATE"] = 2 * float(np.nanmax(np.abs(band.image)))
        image.data = np.where(source.saturated, image.header["SATURATE"], band.image)
    # Naming the instrument implies its measured solid angle, which a Gaussian mock does not have.
    if source.channel and source.settings.solid_angle == source.channel.solid_angle * u.arcsec**2:
        image.header.update(
            INSTRUME=source.channel.instrument,
            WAVELNTH=source.channel.wavelength,
            DETECTOR=source.channel.name,
        )
    widths = source.settings.fwhm
    if widths and not widths[1:] and widths[0].unit.is_equivalent(u.deg):
        image.header.update(dict.fromkeys(["BMAJ", "BMIN"], widths[0].to_value(u.deg)), BPA=0.0)
    if band.jackknife is not None:
        optics["jackknife"] = map_hdu(band, band.jackknife, band.level_unit)
    return validate(BandSettings, {"name": band.name, "image": [image], "error": band.error, **optics})


def _after_cutout(template: TemplateSettings, reference: LoadedBand) -> TemplateSettings:
    """A centre in pixels counts from the file's corner, and the mock's file is the cutout."""
    if template.center is None or template.center.frame != "pix":
        return template
    x, y = reference.grid.locate(template.center, "templates.center")
    return template.model_copy(update={"center": Point(x, y, "pix")})
