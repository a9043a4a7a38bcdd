"""What the brightest points still leave, on scales too fine for side lobes or neighbours to explain."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.maps.bad_pixels import GLITCH_SIGMAS
from pcatde_dist.maps.noise import beam_error_profile
from pcatde_dist.maps.peaks.beams import BRIGHT, FAR_OFF, FoundBeam
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import Beam, ImageBeam
from pcatde_dist.model.optics import in_fwhms, tangents

MOST_POINTS = 12
SHARES = np.append(0, np.geomspace(3e-4, 0.03, 21).round(4))  # of the peak
SMOOTH_SHARE = 0.03  # and what side lobes and faint neighbours may add, which is no finer than the beam
LEAST_LOG_ODDS = 8.0
WING_START, WING_END, FINEST = 0.9, 2.0, 0.75  # FWHMs, and cycles a FWHM
GLITCH_SHARE = 0.7  # of a peak's excess chi-squared, which a blend or a rough source spreads wider


def glitches_on_peaks(band: Band, found: FoundBeam) -> Bools:
    """The fit to a bright and compact peak predicts its pixels far better than their neighbours do."""
    glitches = np.zeros(band.image.shape, bool)
    is_bright = found.peaks.flux * band.beam.peak > BRIGHT * np.nanmedian(band.error)
    for n in np.flatnonzero(is_bright & (np.abs(found.peaks.shape[:, 0]) < FAR_OFF)).tolist():
        stamp = found.stamps[n]
        spikes = _unfitted(band, found, n, stamp.whitened_bins(np.eye(len(stamp.data))))
        spikes /= np.linalg.norm(spikes, axis=0)
        rest = _unfitted(band, found, n, stamp.data)
        gains = (rest @ spikes) ** 2
        if gains[worst := gains.argmax()] > max(GLITCH_SIGMAS**2, GLITCH_SHARE * (rest @ rest - len(rest))):
            glitches[stamp.y[stamp.bins == worst], stamp.x[stamp.bins == worst]] = True
    return glitches


def without_ringing(band: Band, found: FoundBeam) -> Beam:
    """Smooths a beam image's wings, if the points then fit better. Resampling may have left ripples."""
    if not isinstance(beam := band.beam, ImageBeam):
        return beam
    dy, dx = ((np.arange(side) - side // 2) * beam.spacing for side in beam.samples.shape)
    radius = np.hypot(*in_fwhms(beam, dx, dy[:, None]))
    wings = beam.samples * np.sin(np.pi / 2 * np.interp(radius, [WING_START, WING_END], [0, 1])) ** 2
    k = np.hypot(np.fft.rfftfreq(len(dx), beam.spacing), np.fft.fftfreq(len(dy), beam.spacing)[:, None])
    rough = np.fft.irfft2(
        np.fft.rfft2(wings) * (1 - 2 ** -((k * beam.minor_fwhm / FINEST) ** 6)), wings.shape
    )
    smooth = ImageBeam(beam.samples - rough, beam.spacing)
    before, after = (
        sum(rest @ rest for rest in _residuals(replace(band, beam=each), found).values())
        for each in (beam, smooth)
    )
    return smooth if before - after > 2 * LEAST_LOG_ODDS else beam


def beam_error(band: Band, found: FoundBeam) -> float:
    """As a share of the peak. It is the median of the points' own, so that no one of them sets it."""
    log_odds, weights = [], []
    for n, rest in _residuals(band, found).items():
        stamp, peak = found.stamps[n], found.peaks.flux[n] * band.beam.peak
        profile = peak**2 * beam_error_profile(stamp.radius)
        smooth = SMOOTH_SHARE**2 * np.sqrt(np.outer(profile, profile)) * 2 ** (-4 * stamp.squared_distances)
        fine, others = (
            stamp.whitened_bins(stamp.whitened_bins(c).T) for c in (np.diag(profile / stamp.sizes), smooth)
        )
        added, axes = eigh(fine, others + np.eye(len(rest)))
        variances = 1 + np.outer(SHARES**2, added)
        log_odds.append(((rest @ axes) ** 2 * (1 - 1 / variances) - np.log(variances)).sum(1) / 2)
        weights.append(found.peaks.flux[n])
    if not weights:
        return 0.0
    best = int(np.quantile(np.argmax(log_odds, 1), 0.5, method="inverted_cdf", weights=weights))
    return float(SHARES[best]) if np.sum(log_odds, 0)[best] > LEAST_LOG_ODDS else 0.0


def _residuals(band: Band, found: FoundBeam) -> dict[int, Floats]:
    """Whitened, of the brightest points, each with a shape of its own."""
    brightest = np.flatnonzero(found.is_point & (found.peaks.signal_to_noise > BRIGHT))[:MOST_POINTS]
    return {n: _unfitted(band, found, n, found.stamps[n].data) for n in brightest.tolist()}


def _unfitted(band: Band, found: FoundBeam, n: int, whitened: Floats) -> Floats:
    """The part that no change of that peak's flux, place or shape could make."""
    stamp, (x, y) = found.stamps[n], found.peaks.place[n]
    design = stamp.whitened(tangents(band.beam, band.point_response, stamp.x - x, stamp.y - y).T)
    return np.asarray(whitened - design @ np.linalg.lstsq(design, whitened)[0])
