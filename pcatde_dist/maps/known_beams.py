"""A known instrument's beam, from its formula to the response of the band's pixels."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.instruments import Channel, Profile
from pcatde_dist.maps.psf import SAMPLES_PER_FWHM, average_over_pixel
from pcatde_dist.model.beam import ImageBeam

REACH = 7  # cores


def known_beam(channel: Channel, grid: Grid, position_angle: float | None) -> ImageBeam:
    """With no `position_angle`, in degrees, it is the mean over all of them."""
    to_sky = grid.tangent(icrs=True) / channel.core
    core = abs(np.linalg.det(to_sky)) ** -0.5  # in pixels
    spacing = core / SAMPLES_PER_FWHM
    offsets = np.arange(-REACH * SAMPLES_PER_FWHM, REACH * SAMPLES_PER_FWHM + 1) * spacing
    east, north = np.tensordot(to_sky, np.meshgrid(offsets, offsets), 1)
    on_sky = profile_values(channel.profile, east, north, position_angle)
    return ImageBeam(average_over_pixel(on_sky, np.eye(2) * spacing, 1.0), float(spacing))


def profile_values(profile: Profile, east: Floats, north: Floats, position_angle: float | None) -> Floats:
    squared = east**2 + north**2
    values = sum(height * 2 ** (-4 * squared / fwhm**2) for height, fwhm in profile.gaussians)
    for ring in profile.rings:
        if position_angle is not None or not ring.lobes:
            turn = np.arctan2(east, north) - np.radians((position_angle or 0) + ring.angle)
            u = squared / ring.radius**2
            values += ring.height * (u * np.exp(1 - u)) ** (ring.sharpness / 2) * np.cos(ring.lobes * turn)
    return np.asarray(values)
