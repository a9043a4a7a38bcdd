"""A galaxy cluster: its SZ effect, an elliptical gNFW profile with one amplitude a band, and its members."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy import units as u

from pcatde_dist.config.fields import require_names
from pcatde_dist.config.lens import USUAL_REDSHIFT
from pcatde_dist.config.load import validate
from pcatde_dist.config.mock import CLUSTER_PRESETS, ClusterSettings, GalaxySettings
from pcatde_dist.config.position import Point
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.sz import Measurement
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.bandpasses import bandpass_of
from pcatde_dist.maps.calibration import in_mjy_sr
from pcatde_dist.maps.galaxy_counts import LOG_REDSHIFT_SD, mean_log_redshift
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.sz_spectrum import sz_spectrum
from pcatde_dist.maps.templates import place_profile, profile_image
from pcatde_dist.mocks.galaxies import correlated, in_bands
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import band_names, sky_pixel_size
from pcatde_dist.mocks.truth import Cluster, Galaxies
from pcatde_dist.model.catalog import Catalog

TEMPLATE_NAME = "sz"
MEMBER_DEX = 0.4
SHORTEST_WAVELENGTH = 100  # um
_KEY = "mock.cluster"


def make_cluster(settings: ClusterSettings, survey: list[LoadedBand], fit: Settings) -> Cluster:
    """The true amplitudes are comparable with those of the fit's own template."""
    has_profile = any(template.name == TEMPLATE_NAME and template.profile for template in fit.templates)
    after_beam = settings.peak == "after_beam" if settings.peak else not has_profile
    reference = survey[0].grid
    shape = _shape(settings, reference)
    if settings.temperature is None:
        y, levels = None, _levels(settings, survey)
    else:
        after_beam, (y, levels) = False, _thermal(settings, shape, survey, fit.sz.bandpasses)
    cluster = Cluster({}, {}, y, None if y is None else float(settings.temperature / u.keV))
    for each in survey:
        if (name := each.band.name) in levels:
            image = profile_image(shape, _KEY, each.grid, reference, each.band)
            cluster.templates[name] = image / _smoothed_peak(shape, each) if after_beam else image
            cluster.amplitudes[name] = each.calibration.level(levels[name], f"{_KEY}.amplitudes.{name}")
            if not cluster.templates[name][each.band.usable].max() > 1e-6:
                raise InputError(f"{_KEY}: it does not show in {name}; check its center and size")
    return cluster


def measure_elsewhere(
    settings: ClusterSettings, cluster: Cluster, rng: np.random.Generator
) -> list[Measurement]:
    """What other telescopes would read, with their noise."""
    assert cluster.y and cluster.temperature
    found = []
    for planned in settings.measurements:
        true = cluster.y * sz_spectrum(planned.frequency.to_value(u.GHz), cluster.temperature)
        mean = float(rng.normal(true, in_mjy_sr(planned.sd, planned.frequency))) * u.MJy / u.sr
        found.append(validate(Measurement, {"frequency": planned.frequency, "sd": planned.sd, "mean": mean}))
    return found


def draw_members(
    settings: ClusterSettings, galaxies: GalaxySettings, survey: list[LoadedBand], streams: Streams
) -> Galaxies:
    """They lie within R500, with a density that falls as 1 / radius."""
    sky_pixel_size(survey, f"{_KEY}.members")
    grid, rng = survey[0].grid, streams("members")
    (center, axes), count = place_profile(_shape(settings, grid), _KEY, grid), rng.poisson(settings.members)
    places = rng.random(count) * np.exp(2j * np.pi * rng.random(count))
    dx, dy = axes @ [places.real, places.imag]
    flux = settings.member_flux.to_value(u.mJy) * 10 ** rng.normal(0, MEMBER_DEX, count)
    redshift = settings.own_redshift or USUAL_REDSHIFT
    redness = correlated((np.log1p(redshift) - mean_log_redshift(flux)) / LOG_REDSHIFT_SD, rng)
    catalog = Catalog(center[0] + dx, center[1] + dy, in_bands(galaxies, survey, flux, redness, streams))
    return Galaxies.unlensed(catalog, redshift)


def _shape(settings: ClusterSettings, reference: Grid) -> TemplateSettings:
    (x, y), (row, column), size = reference.middle, reference.origin, settings.size
    if size is None:
        size = CLUSTER_PRESETS[str(settings.preset)].r500 / (settings.axis_ratio or 1) ** 0.5 * u.arcmin
    return TemplateSettings.model_construct(
        name=TEMPLATE_NAME,
        profile="gnfw",
        center=settings.center or Point(x + column, y + row, "pix"),
        size=size,
        axis_ratio=settings.axis_ratio,
        angle=settings.angle,
    )


def _thermal(
    settings: ClusterSettings, shape: TemplateSettings, survey: list[LoadedBand], table: Path | None
) -> tuple[float, dict[str, u.Quantity]]:
    """y and the amplitudes. By default y keeps the preset's signal at 500 um."""
    assert settings.temperature is not None
    spectrum = {}
    for each in survey:
        if each.wavelength <= SHORTEST_WAVELENGTH:
            continue
        if not (bandpass := bandpass_of(each.band.name, each.wavelength, table)):
            raise InputError(f"{_KEY}.temperature: give the frequency of the band {each.band.name}")
        spectrum[each.band.name] = float(bandpass.sz(settings.temperature.to_value(u.keV)))
    if not spectrum:
        raise InputError(f"{_KEY}.temperature: it needs a band beyond {SHORTEST_WAVELENGTH} um")
    y = settings.y
    if not y:
        if not (longest := next((e for e in survey if e.channel and e.channel.name == "PLW"), None)):
            raise InputError(f"{_KEY}.y: give it, since there is no PLW band in which to match the preset")
        peak = CLUSTER_PRESETS[str(settings.preset)].amplitudes["PLW"] / _smoothed_peak(shape, longest)
        y = peak / spectrum[longest.band.name]
    return y, {name: y * value * u.MJy / u.sr for name, value in spectrum.items()}


def _smoothed_peak(shape: TemplateSettings, loaded: LoadedBand) -> float:
    """Found with the cluster on a pixel's centre, so that it does not depend on where the cluster lies."""
    pixel = loaded.grid.cut(*((middle - 0.5, middle + 0.5) for middle in loaded.grid.middle))
    assert pixel is not None
    centred = shape.model_copy(update={"center": Point(pixel.origin[1], pixel.origin[0], "pix")})
    return float(profile_image(centred, _KEY, pixel, pixel, replace(loaded.band, transfer=None)).item())


def _levels(settings: ClusterSettings, survey: list[LoadedBand]) -> dict[str, u.Quantity]:
    require_names(settings.amplitudes, band_names(survey), f"{_KEY}.amplitudes")
    published = CLUSTER_PRESETS[settings.preset].amplitudes if settings.preset else {}
    levels = {
        each.band.name: published[each.channel.name] * u.MJy / u.sr
        for each in survey
        if each.channel and each.channel.name in published
    } | settings.amplitudes
    if not levels:
        raise InputError(f"{_KEY}: a preset shines only in PMW and PLW; add those bands, or give amplitudes")
    return levels
