"""The grids, beams and errors through which a mock sky is seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units as u
from astropy.wcs import WCS

from pcatde_dist.config.fields import require_names
from pcatde_dist.config.limits import MAX_PIXELS
from pcatde_dist.config.load import validate
from pcatde_dist.config.mock import MockSettings
from pcatde_dist.config.position import Point
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.templates import EVERY_BAND
from pcatde_dist.errors import InputError
from pcatde_dist.maps.instruments import SPIRE
from pcatde_dist.maps.loading import LoadedBand, load_bands
from pcatde_dist.model.beam import GaussianBeam

HERMES_PIXELS = {"PSW": 6.0, "PMW": 25 / 3, "PLW": 12.0}  # arcsec
DEFAULT_SIDE = 600.0  # arcsec
SMALLEST_SIDE = 60.0
DEFAULT_CENTER = Point(150.0, 2.0)
DEFAULT_NOISE = "1 mJy/beam"


def load_survey(settings: Settings, mock: MockSettings) -> list[LoadedBand]:
    """The config's own bands, or else blank SPIRE maps, with the mock's errors."""
    if settings.bands:
        for key in ("bands", "size", "center", "transfer", "real_beams"):
            if getattr(mock, key) not in (None, False):
                raise InputError(
                    f"mock.{key}: the mock takes its grids from [[bands]]; remove one of the two"
                )
    elif settings.region is not None:
        raise InputError("region: there are no [[bands]] to cut; set mock.size and mock.center instead")
    else:
        settings = validate(Settings, {"bands": [_blank_band(name, mock) for name in mock.bands or SPIRE]})
    survey = load_bands(settings).bands
    require_names(set(mock.noise) - {EVERY_BAND}, band_names(survey), "mock.noise")
    return [_with_noise(each, mock) for each in survey]


def band_names(survey: list[LoadedBand]) -> list[str]:
    return [each.band.name for each in survey]


def sky_pixel_size(survey: list[LoadedBand], key: str) -> float:
    """The reference band's, in arcsec, for a component that is defined in mJy on the sky."""
    band = survey[0].band
    if band.pixel_size is None or band.flux_unit != "mJy":
        raise InputError(f"{key}: this needs maps in Jy, with a WCS or a pixel_size")
    return band.pixel_size


def gaussian_solid_angle(name: str) -> float:
    """In arcsec2."""
    return GaussianBeam.circular(SPIRE[name].fwhm).integral


def _blank_band(name: str, mock: MockSettings) -> dict[str, Any]:
    sides = [float(side.to_value(u.arcsec)) for side in mock.size] if mock.size else [DEFAULT_SIDE]
    if min(sides) < SMALLEST_SIDE:
        raise InputError(f"mock.size: must be at least {SMALLEST_SIDE:g} arcsec")
    if sides[0] * sides[-1] > MAX_PIXELS * HERMES_PIXELS[name] ** 2:
        raise InputError(f"mock.size: over the limit of {MAX_PIXELS:,} pixels")
    columns, rows = (round(side / HERMES_PIXELS[name]) for side in (sides[0], sides[-1]))
    center = mock.center or DEFAULT_CENTER
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["GLON-TAN", "GLAT-TAN"] if center.frame == "galactic" else ["RA---TAN", "DEC--TAN"]
    wcs.wcs.crval = center.first % 360, center.second
    wcs.wcs.crpix = (columns + 1) / 2, (rows + 1) / 2
    wcs.wcs.cdelt = np.array([-1, 1]) * HERMES_PIXELS[name] / 3600
    solid_angle = round(gaussian_solid_angle(name), 3) * u.arcsec**2
    gaussian = {"fwhm": SPIRE[name].fwhm * u.arcsec, "solid_angle": solid_angle}
    return {
        "name": name,
        "image": [np.zeros((rows, columns))],
        "unit": "mJy/beam",
        "wcs": wcs,
        "error": DEFAULT_NOISE,
        "blank_zeros": False,
        "transfer": mock.transfer,
        **({"position_angle": mock.position_angle} if mock.real_beams else gaussian),
    }


def _with_noise(loaded: LoadedBand, mock: MockSettings) -> LoadedBand:
    band = loaded.band
    if (level := mock.noise.get(band.name, mock.noise.get(EVERY_BAND))) is None:
        return loaded
    error = np.where(band.usable, loaded.calibration.level(level, "mock.noise"), np.nan)
    return loaded._replace(band=replace(band, error=error))
