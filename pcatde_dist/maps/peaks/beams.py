"""A band's beam, from the shapes of its peaks. A blend or a galaxy has a shape of its own, and no say."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.maps.peaks.consensus import Measurements, Others
from pcatde_dist.maps.peaks.stamps import Stamp, find_stamps
from pcatde_dist.model.band import Band
from pcatde_dist.model.optics import WINGS, reshaped, tangents

CLEAR, BRIGHT = 5.0, 15.0  # signal to noise: of a peak that counts, and of one without which no beam changes
SCATTER = np.array([0.01, 0.01, 0.01, 0.05])  # between the shapes of true points
UNKNOWN = np.array([1.0, 1, 1, 5, 100, 100])  # the greatest error of each parameter
PARTS = ([WINGS], [1, 2], [0])  # each stays as stated unless it is clearly not, since a plain beam is faster
ENOUGH_POINTS = 8  # to widen a beam, where most of the bright peaks are wider still
LIMITS = np.array([[-0.4, -0.25, -0.25, -0.5], [0.4, 0.25, 0.25, 1.5]])
FAR_OFF = 0.12  # in the logarithm of the width
CENTERING_STEPS, ROUNDS = 3, 3
OF_POINT = [0, 5, 6]  # among the tangents: flux, x and y


class Peaks(NamedTuple):
    place: Floats  # (peak, axis)
    place_covariance: Floats
    flux: Floats
    signal_to_noise: Floats  # with the errors widened by any misfit
    misfit: Floats  # chi-squared a pixel, and at least 1
    shape: Floats  # (peak, parameter): from the beam with which they were measured
    shape_covariance: Floats


class FoundBeam(NamedTuple):
    shape: Floats  # from the stated one
    stamps: list[Stamp]
    peaks: Peaks
    is_point: Bools

    @property
    def is_measured(self) -> bool:
        return bool((self.peaks.signal_to_noise[self.is_point] > BRIGHT).any())


def find_beam(band: Band, sd: Floats, resolved: Floats) -> FoundBeam | None:
    """`sd` is the prior's, and `resolved` holds places that are known not to be points. None with no peak."""
    if not (stamps := find_stamps(band)):
        return None
    peaks = _measure(band, stamps, np.array([stamp.center for stamp in stamps]), CENTERING_STEPS)
    drift = np.hypot(*(peaks.place - [stamp.center for stamp in stamps]).T)
    kept = np.flatnonzero((peaks.signal_to_noise > CLEAR) & (drift < band.beam.fwhm))
    if not len(kept):
        return None
    stamps, peaks = [stamps[n] for n in kept], Peaks(*(column[kept] for column in peaks))
    may_be_point = (np.linalg.norm(peaks.place[:, None] - resolved, axis=2) > band.beam.fwhm).all(1)

    def measured_with(shape: Floats) -> tuple[Peaks, Measurements]:
        trial = replace(band, beam=reshaped(band.beam, shape))
        again = _measure(trial, stamps, peaks.place, 1) if shape.any() else peaks
        covariances = again.shape_covariance + np.diag(SCATTER**2)
        return again, Measurements(shape + again.shape, covariances, _OTHERS, may_be_point)

    stated = FoundBeam(0 * sd, stamps, peaks, measured_with(0 * sd)[1].near_stated(sd).is_point)
    # A beam that is far off fits every peak poorly, so they are first measured with their typical width.
    typical = np.median(peaks.shape[peaks.signal_to_noise >= min(BRIGHT, peaks.signal_to_noise.max()), 0])
    first = np.array([typical * (abs(typical) > FAR_OFF), 0, 0, 0]).clip(*LIMITS)
    found = measured_with(first)[1].likeliest(sd)
    if not any(map(found.is_significant, PARTS)):
        return stated
    for _ in range(ROUNDS):
        peaks, last = measured_with(found.value.clip(*LIMITS))
        found = last.near(found.value, found.sd)
    is_point = found.is_point
    for part in PARTS:
        if not found.is_significant(part):
            is_free = ~np.isin(range(len(sd)), part)
            found = last.near(found.value * is_free, found.sd * is_free)
    # The smallest of many galaxies would agree with each other too.
    of_bright = is_point[peaks.signal_to_noise > BRIGHT]
    is_shown = of_bright.sum() >= (min(len(of_bright) / 2, ENOUGH_POINTS) if found.value[0] > 0 else 1)
    return (
        FoundBeam(found.value.clip(*LIMITS), stamps, peaks, is_point)
        if is_shown and of_bright.any()
        else stated
    )


def _measure(band: Band, stamps: list[Stamp], places: Floats, steps: int) -> Peaks:
    """Gauss-Newton steps on each peak's place, with its shape to first order."""
    ends = np.cumsum([len(stamp.x) for stamp in stamps])
    for _ in range(steps):
        offsets = np.hstack([[s.x - x, s.y - y] for s, (x, y) in zip(stamps, places, strict=True)])
        columns = np.split(tangents(band.beam, band.point_response, *offsets).T, ends[:-1])
        fits = [_fit(stamp.whitened(each), stamp.data) for stamp, each in zip(stamps, columns, strict=True)]
        peaks = Peaks(*map(np.array, zip(*fits, strict=True)))
        places = places + peaks.place.clip(-band.beam.minor_fwhm / 3, band.beam.minor_fwhm / 3)
    return peaks._replace(place=places)


def _fit(design: Floats, data: Floats) -> tuple[Floats, Floats, float, float, float, Floats, Floats]:
    """A row of `Peaks`, with the step to its place. A poor fit widens the errors."""
    precision, sums = design.T @ design, design.T @ data
    of_point = np.linalg.pinv(precision[np.ix_(OF_POINT, OF_POINT)], hermitian=True)
    flux = max(float(of_point[0] @ sums[OF_POINT]), 1e-3 * of_point[0, 0] ** 0.5)
    covariance = np.linalg.inv(precision + np.diag([0, *(flux * UNKNOWN) ** -2]))
    best = covariance @ sums
    misfit = max(float(np.square(data - design @ best).sum()) / len(data), 1)
    peak = max(best[0], flux / 2)
    best, covariance = best / peak, covariance * misfit / peak**2
    signal_to_noise = flux / (misfit * of_point[0, 0]) ** 0.5
    return best[5:], covariance[5:, 5:], flux, signal_to_noise, misfit, best[1:5], covariance[1:5, 1:5]


def _others() -> Others:
    """A blend is wider along one axis alone, and a galaxy along both. A few peaks are like neither."""
    kinds = [(0.05, np.zeros(4), np.diag([0.3, 0.3, 0.3, 1]) ** 2)]
    for size in (0.06, 0.15, 0.3):
        kinds.append((0.15, np.array([2 * size, 0, 0, 0]), np.diag([0.9 * size] * 3 + [1]) ** 2))
        for angle in np.arange(8) * np.pi / 4:
            along = size * np.array([1, np.cos(angle), np.sin(angle), 0])
            spreads = np.array([0.45 * along, 0.4 * np.array([0, -along[2], along[1], 0]), [0, 0, 0, 0.5]])
            kinds.append((0.5 / 24, along, spreads.T @ spreads))
    return Others(*map(np.array, zip(*kinds, strict=True)))


_OTHERS = _others()
