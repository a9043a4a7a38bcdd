"""How faint a point source a map can show, before anything is known of its noise."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter
from scipy.signal import fftconvolve

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.maps.noise import robust_rms
from pcatde_dist.model.band import Band
from pcatde_dist.model.images import LocalMean, cells

# Of a Gaussian less a wider one, in the beam's own.
FILTER_WIDTHS = ((1, 4), (1, 2), (0.7, 1), (0.5, 0.7), (0.35, 0.5))
CLEAR_SIGMAS, GAIN, ROUNDS = 2.5, 0.5, 16
CELL_FWHMS, QUIET = 6, 25  # the percentile of the cells that counts, so that quiet sky sets the depth
WIDEST = 256  # pixels that are looked at, along each axis


def point_scatter(band: Band) -> float:
    """Of the flux that a simple filter reads, once the clear peaks are taken off; zero with too few pixels.

    It holds the noise, the fainter sources and any cloud. The filter is whichever scatters least.
    """
    image = band.image[fullest_part(band.usable, WIDEST)]
    usable, sigma = np.isfinite(image), np.sqrt(band.beam.core.diagonal()[::-1])
    offsets = np.arange(-(reach := int(16 * sigma.max())), reach + 1.0)
    source = band.point_response(offsets, offsets[:, None])
    widths = {width for pair in FILTER_WIDTHS for width in pair}
    windows = {width: LocalMean(usable, width * sigma) for width in widths}
    peaks = {width: gaussian_filter(source, width * sigma)[reach, reach] for width in widths}

    def fluxes(rest: Floats) -> Floats:
        means = {width: window(rest) for width, window in windows.items()}
        read = [
            (means[inner] - means[outer]) / (peaks[inner] - peaks[outer]) for inner, outer in FILTER_WIDTHS
        ]
        centered: list[Floats] = [usable * (flux - np.median(flux[usable])) for flux in read]
        return min(centered, key=lambda flux: robust_rms(flux[usable]))

    rest = np.nan_to_num(image - np.nanmedian(image))
    for _ in range(ROUNDS):
        flux = fluxes(rest)
        is_peak = (flux == maximum_filter(flux, 3)) & (flux > CLEAR_SIGMAS * robust_rms(flux[usable]))
        rest -= fftconvolve(GAIN * flux * is_peak, source, "same")
    flux, side = np.where(usable, fluxes(rest), np.nan), round(CELL_FWHMS * band.beam.fwhm)
    parts = list(cells(flux, *(length // side for length in flux.shape)))
    fullest = max(map(len, parts))
    return float(np.percentile([robust_rms(part) for part in parts if len(part) >= fullest / 2], QUIET))


def fullest_part(usable: Bools, side: int) -> tuple[slice, slice]:
    """A square that holds about the most usable pixels."""

    def best(counts: Floats) -> slice:
        start = int(np.convolve(counts, np.ones(min(side, len(counts))), "valid").argmax())
        return slice(start, start + side)

    rows = best(usable.sum(1))
    return rows, best(usable[rows].sum(0))
