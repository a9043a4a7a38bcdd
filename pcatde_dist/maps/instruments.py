"""Instruments whose beams are known. docs/instrument.md gives the source of each figure."""

import re
from typing import NamedTuple

from pcatde_dist.maps.layers import Layer


class Ring(NamedTuple):
    """height * (u exp(1 - u))^(sharpness / 2) * cos(lobes * (position angle - angle)), u = (r / radius)^2"""

    height: float
    radius: float
    sharpness: float
    lobes: int = 0
    angle: float = 0.0  # degrees east of the spacecraft's position angle


class Profile(NamedTuple):
    """A beam on the sky with a peak of 1. Its lengths are in units of a channel's `core`."""

    gaussians: tuple[tuple[float, float], ...]  # height and FWHM
    rings: tuple[Ring, ...] = ()


class Colors(NamedTuple):
    """Against 250 um."""

    cirrus: float  # in mJy/beam
    galaxy_ratio: float  # of the fluxes
    galaxy_dex: float  # the scatter of that ratio


class Channel(NamedTuple):
    instrument: str  # as in the header's INSTRUME
    name: str
    wavelength: float  # micrometres
    fwhm: float  # arcsec, of the Gaussian that the ideal model takes
    solid_angle: float  # arcsec2, measured
    core: float  # arcsec
    profile: Profile
    colors: Colors | None = None


SPIRE_BEAM_ANGLE = 250.5  # degrees: the position angle of ESA's beam maps
_SPIRE = Profile(
    ((1, 1),),
    (
        Ring(-0.0247, 0.89, 6.4),
        Ring(0.0190, 1.52, 10.9),
        Ring(0.0021, 3.00, 10.3),
        Ring(0.0142, 0.83, 4.6, 1, 287),
        Ring(0.0061, 1.51, 12.8, 1, 30),
        Ring(0.0221, 0.58, 2.9, 2, 71),
        Ring(0.0044, 1.78, 23.8, 2, 67),
        Ring(0.0053, 1.57, 17.7, 3, 60),
    ),
)
_PACS = Profile(
    ((1, 1),), (Ring(0.0327, 1.49, 13.7), Ring(0.0048, 2.59, 3.9), Ring(0.0263, 1.49, 17.8, 3, 58))
)

CHANNELS = (
    Channel("SPIRE", "PSW", 250, 18.15, 469.35, 18.48, _SPIRE, Colors(1.0, 1.0, 0.0)),
    Channel("SPIRE", "PMW", 350, 25.15, 831.27, 24.59, _SPIRE, Colors(0.94, 0.76, 0.125)),
    Channel("SPIRE", "PLW", 500, 36.3, 1804.31, 36.23, _SPIRE, Colors(1.03, 0.40, 0.23)),
    Channel("PACS", "PACS70", 70, 5.61, 54.1, 5.61, _PACS),
    Channel("PACS", "PACS100", 100, 6.79, 78.1, 6.79, _PACS),
    Channel("PACS", "PACS160", 160, 11.37, 213.8, 11.37, _PACS),
    Channel("SCUBA-2", "SCUBA2_450", 450, 7.9, 104.2, 7.9, Profile(((0.94, 1), (0.06, 25 / 7.9)))),
    Channel("SCUBA-2", "SCUBA2_850", 850, 13.0, 229.5, 13.0, Profile(((0.98, 1), (0.02, 48 / 13.0)))),
)
SPIRE = {channel.name: channel for channel in CHANNELS if channel.instrument == "SPIRE"}


def channel_from_header(layer: Layer) -> Channel | None:
    instrument = str(layer.card("INSTRUME", "INSTRMNT")).upper().replace("-", "")
    channels = [channel for channel in CHANNELS if channel.instrument.replace("-", "") in instrument]
    for key in ("DETECTOR", "WAVELNTH", "WAVELN", "WAVELEN", "WAVELENG", "BAND", "FILTER", "DESC"):
        words = re.findall(r"[A-Z]+|\d+", str(layer.card(key)).upper())
        for channel in channels:
            if channel.name in words or f"{channel.wavelength:.0f}" in words:
                return channel
    return None


def channel_from_name(name: str) -> Channel | None:
    """From a band's or a file's name, such as rxj1347_PSW.fits."""
    found = set(re.findall(r"[A-Z]+", name.upper())) & set(SPIRE)
    return SPIRE[found.pop()] if len(found) == 1 else None
