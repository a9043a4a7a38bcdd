"""A band's offset against the first, from the places of the peaks that both show."""

import numpy as np
from scipy.ndimage import map_coordinates

from pcatde_dist.arrays import Floats
from pcatde_dist.maps.peaks.beams import Peaks
from pcatde_dist.maps.peaks.consensus import UNLUCKY_VARIANCE, Measurements, Others
from pcatde_dist.maps.peaks.stamps import peak_heights
from pcatde_dist.model.band import Band

SCATTER = 0.015  # of the FWHM, between the offsets of true points
MATCH_SDS, MISMATCH_SDS = 3.0, 2.5  # of the prior: how far a partner may be, and how far a false one is


def offset_sd(band: Band) -> float:
    """Of the prior, in the band's pixels."""
    return max(1.2, 0.3 * band.beam.fwhm)


def find_offset(band: Band, peaks: Peaks, of_first: Peaks) -> Floats | None:
    """Zero where the stated place is likelier to be right, and None where the bands share no peak."""
    sd = np.full(2, offset_sd(band))
    apart = peaks.place[:, None] - np.transpose(band.from_reference(*of_first.place.T))
    distance = np.linalg.norm(apart, axis=2)
    own = np.flatnonzero(distance.min(1) < MATCH_SDS * sd[0])
    if not len(own):
        return None
    partner, scale = distance.argmin(1)[own], band.from_reference.jacobian(*of_first.place.mean(0))
    covariances = peaks.place_covariance[own] + scale @ of_first.place_covariance[partner] @ scale.T
    covariances += np.eye(2) * (SCATTER * band.beam.fwhm) ** 2
    mismatches = Others(np.ones(1), np.zeros((1, 2)), np.diag(MISMATCH_SDS * sd)[None] ** 2)
    found = Measurements(apart[own, partner], covariances, mismatches, np.ones(len(own), bool)).likeliest(sd)
    # A lone peak may be a blend, which no other can show up.
    caution = 1 + (UNLUCKY_VARIANCE - 1) / max(found.is_point.sum(), 1) ** 2
    is_real = found.is_significant([0, 1], caution) and _lines_up(band, of_first, found.value)
    return found.value * is_real


def _lines_up(band: Band, of_first: Peaks, offset: Floats) -> bool:
    """Whether the band shows the first one's peaks better at that offset than where they are stated to be.

    Peaks that the first band does not see are matched to others, and a few may agree by chance.
    """
    places, heights = np.array(band.from_reference(*of_first.place.T)), np.nan_to_num(peak_heights(band))
    stated, shifted = (map_coordinates(heights, at[::-1]) for at in (places, places + offset[:, None]))
    return bool(of_first.flux @ (shifted - stated) > 0)
