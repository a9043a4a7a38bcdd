"""A galaxy cluster's Sunyaev-Zel'dovich signal: an elliptical gNFW profile, with one amplitude a band."""

from collections.abc import Sequence
from dataclasses import replace

from astropy import units as u

from pcatde_dist.config.fields import require_names
from pcatde_dist.config.mock import CLUSTER_PRESETS, ClusterSettings
from pcatde_dist.config.position import Point
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.templates import profile_image
from pcatde_dist.mocks.survey import band_names
from pcatde_dist.mocks.truth import Cluster

TEMPLATE_NAME = "sz"
_KEY = "mock.cluster"


def make_cluster(
    settings: ClusterSettings, survey: list[LoadedBand], fitted: Sequence[TemplateSettings]
) -> Cluster:
    """`fitted` are the fit's own templates, whose amplitudes the true ones should be comparable with."""
    has_profile = any(template.name == TEMPLATE_NAME and template.profile for template in fitted)
    after_beam = settings.peak == "after_beam" if settings.peak else not has_profile
    levels = _levels(settings, survey)
    reference = survey[0].grid
    (x, y), (row, column) = reference.middle, reference.origin
    size = settings.size
    if size is None:
        size = CLUSTER_PRESETS[str(settings.preset)].r500 / (settings.axis_ratio or 1) ** 0.5 * u.arcmin
    shape = TemplateSettings.model_construct(
        name=TEMPLATE_NAME,
        profile="gnfw",
        center=settings.center or Point(x + column, y + row, "pix"),
        size=size,
        axis_ratio=settings.axis_ratio,
        angle=settings.angle,
    )
    cluster = Cluster({}, {})
    for each in survey:
        if (name := each.band.name) in levels:
            image = profile_image(shape, _KEY, each.grid, reference, each.band)
            cluster.templates[name] = image / _smoothed_peak(shape, each) if after_beam else image
            cluster.amplitudes[name] = each.calibration.level(levels[name], f"{_KEY}.amplitudes.{name}")
            if not cluster.templates[name][each.band.usable].max() > 1e-6:
                raise InputError(f"{_KEY}: it does not show in {name}; check its center and size")
    return cluster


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
