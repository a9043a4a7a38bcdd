"""Mocks in memory: a whole simulated observation, or known signals added to real maps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from astropy import units as u
from astropy.io import fits

from pcatde_dist.arrays import Floats
from pcatde_dist.config.bands import BandSettings
from pcatde_dist.config.lens import LensSettings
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
from pcatde_dist.mocks.catalogs import read_catalog, render_catalog
from pcatde_dist.mocks.cirrus import draw_cirrus
from pcatde_dist.mocks.cluster import TEMPLATE_NAME, draw_members, make_cluster, measure_elsewhere
from pcatde_dist.mocks.faults import true_survey, with_bad_pixels
from pcatde_dist.mocks.galaxies import draw_galaxies
from pcatde_dist.mocks.lensing import make_deflector
from pcatde_dist.mocks.noise import draw_noise
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import load_survey
from pcatde_dist.mocks.truth import Cluster, Galaxies, Truth
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog

Centered = TypeVar("Centered", TemplateSettings, LensSettings)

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
    galaxies = _galaxies(mock, survey, Streams.of(mock, "galaxies", realization))
    truth = _signals(settings, true, galaxies, mock.cluster)
    truth.components["cirrus"] = cirrus

    noise, images = Streams.of(mock, "noise", realization), []
    for b, band in enumerate(each.band for each in survey):
        image = _sky(truth, b) + draw_noise(mock.correlated_noise, band, noise)
        truth.offsets[b] = -float(image[band.usable].mean())  # as in SPIRE's maps, which have no zero point
        images.append(with_bad_pixels(mock.faults, true[b], image + truth.offsets[b], noise))
    if mock.cluster and mock.cluster.measurements:
        measurements = (
            *settings.sz.measurements,
            *measure_elsewhere(mock.cluster, truth.cluster, noise("sz")),
        )
        sz = settings.sz.model_copy(update={"measurements": measurements})
        settings = settings.model_copy(update={"sz": sz})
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
    truth = _signals(settings, survey, Galaxies.unlensed(catalog or _no_sources(survey)), cluster)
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


def _galaxies(mock: MockSettings, survey: list[LoadedBand], streams: Streams) -> Galaxies:
    settings = mock.galaxies
    listed = (
        read_catalog(settings.catalog, survey, settings.flux_unit)
        if settings.catalog
        else _no_sources(survey)
    )
    parts = [Galaxies.unlensed(listed)]
    if settings.population or (settings.counts != "none" and (settings.counts or not settings.catalog)):
        parts.append(draw_galaxies(settings, survey, streams, make_deflector(mock, survey[0].grid)))
    elif mock.lens or settings.clustering is not None:
        raise InputError(
            "mock: a lens and clustering act only on galaxies from the counts or from a population"
        )
    if mock.cluster and mock.cluster.members:
        parts.append(draw_members(mock.cluster, settings, survey, streams._replace(component="members")))
    ratios = np.array([each.colors.galaxy_ratio if each.colors else np.nan for each in survey])
    usual = np.append(1, ratios[1:] / ratios[0])
    for n, targets in enumerate(mock.targets):
        addition = Addition(targets, f"mock.targets.{n}", survey, usual)
        parts.append(Galaxies.unlensed(addition.draw(streams(f"targets/{n}"))))
    return Galaxies.joined(parts)


def _signals(
    settings: Settings, survey: list[LoadedBand], galaxies: Galaxies, recipe: ClusterSettings | None
) -> Truth:
    bands = [each.band for each in survey]
    cluster = make_cluster(recipe, survey, settings) if recipe else Cluster({}, {})
    glow = [
        cluster.amplitudes.get(band.name, 0) * cluster.templates.get(band.name, np.zeros(band.image.shape))
        for band in bands
    ]
    components = {"galaxies": render_catalog(bands, galaxies.catalog), "cluster": glow}
    return Truth(galaxies, cluster, components, [0.0] * len(bands))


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
    changes: dict[str, Any] = {"bands": sections, "templates": tuple(templates), "region": None, "mock": None}
    changes |= {"lens": _after_cutout(settings.lens, survey[0])} if settings.lens else {}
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


def _after_cutout(section: Centered, reference: LoadedBand) -> Centered:
    """A centre in pixels counts from the file's corner, and the mock's file is the cutout."""
    if section.center is None or section.center.frame != "pix":
        return section
    x, y = reference.grid.locate(section.center, "center")
    return section.model_copy(update={"center": Point(x, y, "pix")})
