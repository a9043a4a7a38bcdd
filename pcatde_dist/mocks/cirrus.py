"""Galactic cirrus: a Gaussian field with a power-law spectrum, and colder filaments, as greybodies."""

from functools import cache

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.mock import CirrusSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.instruments import SPIRE
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import band_names, gaussian_solid_angle, sky_pixel_size
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam

# Level 1 has this expected rms about the mean of a square of this side, in SPIRE's Gaussian 250 um beam.
UNIT_RMS, UNIT_SIDE = 1.0, 10.0  # mJy/beam, arcmin
SECOND_RADIATION_CONSTANT = 14387.769  # h c / k, in um K
_LEAST_PADDING = 300  # pixels
_RIDGE_SCALE, _CREST_SCALE, _CREST_SD = 1.0, 0.5, 0.7  # arcmin, arcmin and ln
_WINGS = 1e-4  # of the beam's peak


def draw_cirrus(settings: CirrusSettings, survey: list[LoadedBand], streams: Streams) -> list[Floats]:
    """One map a band, through its beam, with a mean of zero."""
    require_names(settings.colors, band_names(survey), "mock.cirrus.colors")
    if settings.level == settings.filaments == 0:
        return [np.zeros(each.band.image.shape) for each in survey]
    from scipy.fft import next_fast_len

    pixel = sky_pixel_size(survey, "mock.cirrus") / 60
    colors = [cirrus_color(settings, each) for each in survey]
    # A box much wider than the map, so that opposite edges do not match and longer waves cross it.
    box = tuple(next_fast_len(side + max(side, _LEAST_PADDING), True) for side in survey[0].band.image.shape)
    k = np.hypot(np.fft.rfftfreq(box[1], pixel), np.fft.fftfreq(box[0], pixel)[:, None])
    amplitude = np.sqrt(_unit_power(settings.index) * _power_law(k, settings.index)) / pixel
    modes = np.fft.rfft2(streams("field").normal(size=box)) * amplitude
    images = [
        settings.level * color * _observe(modes, box, each.band)
        for each, color in zip(survey, colors, strict=True)
    ]
    if settings.filaments:
        cold = settings.model_copy(update={"temperature": settings.filament_temperature})
        modes = np.fft.rfft2(_filaments(k, box, pixel, settings.filament_width.to_value(u.arcmin), streams))
        for image, each in zip(images, survey, strict=True):
            image += settings.filaments * cirrus_color(cold, each) * _observe(modes, box, each.band)
    return images


def _filaments(k: Floats, box: tuple[int, ...], pixel: float, width: float, streams: Streams) -> Floats:
    """Ridges along the zeros of a smooth field, with crests log-normal about 1. Lengths are in arcmin."""

    def smooth(part: str, scale: float) -> Floats:
        modes = np.fft.rfft2(streams(part).normal(size=box)) * np.exp(-2 * (np.pi * k * scale) ** 2)
        field = np.fft.irfft2(modes, box)
        return np.asarray(field / field.std())

    guide = smooth("ridges", _RIDGE_SCALE)
    distance = guide / np.hypot(*np.gradient(guide, pixel)).clip(0.3 / _RIDGE_SCALE)
    return np.asarray(0.5 ** (2 * distance / width) ** 2 * np.exp(_CREST_SD * smooth("crests", _CREST_SCALE)))


def cirrus_color(settings: CirrusSettings, loaded: LoadedBand) -> float:
    """The band's mJy/beam for one mJy/beam in the Gaussian 250 um beam."""
    band = loaded.band
    if band.name in settings.colors:
        return settings.colors[band.name]
    if loaded.channel is None or band.solid_angle is None:
        raise InputError(
            f"mock.cirrus.colors: {band.name} is of no known instrument, so give it, as in {band.name} = 1"
        )
    here, there = (_modified_blackbody(settings, each.wavelength) for each in (loaded.channel, SPIRE["PSW"]))
    return here / there * band.solid_angle / gaussian_solid_angle("PSW")


def _modified_blackbody(settings: CirrusSettings, wavelength: float) -> float:
    exponent = SECOND_RADIATION_CONSTANT / (wavelength * settings.temperature.to_value(u.K))
    return float(wavelength ** -(3 + settings.beta) / np.expm1(exponent))


def _power_law(k: Floats, index: float) -> Floats:
    return np.power(k, index, out=np.zeros_like(k), where=k > 0)


@cache
def _unit_power(index: float) -> float:
    """P(k) of level 1 at one cycle an arcmin, before the beam, in (mJy/beam)^2 arcmin^2."""
    step = 1 / (4 * UNIT_SIDE)
    kx, ky = np.meshgrid(*[np.arange(-200, 201) * step] * 2)
    beam = np.abs(GaussianBeam.circular(SPIRE["PSW"].fwhm / 60).transfer(kx, ky))
    in_mean = np.sinc(kx * UNIT_SIDE) * np.sinc(ky * UNIT_SIDE)
    variance = np.sum(_power_law(np.hypot(kx, ky), index) * beam**2 * (1 - in_mean**2)) * step**2
    return float(UNIT_RMS**2 / variance)


def _observe(modes: np.ndarray, box: tuple[int, ...], band: Band) -> Floats:
    """Smooths the field on the reference grid, where it was drawn, and reads it at the band's pixels."""
    from scipy.ndimage import map_coordinates

    rows, columns = np.indices(band.image.shape, float)
    x, y = band.to_reference(columns, rows)
    to_band = band.from_reference.jacobian(float(x.mean()), float(y.mean()))
    reach = min(int(band.beam.reach(_WINGS) / np.sqrt(abs(np.linalg.det(to_band)))) + 1, min(box) // 2 - 1)
    offsets = np.meshgrid(*[np.arange(-reach, reach + 1.0)] * 2)
    kernel = band.beam(*np.tensordot(to_band, offsets, 1))
    k = np.tensordot(
        np.linalg.inv(to_band).T, np.meshgrid(np.fft.rfftfreq(box[1]), np.fft.fftfreq(box[0])), 1
    )
    smooth = np.fft.irfft2(modes * np.fft.rfft2(kernel / kernel.sum(), box) * band.transmission(*k), box)
    # The kernel's centre sits `reach` pixels from its corner, which shifts the field by as much.
    image = map_coordinates(smooth, [y + reach, x + reach], mode="grid-wrap")
    return np.asarray(image - image[band.usable].mean())
