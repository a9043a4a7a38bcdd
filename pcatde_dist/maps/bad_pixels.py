"""Pixels that no sky of positive sources can explain: glitches, clipped cores and negative sources."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.maps.noise import robust_rms, white_noise
from pcatde_dist.model.band import Band
from pcatde_dist.model.images import LocalMean, nearest_outside
from pcatde_dist.model.optics import in_fwhms

SIDE, WIDE = 5, 9  # of the pixels that predict the middle one, and of those that show how bright the sky is
GLITCH_SIGMAS, SUSPECT_SIGMAS, MOST_SUSPECTS, ROUNDS = 6.0, 3.0, 20_000, 12
NARROWEST = 0.75  # of the stated beam: the sharpest that a real source could be
SKY_SHARE = 1 / 3  # of their range: the sky's rms, at which no lone source is a surprise of over 4 sigma
ROUGHNESS = 0.02  # of the range of those pixels, by which each may differ from any beam
TYPICAL_CONTRAST = 15.0  # that range over the noise, for the first look

PLATEAU_SIGMAS, FLATNESS, PLATEAU_SHARE, WIDEST_PLATEAU = 50.0, 0.02, 0.2, 30.0

NEGATIVE_SIGMAS, MOST_NEGATIVE, FLOOR_ROUNDS = 6.0, 500, 3
SMOOTHING = 0.6  # of the beam's width
RIM, AROUND, WIDEST_HOLE = (1.1, 1.5), 4.0, 3.0  # FWHMs


def find_glitches(band: Band, saturated: Bools) -> Bools:
    """Pixels that their neighbours cannot predict, whatever sky lies behind the beam.

    Beside a saturated core they tell nothing, since the source in it may have any flux.
    """
    is_tested = band.usable & ~ndimage.maximum_filter(saturated, SIDE)
    white, found = white_noise(band.image, band.error), np.zeros(band.image.shape, bool)
    y, x = np.indices((SIDE, SIDE), float).reshape(2, -1)
    sharpest = 2 ** (
        -4 * np.square(in_fwhms(band.beam, x - x[:, None], y - y[:, None])).sum(0) / NARROWEST**2
    )
    # A source lifts more pixels than a track across the patch does, to at least this share of its peak.
    sky, lifted = sharpest**0.5 + 1, max(np.sort(sharpest[SIDE**2 // 2])[-WIDE - 1], 1e-9)
    suspects, half = _suspects(band, white, sky), WIDE // 2
    padded = np.pad(band.image, half, constant_values=np.nan)
    values, errors = (sliding_window_view(each, (WIDE, WIDE)) for each in (padded, np.pad(white, half)))
    for _ in range(ROUNDS):
        at, sigmas = tuple(suspects[is_tested[tuple(suspects.T)]].T), np.zeros(found.shape)
        sigmas[at] = _surprise(values[at], errors[at], sky, lifted)
        worst = (sigmas > GLITCH_SIGMAS) & (sigmas == ndimage.maximum_filter(sigmas, 3))
        if not worst.any():
            break
        found |= worst
        padded[half:-half, half:-half][worst] = np.nan
        suspects = np.argwhere(ndimage.maximum_filter(worst, SIDE) & ~found)
    return found


def _suspects(band: Band, white: Floats, sky: Floats) -> Ints:
    """A first look, with one filter for every pixel."""
    image = band.image[nearest_outside(~band.usable)] - np.nanmedian(band.image)
    precision = np.linalg.inv(TYPICAL_CONTRAST**2 * sky + np.eye(SIDE**2))[SIDE**2 // 2]
    off = ndimage.correlate(image, precision.reshape(SIDE, SIDE), mode="nearest") / precision.max() ** 0.5
    spread = ndimage.maximum_filter(image, SIDE) - ndimage.minimum_filter(image, SIDE)
    sigmas = np.nan_to_num(np.abs(off) / np.hypot(white, ROUGHNESS * spread))
    suspects = np.argwhere(sigmas > SUSPECT_SIGMAS)
    return suspects[np.argsort(-sigmas[tuple(suspects.T)], kind="stable")[:MOST_SUSPECTS]]


def _surprise(patches: Floats, errors: Floats, sky: Floats, lifted: float) -> Floats:
    """How many standard deviations the middle of each patch is from what the pixels round it predict."""
    patches, near = (
        patches - np.nanmedian(patches, (1, 2), keepdims=True),
        slice((WIDE - SIDE) // 2, (WIDE + SIDE) // 2),
    )
    values, errors = (each[:, near, near].reshape(-1, SIDE**2) for each in (patches, errors))
    brightest = np.sort(np.abs(np.nan_to_num(patches)).reshape(-1, WIDE**2))[:, -WIDE - 1] / lifted
    spread, known = np.minimum(np.nanmax(np.abs(values), 1), brightest)[:, None], np.isfinite(values)
    variances = np.where(known, errors**2 + (ROUGHNESS * spread) ** 2, 1)
    covariances = (SKY_SHARE * spread[..., None]) ** 2 * sky * known[:, None] * known[..., None]
    covariances += variances[..., None] * np.eye(SIDE**2)
    rows = np.linalg.solve(covariances, np.eye(SIDE**2)[SIDE**2 // 2])
    return np.asarray(np.abs((rows * np.nan_to_num(values)).sum(1)) / rows[:, SIDE**2 // 2] ** 0.5)


def find_clipped(band: Band, glitches: Bools) -> Bools:
    """The flat tops of sources, at the map's highest value. A glitch may lie above that, or be in one."""
    image, white = band.image, float(np.nanmedian(white_noise(band.image, band.error)))
    top = float(np.nanmax(image[~glitches]))
    height = top - float(np.nanmedian(image))
    if height < PLATEAU_SIGMAS * white / 2:
        return np.zeros(image.shape, bool)
    # Noise never repeats the highest value. A flat field spreads it, and then the shape must tell.
    if np.count_nonzero(image == top) > 1 and robust_rms(np.diff(image)) > 0.1 * white:
        return np.asarray(image == top)
    flat = np.abs(image - top) < max(FLATNESS * height, 3 * white)
    sources, _ = ndimage.label(image > top - height / 2)
    areas, flat_areas, inner = (
        np.bincount(sources.ravel(), each.ravel())
        for each in (sources > 0, flat, ndimage.binary_erosion(flat))
    )
    is_clipped = (
        (inner > 0) & (flat_areas > PLATEAU_SHARE * areas) & (areas < WIDEST_PLATEAU * band.beam.fwhm**2)
    )
    return np.asarray(flat & is_clipped[sources] & (height > PLATEAU_SIGMAS * white))


def find_negative_sources(band: Band, spared: Bools) -> Bools:
    """The pixels under each dip that is as narrow as the beam, and far deeper than the sky's own."""
    usable, sigma = band.usable, np.sqrt(band.beam.core.diagonal()[::-1])
    image, window = np.nan_to_num(band.image - np.nanmedian(band.image)), LocalMean(usable, SMOOTHING * sigma)
    smooth = np.where(usable, window(image), np.nan)
    wide = LocalMean(usable, 4 * sigma)
    floor = wide(image)
    for _ in range(FLOOR_ROUNDS):  # sources must not lift it
        floor = wide(np.fmin(smooth, floor + _lower_side((smooth - floor)[usable])[1]))
    contrast = np.nan_to_num(smooth - floor)
    white = window(np.nan_to_num(white_noise(band.image, band.error)))
    typical = max(_lower_side(contrast[usable])[1], band.flux_noise * band.beam.peak / 100)
    least = typical * (white / np.median(white[usable])).clip(1)
    is_dip = (contrast == ndimage.minimum_filter(contrast, 3)) & (contrast < -0.7 * NEGATIVE_SIGMAS * least)
    dips = np.argwhere(is_dip & ~spared)

    reach, found = int(AROUND * band.beam.fwhm), np.zeros(image.shape, bool)
    step_y, step_x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    radius = np.hypot(*in_fwhms(band.beam, step_x, step_y))
    near = sliding_window_view(np.pad(smooth, reach, constant_values=np.nan), radius.shape)
    for y, x in dips[np.argsort(contrast[tuple(dips.T)], kind="stable")[:MOST_NEGATIVE]]:
        known = np.isfinite(near[y, x]) & (radius > RIM[0])
        rim, around = near[y, x][known & (radius < RIM[1])], near[y, x][known & (radius < AROUND)]
        if not len(rim):
            continue
        level, scatter = _lower_side(around)
        depth, scatter = level - smooth[y, x], max(scatter, least[y, x])
        if depth > NEGATIVE_SIGMAS * scatter and level - rim.min() < depth / 2:
            hole = radius <= min(band.beam.reach(scatter / depth / 2) / band.beam.fwhm + 0.2, WIDEST_HOLE)
            rows, columns = y + step_y[hole], x + step_x[hole]
            inside = (rows >= 0) & (rows < len(found)) & (columns >= 0) & (columns < image.shape[-1])
            found[rows[inside], columns[inside]] = True
    return np.asarray(found & usable)


def _lower_side(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation of a Gaussian with the same lower tail, which sources spare."""
    low, high = np.quantile(values, [0.067, 0.309])  # 1.5 and 0.5 standard deviations under its mean
    return float(1.5 * high - 0.5 * low), float(high - low)
