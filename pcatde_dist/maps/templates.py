"""A template's map as one band sees it: on its pixels, through its beam and the map-maker's filter."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_PIXELS
from pcatde_dist.config.templates import TemplateSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps import profiles
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.layers import Layer
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.optics import ellipse_axes
from pcatde_dist.maps.transfer import read_transfer
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import Beam
from pcatde_dist.model.filters import Transfer
from pcatde_dist.model.images import nearest_outside

_NEGLIGIBLE = 1e-5  # of the beam's peak
_MOST_SAMPLES = 2_000_000  # a profile has a cusp, so it is sampled finer than the pixels while that is cheap


def round_profile(settings: TemplateSettings) -> Callable[[Floats], Floats]:
    if settings.profile == "beta":
        return partial(profiles.beta_model, beta=settings.beta or 1.0)
    return profiles.gnfw if settings.profile == "gnfw" else profiles.gaussian


def _axes(settings: TemplateSettings, key: str, reference: Grid) -> Floats:
    """As `ellipse_axes` gives them, in arcsec."""
    size = reference.pixels(settings.size, f"{key}.size") * (reference.pixel_size or 1)
    angle = 0.0 if settings.angle is None else settings.angle.to_value(u.rad)
    return ellipse_axes(size, size * (settings.axis_ratio or 1), angle)


def place_profile(
    settings: TemplateSettings, key: str, reference: Grid
) -> tuple[tuple[float, float], Floats]:
    """Its centre and its axes, in the reference map's pixels."""
    assert settings.center is not None
    center = reference.locate(settings.center, f"{key}.center")
    return center, np.linalg.solve(reference.tangent(center, icrs=True), _axes(settings, key, reference))


def profile_image(settings: TemplateSettings, key: str, grid: Grid, reference: Grid, band: Band) -> Floats:
    """Peak 1 before the beam. A centre or a size in pixels is in those of `reference`."""
    assert settings.center is not None
    beam, transfer = band.beam, _transfer(settings, key, band)
    border = _border(settings, grid, beam, transfer)
    wide = grid.padded(border)
    x, y = map(float, reference.to(wide, *reference.locate(settings.center, f"{key}.center")))
    if not np.isfinite(x + y):
        raise InputError(f"{key}.center: {settings.center} is far outside the map")
    to_round = np.linalg.solve(_axes(settings, key, reference), wide.tangent((x, y), icrs=True))

    affordable = (n for n in (5, 3) if settings.convolve and n**2 * np.prod(wide.shape) <= _MOST_SAMPLES)
    fine = next(affordable, 1)
    rows, columns = ((np.arange(side * fine) - fine // 2) / fine for side in wide.shape)
    radius = np.hypot(*(row[0] * (columns - x) + row[1] * (rows[:, None] - y) for row in to_round))
    return _observe(round_profile(settings)(radius), border, settings, grid, beam, transfer, fine)


def map_image(settings: TemplateSettings, key: str, layer: Layer, loaded: LoadedBand) -> tuple[Floats, int]:
    """Also counts the usable pixels that the template does not cover, where it is taken as zero."""
    grid, beam, transfer = loaded.grid, loaded.band.beam, _transfer(settings, key, loaded.band)
    border = _border(settings, grid, beam, transfer)
    own = Grid.of_layer(layer)
    if (own.wcs is None or grid.wcs is None) and own.shape != loaded.whole.shape:
        raise InputError(
            f"{layer.label}: with no WCS to go by, it needs the band's shape, {loaded.whole.shape}"
        )
    image = _regrid(layer, own, grid.padded(border))
    uncovered = np.isnan(image) & np.pad(loaded.band.usable, border)
    image[uncovered] = 0
    return _observe(_extend(image), border, settings, grid, beam, transfer), int(np.count_nonzero(uncovered))


def _transfer(settings: TemplateSettings, key: str, band: Band) -> Transfer | None:
    """The template's own filter takes the place of the band's."""
    return read_transfer(settings.transfer, band.pixel_size, key) if settings.transfer else band.transfer


def _border(settings: TemplateSettings, grid: Grid, beam: Beam, transfer: Transfer | None) -> int:
    """The pixels past the frame that the beam and the filter reach in from."""
    beam_reach = int(np.ceil(beam.reach(_NEGLIGIBLE))) if settings.convolve else 0
    return max(beam_reach, min(max(grid.shape) // 2, 500) if transfer else 0)


def _regrid(layer: Layer, own: Grid, target: Grid) -> Floats:
    image = np.full(target.shape, np.nan)
    x, y = target.lattice()
    at = np.array(target.to(own, x, y))
    part = own.cut(*((along.min() - 3, along.max() + 3) for along in at))
    if part is None:
        return image
    if part.shape[0] * part.shape[1] > MAX_PIXELS:
        raise InputError(f"{layer.label}: over the limit of {MAX_PIXELS:,} pixels; bin it")
    values = layer.read(part.window)
    values[~np.isfinite(values)] = np.nan

    shift = at - (x, y)
    if np.abs(shift - np.rint(shift[:, :1])).max() < 1e-3:  # the same pixels: use them as they are
        columns, rows = np.rint(shift[:, 0]).astype(int) - part.origin[::-1]
        if shared := Grid(target.shape).cut(
            (-columns, part.shape[1] - columns), (-rows, part.shape[0] - rows)
        ):
            down, across = shared.window
            image[down, across] = values[
                down.start + rows : down.stop + rows, across.start + columns : across.stop + columns
            ]
        return image

    from reproject import reproject_exact, reproject_interp

    with warnings.catch_warnings(action="ignore"):
        if target.scale_to(own) > 1.5:  # sampling would miss fine structure
            return np.asarray(reproject_exact((values, part.wcs), target.wcs, target.shape)[0])
        smooth, known = (
            reproject_interp((plane, part.wcs), target.wcs, target.shape, order=order)[0]
            for plane, order in ((_extend(values), "bicubic"), (values, "nearest-neighbor"))
        )
    return np.where(np.isnan(known), np.nan, smooth)


def _extend(image: Floats) -> Floats:
    """Each gap takes the nearest value, so that the edge of a template does not darken."""
    gaps = np.isnan(image)
    if gaps.all() or not gaps.any():
        return image
    return np.asarray(image[nearest_outside(gaps)])


def _observe(
    image: Floats,
    border: int,
    settings: TemplateSettings,
    grid: Grid,
    beam: Beam,
    transfer: Transfer | None,
    fine: int = 1,
) -> Floats:
    """From `fine` samples a pixel, on a grid `border` pixels wider than the band's, to the band's pixels."""
    from scipy.fft import fftfreq, irfft2, next_fast_len, rfft2, rfftfreq

    frame = tuple(slice(border * fine + fine // 2, (border + side) * fine, fine) for side in grid.shape)
    if not (settings.convolve or transfer):
        return image[frame]
    shape = [next_fast_len(side, real=True) for side in image.shape]
    spectrum = rfft2(
        np.pad(image, [(0, new - old) for new, old in zip(shape, image.shape, strict=True)], "edge")
    )
    if settings.convolve:
        dy, dx = (fftfreq(side, fine / side) for side in shape)
        reach = np.ceil(beam.reach(_NEGLIGIBLE))
        kernel, near_y, near_x = np.zeros(shape), np.abs(dy) <= reach, np.abs(dx) <= reach
        kernel[np.ix_(near_y, near_x)] = beam(dx[near_x], dy[near_y, None])
        spectrum *= rfft2(kernel / kernel.sum())
    if transfer:
        spectrum *= transfer(rfftfreq(shape[1], 1 / fine), fftfreq(shape[0], 1 / fine)[:, None])
    return np.array(irfft2(spectrum, shape)[frame])
