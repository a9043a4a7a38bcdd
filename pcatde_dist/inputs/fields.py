"""Which Gaussian fields a run has. The ideal model has none."""

import numpy as np

from pcatde_dist.config.settings import Settings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs import defaults
from pcatde_dist.maps.depth import point_scatter
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.noise import NO_NOISE
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.problem import Domain, FieldPrior


def field_prior(settings: Settings, loaded: list[LoadedBand], domain: Domain) -> FieldPrior | None:
    if settings.fourier.fineness and (settings.model.ideal or settings.fourier.is_series):
        raise InputError(
            "fourier.fineness: it is the cloud's. The paper's series is as fine as fourier.order"
        )
    if settings.model.ideal:
        if any(band.jackknife is not None for band in settings.bands):
            raise InputError(
                "bands.jackknife: the ideal model has only white noise; remove it, or model.ideal"
            )
        for key in ("rare_colors", "color_drift", "resolved"):
            if getattr(settings.sources, key):
                raise InputError(
                    f"sources.{key}: the ideal model has no such thing; remove it, or model.ideal"
                )
        return None
    bands, given = [each.band for each in loaded], settings.fourier.colors
    scatters = np.array([point_scatter(band) for band in bands])
    stated = np.array([band.flux_noise for band in bands])
    measurable = scatters > NO_NOISE * stated
    noisy = [each for each, has_noise in zip(loaded, measurable, strict=True) if has_noise]
    colors = [given.get(each.band.name, defaults.diffuse_color(loaded[0], each)) for each in loaded]
    return FieldPrior(
        Lattice.covering(bands, domain.border, settings.fourier.fineness or 1.0),
        flux_noise=np.where(measurable, scatters, stated),
        faint=settings.sources.confusion is not False,
        cloud_colors=None if settings.fourier.is_series else np.array(colors, float),
        fixed_colors=tuple(each.band.name for each in loaded[1:] if each.band.name in given),
        correlated=tuple(each.band.name for each in noisy if each.settings.correlated_noise),
        rescaled=tuple(each.band.name for each in noisy if each.settings.infer_error_scale is None),
    )
