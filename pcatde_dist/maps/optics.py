"""A band's beam and solid angle, from its settings, its header or its instrument."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.bands import BandSettings
from pcatde_dist.config.limits import BEAM_WIDTHS
from pcatde_dist.config.units import COUNTS, K_CMB, TEMPERATURES, flux_unit_of, is_one_of
from pcatde_dist.errors import InputError
from pcatde_dist.maps.calibration import Calibration
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.instruments import Channel
from pcatde_dist.maps.known_beams import known_beam
from pcatde_dist.maps.layers import Layer
from pcatde_dist.maps.map_files import MapFiles
from pcatde_dist.maps.psf import read_psf
from pcatde_dist.maps.radio import observed_frequency, restoring_beam
from pcatde_dist.model.beam import FWHM_PER_SIGMA, Beam, GaussianBeam, ImageBeam


class StatedOptics(NamedTuple):
    beam: Beam
    calibration: Calibration
    filled: dict[str, Any]  # the settings that were left out, as they were understood
    description: str


def find_optics(
    settings: BandSettings,
    key: str,
    image: Layer,
    grid: Grid,
    channel: Channel | None,
    unit: u.UnitBase,
    files: MapFiles,
    is_ideal: bool,
) -> StatedOptics:
    beam: Beam
    in_counts = is_one_of(unit, COUNTS)
    if settings.position_angle is not None and not channel:
        raise InputError(
            f"{key}.position_angle: it turns the beam of SPIRE or PACS, and this map names neither"
        )
    turn = None if is_ideal or not channel else _position_angle(settings, image)
    if settings.psf is not None:
        layer = files.layer(settings.psf, "psf", image)
        beam, filled, description = read_psf(layer, settings, key, grid, channel, in_counts, turn)
        if not is_ideal:  # the side lobes that are sampled take its place
            del filled["beam_error"]
    elif channel and not (is_ideal or in_counts or settings.fwhm or restoring_beam(image)):
        check_width(grid.pixels(channel.fwhm * u.arcsec, f"{key}.fwhm"), f"{key}.fwhm")
        beam, filled = known_beam(channel, grid, turn), {}
        facing = "round, for lack of a POSANGLE" if turn is None else f"at a position angle of {turn:.4g} deg"
        size = f"{beam.fwhm * (grid.pixel_size or 1):.4g} arcsec wide once averaged over a pixel"
        description = f"{channel.instrument}'s at {channel.wavelength:g} um, {size}; {facing}"
    else:
        beam, filled, description = _gaussian(settings, key, image, grid, channel)
        check_width(beam.fwhm, f"{key}.fwhm")
        check_width(FWHM_PER_SIGMA * float(np.sqrt(np.linalg.eigvalsh(beam.covariance)[0])), f"{key}.fwhm")
        if in_counts:
            beam = replace(beam, peak=1 / beam.integral)
    if turn is not None and isinstance(beam, ImageBeam):
        filled["position_angle"] = turn * u.deg
    if in_counts:
        return StatedOptics(beam, Calibration(key, flux_unit_of(unit), 1.0, None), filled, description)

    pixel = grid.pixel_size
    solid_angle, origin = None if pixel is None else beam.integral * pixel**2, "the beam's integral"
    if settings.solid_angle is not None:
        solid_angle, origin = float(settings.solid_angle.to_value(u.arcsec**2)), "given"
    elif channel:
        solid_angle, origin = channel.solid_angle, f"{channel.instrument}'s measured one"
        filled["solid_angle"] = solid_angle * u.arcsec**2
    if solid_angle is None:
        return StatedOptics(beam, Calibration(key, u.mJy, beam.integral, None), filled, description)
    if pixel is None and unit.is_equivalent(u.mJy / u.pix):
        raise InputError(f"{image.label}: its unit needs a pixel scale; set {key}.pixel_size")
    beam_pixels = solid_angle / pixel**2 if pixel else beam.integral
    if settings.solid_angle is not None and not 0.1 < beam_pixels / beam.integral < 10:
        raise InputError(f"{key}.solid_angle: over ten times off the beam's integral; check its unit")
    description += f"; solid angle {solid_angle:.5g} arcsec2 ({origin})"
    frequency = observed_frequency(image) if settings.frequency is None else settings.frequency
    if frequency is not None and is_one_of(unit, TEMPERATURES):
        filled["frequency"] = frequency
        law = "CMB" if unit.is_equivalent(K_CMB) else "Rayleigh-Jeans"
        description += f"; {law} temperatures at {frequency.to(u.GHz):.6g}"
    return StatedOptics(
        beam, Calibration(key, u.mJy, beam_pixels, solid_angle, frequency), filled, description
    )


def check_width(fwhm: float, key: str) -> None:
    narrowest, widest = BEAM_WIDTHS
    if not narrowest <= fwhm <= widest:
        raise InputError(
            f"{key}: the beam is {fwhm:.3g} pixels wide, and the limits are {narrowest:g} to {widest:g}; "
            "check its unit, the header's BMAJ and the map's pixel size"
        )


def ellipse_axes(major: float, minor: float, angle: float) -> Floats:
    """Columns: the two axes as (east, north) vectors, for a position angle in radians east of north."""
    sine, cosine = np.sin(angle), np.cos(angle)
    return np.array([[major * sine, minor * cosine], [major * cosine, -minor * sine]])


def _position_angle(settings: BandSettings, image: Layer) -> float | None:
    """The spacecraft's, in degrees."""
    given = settings.position_angle
    return image.number("POSANGLE") if given is None else float(given.to_value(u.deg))


def _gaussian(
    settings: BandSettings, key: str, image: Layer, grid: Grid, channel: Channel | None
) -> tuple[GaussianBeam, dict[str, Any], str]:
    widths, angle, origin = settings.fwhm, settings.angle, "given"
    if widths is None and (stated := restoring_beam(image)):
        widths = tuple(round(width * 3600, 6) * u.arcsec for width in dict.fromkeys(stated[:2]))
        angle, origin = stated.angle * u.deg if widths[1:] else None, f"from {stated.origin}"
    elif widths is None and channel:
        widths, origin = (channel.fwhm * u.arcsec,), f"{channel.instrument} {channel.name}"
    if widths is None:
        raise InputError(
            f'{image.label}: its beam is unknown; set {key}.fwhm, as in "18 arcsec", or {key}.psf'
        )

    # An imager restores with one Gaussian in pixels, whose sizes and angle are those at the phase centre.
    if grid.projection == "SIN" or (widths[1:] and grid.is_zenithal):
        grid = grid.at_tangent_point()
    sigmas = [grid.pixels(width, f"{key}.fwhm") / FWHM_PER_SIGMA for width in widths]
    axes = ellipse_axes(sigmas[0], sigmas[-1], 0.0 if angle is None else angle.to_value(u.rad))
    if widths[1:] or not widths[0].unit.is_equivalent(u.pix):
        axes = np.linalg.solve(grid.tangent() / (grid.pixel_size or 1), axes)
    covariance = axes @ axes.T
    circle = np.eye(2) * sigmas[0] * sigmas[-1]
    if np.abs(covariance - circle).max() < 1e-4 * circle[0, 0]:  # an exact circle takes the faster path
        covariance = circle
    size = " by ".join(f"{width:.4g}" for width in widths) + ("" if angle is None else f" at {angle:.4g}")
    return GaussianBeam(covariance), {"fwhm": widths, "angle": angle}, f"Gaussian of {size} ({origin})"
