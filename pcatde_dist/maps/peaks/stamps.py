"""A band's brightest peaks, each with the pixels around it and the covariance of all else that they hold."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.ndimage import maximum_filter
from scipy.optimize import nnls
from scipy.sparse import csr_array

from pcatde_dist.arrays import Floats
from pcatde_dist.maps.depth import fullest_part
from pcatde_dist.maps.noise import robust_rms, white_noise
from pcatde_dist.model.band import Band
from pcatde_dist.model.images import LocalMean
from pcatde_dist.model.optics import in_fwhms

FILTER_WIDTHS = (0.7, 1.6)  # of a Gaussian less a wider one, in the beam's own
PEAK_SIGMAS = 4.0
FEWEST_PEAKS, MOST_PEAKS, MOST_AREA = 8, 60, 2500  # that are used; and their square FWHMs, in pixels
RADIUS, CORE_RADIUS, LEAST_COVERED = 2.5, 1.2, 0.6  # FWHMs; and the share of the core that must be usable
BINS_A_FWHM = 2.5  # at the least
SQUARED_FWHMS = np.array([1, 2, 8, 32])  # of the Gaussians whose sum is the sky's covariance
LEAST_WHITE = 0.01  # of the variance at the beam's scale
NEIGHBOR_SHARE = 0.05  # of a peak's flux. A fainter neighbour may be its own side lobe
WIDEST = 512  # pixels that are looked at for the covariance, along each axis


class Stamp:
    """Its covariance has room for any plane, and for each neighbour at about its place."""

    def __init__(self, band: Band, peak: Floats, neighbors: Floats, white: Floats, sky: Floats) -> None:
        """A peak is x, y and height."""
        self.center, reach = peak[:2], int(RADIUS * band.beam.fwhm) + 1
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] + peak[1::-1].astype(int)[:, None, None]
        radius = np.hypot(*in_fwhms(band.beam, x - peak[0], y - peak[1]))
        used = (radius < RADIUS) & (x >= 0) & (y >= 0) & (x < white.shape[1]) & (y < white.shape[0])
        used[used] = np.isfinite(band.image[y[used], x[used]])
        self.is_covered = used[radius < CORE_RADIUS].mean() > LEAST_COVERED
        self.x, self.y = x, y = x[used], y[used]

        side = max(int(band.beam.minor_fwhm / BINS_A_FWHM), 1)
        _, self.bins, sizes = np.unique(y // side * white.shape[1] + x // side, False, True, True)
        self._binning = csr_array((1 / sizes[self.bins], (self.bins, np.arange(len(x)))))
        u, v = in_fwhms(band.beam, self._binning @ x - peak[0], self._binning @ y - peak[1])
        squared = (u - u[:, None]) ** 2 + (v - v[:, None]) ** 2
        covariance = sum(
            part * 2 ** (-4 * squared / each) for part, each in zip(sky, SQUARED_FWHMS, strict=True)
        )
        covariance += np.diag(self._binning @ white[y, x] ** 2 / sizes + LEAST_WHITE * sky[:2].sum())

        free = [peak[2] * term for term in (np.ones(len(u)), u, v)]
        places = in_fwhms(band.beam, *(neighbors[:, :2] - peak[:2]).T)
        for at_u, at_v, height in zip(*places, neighbors[:, 2], strict=True):
            if 0 < np.hypot(at_u, at_v) < RADIUS + 1.5 and height > NEIGHBOR_SHARE * peak[2]:
                du, dv = u - at_u, v - at_v
                core = height * 2 ** (-4 * (du**2 + dv**2))
                free += [core * term for term in (1, 2 * du, 2 * dv, du**2, du * dv, dv**2)]
        # Of each bin: its distance from the peak and the square of that from each other in FWHMs; its pixels.
        self.radius, self.squared_distances, self.sizes = np.hypot(u, v), squared, sizes
        self._root = cholesky(covariance + np.transpose(free) @ np.array(free), True, check_finite=False)
        image = band.image[y, x]
        self.data = self.whitened(image - np.median(image))

    def whitened_bins(self, values: Floats) -> Floats:
        """Of (bin, ...)"""
        return np.asarray(solve_triangular(self._root, values, lower=True, check_finite=False))

    def whitened(self, values: Floats) -> Floats:
        """Of (pixel, ...)"""
        return self.whitened_bins(self._binning @ values)


def find_stamps(band: Band) -> list[Stamp]:
    """Brightest first."""
    peaks, white = _find_peaks(band), white_noise(band.image, band.error)
    most = int(np.clip(MOST_AREA / band.beam.fwhm**2, FEWEST_PEAKS, MOST_PEAKS))
    sky = _sky_variances(band, float(np.nanmedian(white)))
    stamps = (Stamp(band, peak, peaks, white, sky) for peak in peaks[:most])
    return [stamp for stamp in stamps if stamp.is_covered]


def peak_heights(band: Band) -> Floats:
    """About that of a point on each pixel, over the sky around it."""
    image = np.nan_to_num(band.image - np.nanmedian(band.image))
    inner, outer = (_local_mean(band, width) for width in FILTER_WIDTHS)
    return np.asarray((inner(image) - outer(image)) / -np.diff(1 / (1 + np.square(FILTER_WIDTHS))))


def _local_mean(band: Band, width: float) -> LocalMean:
    return LocalMean(band.usable, width * np.sqrt(band.beam.core.diagonal()[::-1]))


def _find_peaks(band: Band) -> Floats:
    """(peak, 3): x, y and about its height. The clearest come first."""
    usable, height, inner = band.usable, peak_heights(band), _local_mean(band, FILTER_WIDTHS[0])
    shallow = (inner(np.nan_to_num(band.error)) / np.nanmedian(band.error)).clip(1)
    clarity = np.where(inner(np.ones(height.shape)) > 0.5, height / shallow, 0)
    least = PEAK_SIGMAS * max(robust_rms(clarity[usable]), 1e-3 * band.flux_noise * band.beam.peak)
    side = 2 * max(int(0.4 * band.beam.minor_fwhm), 1) + 1
    y, x = np.nonzero((clarity == maximum_filter(clarity, side)) & (clarity > least))
    return np.column_stack([x, y, height[y, x]])[np.argsort(-clarity[y, x], kind="stable")]


def _sky_variances(band: Band, white: float) -> Floats:
    """From the median difference between pixels at a few distances, which bright sources barely move."""
    image = band.image[fullest_part(band.usable, WIDEST)]
    lags = np.unique(np.geomspace(1, 3 * band.beam.fwhm, 6).round().astype(int))
    seen = (
        np.array([robust_rms(each[:, n:] - each[:, :-n]) for each in (image, image.T) for n in lags]) ** 2 / 2
    )
    squared = np.square(in_fwhms(band.beam, np.append(lags, 0 * lags), np.append(0 * lags, lags))).sum(0)
    design, scale = 1 - 2 ** (-4 * squared[:, None] / SQUARED_FWHMS), (seen > 0) / (seen + white**2)
    return np.asarray(nnls(design * scale[:, None], (seen - white**2) * scale)[0])
