"""A band's error map: given, found in its file, or estimated."""

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.errors import InputError
from pcatde_dist.maps.calibration import Calibration
from pcatde_dist.maps.layers import Layer
from pcatde_dist.model.beam import Beam

POWERS = {"error": 1, "variance": 2, "weight": -2}  # of the error, in each kind of plane
NO_NOISE = 0.02  # of the stated error: a map that scatters less is a model, and its errors are taken as given
_NORMAL_QUARTILE = 0.6744898
_FEWEST_SAMPLES = 25
_BEAM_ERROR_REACH = 6  # FWHMs


def plane_errors(
    layer: Layer, values: Floats, kind: str, image_unit: u.UnitBase, settled: bool, calibration: Calibration
) -> Floats:
    """From an error, variance or weight plane, which is in the image's unit unless it names its own.

    With `settled`, the config has given the unit, and headers are not asked.
    """
    power = POWERS[kind]
    if kind == "error" and str(layer.card("UTYPE")) in ("VarianceUncertainty", "InverseVariance"):
        power = 2 if layer.card("UTYPE") == "VarianceUncertainty" else -2  # as astropy's CCDData writes them
    unit = image_unit
    if not settled and (named := layer.units(own=True)) and named[0] != u.one:
        unit = named[0]
        if isinstance(unit, str) or named[1:]:
            raise InputError(
                f"{layer.label}: its unit {' and '.join(repr(str(each)) for each in named)} is unclear; "
                f"set {calibration.key}.unit, which then holds for the image and its {kind}"
            )
        if power != 1 and unit != image_unit:  # a header copied from the image keeps the image's unit
            unit = unit ** (1 / power)
    with np.errstate(divide="ignore", over="ignore"):
        error = np.where(values > 0, values, np.nan) ** (1 / power)
        return np.asarray(error * calibration.factor(unit, layer.label))


def floor_errors(error: Floats, coverage: Floats) -> tuple[Floats, int]:
    """Raises errors to what their coverage implies, and counts them.

    An archive error is the scatter of the few samples in a pixel, so by chance it can be near zero.
    """
    covered = np.isfinite(error) & (coverage > 0)
    if not covered.any():
        return error, 0
    deep = covered & (coverage >= np.median(coverage[covered]))
    per_sample = np.median(error[deep] * np.sqrt(coverage[deep]))
    floor = per_sample / np.sqrt(np.where(covered, coverage, np.inf))
    return np.maximum(error, floor), int(np.count_nonzero(error < floor * (1 - 1e-6)))


def beam_error_profile(radius: Floats) -> Floats:
    """The variance of a beam's error against that at its centre, at a radius in FWHMs."""
    return 1 / (1 + radius**2)


def with_beam_error(error: Floats, squared_peaks: Floats, fwhm: float, share: float) -> tuple[Floats, str]:
    """The errors with what those peaks leave if the beam's centre is wrong by `share` of its own, and a note.

    Without this, the fit mends a bright source's misfit with a crowd of false neighbours.
    """
    from scipy.signal import fftconvolve

    offsets = _near_peak(fwhm)
    profile = beam_error_profile(np.hypot(offsets, offsets[:, None]) / fwhm)
    added = share * np.sqrt(fftconvolve(squared_peaks, profile, mode="same").clip(0))
    return np.hypot(error, added), (
        f"beam_error = {share:g} of the peak: near bright sources it raises "
        f"{np.count_nonzero(added > 0.46 * error):,} errors by over a tenth"
    )


def as_squared_peaks(image: Floats, beam: Beam) -> Floats:
    """Taking all that is above the median for point sources."""
    offsets, sources = _near_peak(beam.fwhm), np.nan_to_num(image - np.nanmedian(image)).clip(0)
    return np.asarray(sources**2 / np.sum((beam(offsets, offsets[:, None]) / beam.peak) ** 2))


def _near_peak(fwhm: float) -> Floats:
    reach = np.ceil(_BEAM_ERROR_REACH * fwhm)
    return np.arange(-reach, reach + 1)


def estimate_errors(image: Floats, coverage: Floats | None, key: str) -> Floats:
    depth = np.ones_like(image) if coverage is None else np.sqrt(np.where(coverage > 0, coverage, np.nan))
    if not (scatter := pixel_scatter(image, depth)) > 0:
        raise InputError(f'{key}: no error map, and no noise to measure; set {key}.error, as in "1 mJy/beam"')
    return np.asarray(scatter / depth)


def pixel_scatter(image: Floats, scale: Floats) -> float:
    """The white noise times `scale`, from second differences along both axes, which beams barely reach."""
    return robust_rms(np.diff(np.diff(image, 2, axis=0), 2, axis=1) / 6 * scale[1:-1, 1:-1])


def white_noise(image: Floats, error: Floats) -> Floats:
    """The errors, scaled to the scatter between neighbouring pixels. A map with none keeps them."""
    scale = pixel_scatter(image, 1 / error)
    return error * (scale if scale > NO_NOISE else 1)


def beam_scatter(image: Floats, fwhm: float) -> float:
    """The fluctuation between places two beams apart: noise and confusion, but little diffuse emission."""
    lag = max(round(2 * fwhm), 1)
    return robust_rms((image[:, lag:] - image[:, :-lag]) / np.sqrt(2))


def robust_rms(values: Floats) -> float:
    """Zero where there are too few values to tell."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.median(sizes)) / _NORMAL_QUARTILE if sizes.size >= _FEWEST_SAMPLES else 0.0
