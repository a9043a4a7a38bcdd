"""Measured beams: from an image at any sampling to the response of the band's pixels."""

from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.bands import BandSettings
from pcatde_dist.config.limits import BEAM_WIDTHS, MAX_PSF_PIXELS
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.instruments import SPIRE_BEAM_ANGLE, Channel
from pcatde_dist.maps.layers import Layer
from pcatde_dist.maps.noise import beam_error_profile
from pcatde_dist.model.beam import Beam, ImageBeam

SAMPLES_PER_FWHM = 10
OFF_CENTER = 0.25  # of the FWHM: a peak further than this from the stated centre shows that centre wrong
MAX_RADIUS = 30  # FWHMs
TRIM_AT = 0.05  # of an error, under the brightest peak


def read_psf(
    layer: Layer,
    settings: BandSettings,
    key: str,
    grid: Grid,
    channel: Channel | None,
    in_counts: bool,
    position_angle: float | None,
) -> tuple[ImageBeam, dict[str, Any], str]:
    """The beam, the settings that were left out, and a description."""
    image = _read(layer)
    taken_at = SPIRE_BEAM_ANGLE if (stated := layer.number("POSANGLE")) is None else stated
    turn = 0 if position_angle is None else position_angle - taken_at
    to_band = _sampling(layer, settings, key, grid, turn)
    step = float(np.sqrt(abs(np.linalg.det(to_band))))
    width = 2 * np.sqrt(np.count_nonzero(image >= image.max() / 2) / np.pi)  # in the image's pixels
    if not BEAM_WIDTHS[0] <= width * step <= BEAM_WIDTHS[1]:
        raise InputError(
            f"{layer.label}: the beam is {width * step:.3g} of the map's pixels wide, and the limits are "
            f"{BEAM_WIDTHS[0]:g} to {BEAM_WIDTHS[1]:g}; check {key}.psf_pixel_size"
        )

    peak_at, peak = _find_peak(image, width)
    middle = _stated_center(layer)
    off_center = float(np.hypot(*(peak_at - middle)))
    # An even side has no middle sample, and many programs then put the source on the next one.
    on_sample = (middle % 1 == 0.5) & (np.abs(peak_at - middle) > 0.25) & (layer.number("CRPIX1") is None)
    by_peak = channel or off_center > OFF_CENTER * width or on_sample.any()
    center = settings.psf_center or ("peak" if by_peak else "middle")
    # SPIRE's beams are measured on the sky, and its maps average the sky over each pixel.
    integrate = channel is not None if settings.psf_integrate is None else settings.psf_integrate
    image = image / peak
    beam_error = _measure_error(image, peak_at, width) if settings.beam_error is None else settings.beam_error
    if integrate:
        # The image's own pixels did part of it, and the widths of two boxes add in quadrature.
        image = average_over_pixel(image, to_band, np.sqrt(max(1 - abs(np.linalg.det(to_band)), 0)))
    spacing = 1 / np.ceil(SAMPLES_PER_FWHM / (width * step))
    samples = _resample(image, peak_at if center == "peak" else middle, to_band, spacing, width)
    beam = ImageBeam(samples, float(spacing))
    if in_counts:
        beam = replace(beam, samples=samples / beam.integral)
    description = (
        f"{layer.label}, FWHM {beam.fwhm:.3g} pixels, sampled every {step:.3g}; centred on its {center}, "
        f"with peak and middle {off_center * step:.2f} pixels apart; "
        + ("averaged over a pixel" if integrate else "taken as already averaged over a pixel")
    )
    return beam, {"psf_center": center, "psf_integrate": integrate, "beam_error": beam_error}, description


def trim_wings(beam: Beam, image: Floats, error: Floats) -> Beam:
    """Cut where the map's brightest source would not show, or in the noise of the beam's measurement.

    A source's cost grows with the beam's area, and one noisy sample far out would set that.
    """
    from scipy.ndimage import uniform_filter

    if not isinstance(beam, ImageBeam):
        return beam
    level = TRIM_AT / max(float(np.nanmax(image) - np.nanmedian(image)) / float(np.nanmedian(error)), 10.0)
    radius = np.maximum.outer(*(np.abs(np.arange(side) - side // 2) for side in beam.samples.shape))
    smooth = uniform_filter(beam.samples, 3)
    outer = (radius > 0.75 * radius[beam.samples != 0].max()) & (beam.samples != 0)
    # A clean beam changes little between distant samples on a ring, and a noisy one by its noise.
    noise = 1.4826 * np.median(np.abs(smooth[outer] - np.median(smooth[outer])))
    is_noise = np.mean(beam.samples[outer] < 0) > 0.1
    significant = np.abs(smooth) >= max(level * beam.peak, 6 * noise if is_noise else 0.0)
    keep = max(radius[significant].max(initial=0) + 2, int(beam.fwhm / beam.spacing))
    rows, columns = (slice(max(side // 2 - keep, 0), side // 2 + keep + 1) for side in beam.samples.shape)
    return replace(beam, samples=beam.samples[rows, columns].copy())


def _read(layer: Layer) -> Floats:
    if np.prod(layer.shape, dtype=float) > MAX_PSF_PIXELS or min(layer.shape) < 3:
        raise InputError(f"{layer.label}: a beam image has sides of 3 to 4097 pixels, not {layer.shape}")
    image = np.nan_to_num(layer.read(), posinf=0, neginf=0)
    row, column = np.unravel_index(image.argmax(), image.shape)
    if image.sum() <= 0 or not (0 < row < image.shape[0] - 1 and 0 < column < image.shape[1] - 1):
        raise InputError(f"{layer.label}: not a beam, which has a positive sum and its peak inside the frame")
    return np.asarray(image / image.max())


def _sampling(layer: Layer, settings: BandSettings, key: str, grid: Grid, turn: float) -> Floats:
    """Takes a step in the image to one in the band's pixels.

    Their axes run alike unless both have a WCS. Then the beam also turns east of north, by `turn` degrees.
    """
    size = settings.psf_pixel_size
    if size is None:
        own = Grid.of_layer(layer)
        if own.wcs is not None and grid.wcs is not None:
            cosine, sine = np.cos(np.radians(turn)), np.sin(np.radians(turn))
            turned = np.array([[cosine, sine], [-sine, cosine]]) @ own.tangent(icrs=True)
            return np.asarray(np.linalg.solve(grid.tangent(icrs=True), turned))
        size = _header_pixel_size(layer, own, grid, key)
    return np.eye(2) * grid.pixels(size, f"{key}.psf_pixel_size")


def _header_pixel_size(layer: Layer, own: Grid, grid: Grid, key: str) -> u.Quantity:
    """OVERSAMP counts from the detector's pixels, which a mosaic's need not be, so an angle comes first."""
    oversampling, angle = abs(layer.number("OVERSAMP") or 0), _header_angle(layer, own, grid)
    if oversampling and (angle is None or grid.pixel_size is None):
        return u.pix / oversampling
    if oversampling > 1 and abs(grid.pixels(angle, key) - 1) < 0.02 and not layer.number("PIXELSCL"):
        return u.pix / oversampling  # the angle is the map's own, from a copied header
    if angle is not None:
        return angle
    raise InputError(
        f'{layer.label}: its sampling is unknown; set {key}.psf_pixel_size, as in "1 arcsec", '
        'or "1 pix" where it is the map\'s, or "0.2 pix" for five times finer'
    )


def _header_angle(layer: Layer, own: Grid, grid: Grid) -> u.Quantity | None:
    if own.pixel_size:
        return own.pixel_size * u.arcsec
    if scale := layer.number("PIXELSCL", "PIXSCALE", "PIXSIZE", "SECPIX"):
        # The card comes in degrees or in arcsec. Those are 3600 times apart, so only one can suit the map.
        return abs(scale) * (u.deg if abs(scale) < (grid.pixel_size or 0) / 300 else u.arcsec)
    if (step := layer.number("CDELT2", "CD2_2")) and not layer.number("OVERSAMP"):  # else it may be in pixels
        return abs(step) * (u.arcsec if "sec" in str(layer.card("CUNIT2")) else u.deg)
    return None


def _stated_center(layer: Layer) -> Floats:
    """(row, column): the header's reference pixel where that is near the middle, else the middle."""
    middle = (np.array(layer.shape) - 1) / 2
    stated = np.array([layer.number("CRPIX2") or np.nan, layer.number("CRPIX1") or np.nan]) - 1
    return np.asarray(stated if (np.abs(stated - middle) <= 1).all() else middle)


def _find_peak(image: Floats, width: float) -> tuple[Floats, float]:
    """Where the core is highest, between samples, and how high."""
    from scipy.ndimage import map_coordinates

    brightest = np.array(np.unravel_index(image.argmax(), image.shape))
    if width < 8:
        offsets = np.mgrid[-1:1:81j, -1:1:81j].reshape(2, -1)
        values = map_coordinates(image, brightest[:, None] + offsets)
        return np.asarray(brightest + offsets[:, values.argmax()], float), float(values.max())
    # A finely sampled beam is noisy, and its brightest sample reads high: fit the core.
    offsets = np.argwhere(image > 0.85) - brightest
    dy, dx = offsets[np.hypot(*offsets.T) < width / 2].T
    design = np.column_stack([np.ones_like(dx), dy, dx, dy * dy, dy * dx, dx * dx])
    top, *terms = np.linalg.lstsq(design, np.log(image[brightest[0] + dy, brightest[1] + dx]))[0]
    slope, curvature = np.array(terms[:2]), np.array([[2 * terms[2], terms[3]], [terms[3], 2 * terms[4]]])
    shift = -np.linalg.lstsq(curvature, slope)[0]
    return brightest + shift, float(np.exp(top + slope @ shift / 2))


def _measure_error(image: Floats, center: Floats, width: float) -> float:
    """A beam's error, from where its wings dip below zero. A filter's smooth negative bowl does not count."""
    from scipy.ndimage import gaussian_filter

    rows, columns = (slice(max(int(at - 8 * width), 0), int(at + 8 * width) + 1) for at in center)
    near = image[rows, columns]
    y, x = np.indices(near.shape)
    radius = np.hypot(y + rows.start - center[0], x + columns.start - center[1]) / width
    dips = np.maximum(near, near - gaussian_filter(near, width / 2, mode="nearest"))
    found = (dips < 0) & (radius > 3.5)
    if np.count_nonzero(found) < 10:
        return 0.0
    return round(float(np.sqrt(np.mean((dips**2 / beam_error_profile(radius))[found]))), 4)


def average_over_pixel(image: Floats, to_band: Floats, side: float) -> Floats:
    """Over a square of that many of the band's pixels a side."""
    frequencies = np.meshgrid(np.fft.rfftfreq(image.shape[1]), np.fft.fftfreq(image.shape[0]))
    along_band = np.tensordot(np.linalg.inv(to_band).T, frequencies, 1)
    return np.fft.irfft2(np.fft.rfft2(image) * np.sinc(side * along_band).prod(axis=0), image.shape)


def _resample(image: Floats, center: Floats, to_band: Floats, spacing: float, width: float) -> Floats:
    from scipy.ndimage import affine_transform

    step = np.sqrt(abs(np.linalg.det(to_band)))
    extent = np.abs(to_band) @ np.maximum(center, np.array(image.shape) - 1 - center)[::-1]
    half = np.floor(np.minimum(extent[::-1], MAX_RADIUS * width * step) / spacing + 1e-6).astype(int)
    matrix = np.linalg.inv(to_band)[::-1, ::-1] * spacing
    # Nudged inwards, so that rounding cannot push the outermost samples off the image.
    matrix *= 1 - 1e-9
    return np.asarray(affine_transform(image, matrix, center - matrix @ half, tuple(2 * half + 1)))
