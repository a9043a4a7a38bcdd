"""The bands, with what their own maps show of their bad pixels, beams and offsets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.config.settings import Settings
from pcatde_dist.maps import bad_pixels
from pcatde_dist.maps.loading import LoadedBand, LoadedBands, load_bands
from pcatde_dist.maps.noise import with_beam_error
from pcatde_dist.maps.peaks.beams import BRIGHT, FoundBeam, find_beam
from pcatde_dist.maps.peaks.offsets import find_offset, offset_sd
from pcatde_dist.maps.peaks.roughness import beam_error, glitches_on_peaks, without_ringing
from pcatde_dist.maps.psf import trim_wings
from pcatde_dist.model.beam import Beam, GaussianBeam
from pcatde_dist.model.flaws import Flaw
from pcatde_dist.model.optics import LOBE_REACH, Optics, lobe_sd, reshaped
from pcatde_dist.model.problem import Template

# Standard deviations of the priors. A beam that is not a Gaussian has its wings already.
WIDTH_SD, ELLIPTICITY_SD, WINGS_SD, KNOWN_WINGS_SD = 0.06, 0.035, 0.3, 0.05
FAINTEST_LOBE = 0.5  # in errors, over all the peaks: a lobe whose prior is narrower is left out
COMPACT = 0.25  # a peak that is wider, in the logarithm, shows nothing of the beam
TEMPLATE_SHARE = 0.05  # of its peak: above that, a dip may be the template's own
DECIMALS = 4  # that are kept, so that another processor's rounding gives the same problem


def measured_bands(settings: Settings) -> LoadedBands:
    """The ideal model takes them as stated."""
    loaded, margin = load_bands(settings)
    if settings.model.ideal:
        return LoadedBands(loaded, margin)
    loaded = [_without_bad_pixels(each) for each in loaded]
    beams = _find_beams(loaded)
    cleaned = list(map(_without_glitches_on_peaks, loaded, beams))
    if any(after is not before for after, before in zip(cleaned, loaded, strict=True)):
        loaded, beams = cleaned, _find_beams(cleaned)
    offsets = [
        find_offset(each.band, beam.peaks, beams[0].peaks)
        if b and beam and beams[0] and each.settings.infer_offset
        else None
        for b, (each, beam) in enumerate(zip(loaded, beams, strict=True))
    ]
    return LoadedBands(list(map(_with_optics, loaded, beams, offsets)), margin)


def without_negative_sources(loaded: LoadedBand, templates: Sequence[Template]) -> LoadedBand:
    if not loaded.settings.find_bad_pixels:
        return loaded
    band, spared = loaded.band, np.zeros(loaded.band.image.shape, bool)
    for image in (np.abs(each.images[band.name]) for each in templates if band.name in each.images):
        spared |= image > TEMPLATE_SHARE * image.max()
    return _without(loaded, bad_pixels.find_negative_sources(band, spared), Flaw.NEGATIVE)


def _without_bad_pixels(loaded: LoadedBand) -> LoadedBand:
    if not loaded.settings.find_bad_pixels:
        return loaded
    glitches = bad_pixels.find_glitches(loaded.band, loaded.saturated)
    clipped = bad_pixels.find_clipped(loaded.band, glitches)
    if clipped.any():  # its rim may have looked like glitches
        loaded = _without(loaded, clipped, Flaw.CLIPPED)
        glitches = bad_pixels.find_glitches(loaded.band, loaded.saturated | clipped)
    return _without(loaded, glitches, Flaw.GLITCH)


def _without_glitches_on_peaks(loaded: LoadedBand, beam: FoundBeam | None) -> LoadedBand:
    if not (beam and loaded.settings.find_bad_pixels):
        return loaded
    band = replace(loaded.band, beam=reshaped(loaded.band.beam, beam.shape))
    return _without(loaded, glitches_on_peaks(band, beam), Flaw.GLITCH)


def _without(loaded: LoadedBand, bad: Bools, flaw: Flaw) -> LoadedBand:
    band = loaded.band
    if not 0 < np.count_nonzero(bad) < np.count_nonzero(band.usable) / 2:
        return loaded
    image, error = (np.where(bad, np.nan, values) for values in (band.image, band.error))
    flaws = np.where(bad, flaw, 0 if band.flaws is None else band.flaws).astype(np.uint8)
    saturated = loaded.saturated | (bad & (flaw != Flaw.NEGATIVE))  # sources may still lie there
    return loaded._replace(band=replace(band, image=image, error=error, flaws=flaws), saturated=saturated)


def _find_beams(loaded: list[LoadedBand]) -> list[FoundBeam | None]:
    """The sharpest band goes first, and what it resolves is no point in the others."""
    found: list[FoundBeam | None] = [None] * len(loaded)
    resolved = np.zeros((2, 0))
    for b in np.argsort([each.band.reference_fwhm for each in loaded], kind="stable"):
        band = loaded[b].band
        found[b] = beam = find_beam(band, _shape_sd(loaded[b]), np.transpose(band.from_reference(*resolved)))
        if beam and "width" in loaded[b].settings.infer_beam:
            is_resolved = ~beam.is_point & (beam.peaks.signal_to_noise > BRIGHT)
            resolved = np.hstack([resolved, band.to_reference(*beam.peaks.place[is_resolved].T)])
    return found


def _shape_sd(loaded: LoadedBand) -> Floats:
    wings = WINGS_SD if isinstance(loaded.band.beam, GaussianBeam) else KNOWN_WINGS_SD
    sds = [
        ("width", WIDTH_SD),
        ("ellipticity", ELLIPTICITY_SD),
        ("ellipticity", ELLIPTICITY_SD),
        ("wings", wings),
    ]
    return np.array([sd * (part in loaded.settings.infer_beam) for part, sd in sds])


def _with_optics(loaded: LoadedBand, beam: FoundBeam | None, offset: Floats | None) -> LoadedBand:
    stated, found, sd, lobe_reach = loaded.band.beam, np.zeros(6), np.zeros(6), 0.0
    peaks: Floats = np.zeros((4, 0))
    if offset is not None:
        found[4:], sd[4:] = offset.round(DECIMALS), offset_sd(loaded.band)
    if beam:
        is_compact = beam.is_point | (beam.peaks.shape[:, 0] < COMPACT)
        peaks = np.vstack([beam.peaks.place.T, beam.peaks.flux, beam.is_point])[:, is_compact]
        peaks = np.array([float(f"{value:.6g}") for value in peaks.ravel()]).reshape(peaks.shape)
        sd *= is_compact.any()
    if beam and beam.is_measured:
        found[:4], sd[:4] = beam.shape.round(DECIMALS), _shape_sd(loaded)
        radii = np.arange(0, LOBE_REACH + 0.1, 0.25) * ("lobes" in loaded.settings.infer_beam)
        signal = np.linalg.norm((beam.peaks.signal_to_noise * beam.peaks.misfit**0.5)[beam.is_point])
        lobe_reach = float(radii[signal * lobe_sd(radii) > FAINTEST_LOBE].max(initial=0))
    x, y, flux, is_point = peaks
    if beam and beam.is_measured:
        loaded = _with_beam(loaded, reshaped(stated, found[:4]), beam)
        growth = 1.0 if loaded.is_per_beam else loaded.band.beam.integral / stated.integral
        loaded, flux = _recalibrated(loaded, growth), growth * flux
    optics = Optics(stated.core, found, sd, lobe_reach, not loaded.is_per_beam, x, y, flux, is_point > 0)
    return loaded._replace(band=replace(loaded.band.shifted(found[4:]), optics=optics))


def _with_beam(loaded: LoadedBand, beam: Beam, found: FoundBeam) -> LoadedBand:
    """And with errors that allow for what the bright points still leave."""
    band, settings, notes = replace(loaded.band, beam=beam), loaded.settings, loaded.notes
    if settings.psf and "lobes" in settings.infer_beam:
        band = replace(band, beam=without_ringing(band, found))
    if settings.beam_error is None and settings.infer_beam and (share := beam_error(band, found)):
        squared, (x, y) = np.zeros(band.image.shape), np.rint(found.peaks.place.T).astype(int)
        pixels = np.ravel_multi_index((y, x), squared.shape, "clip")
        np.add.at(squared.ravel(), pixels, (found.peaks.flux * beam.peak) ** 2)
        error, note = with_beam_error(band.error, squared, beam.fwhm, share)
        band, notes = replace(band, error=error), [*notes, note]
    if band.beam is not loaded.band.beam:
        band = replace(band, beam=trim_wings(band.beam, band.image, band.error))
    return loaded._replace(band=band, notes=notes)


def _recalibrated(loaded: LoadedBand, growth: float) -> LoadedBand:
    """For a beam whose sum has grown by that factor, in a map that gives the flux in each pixel."""
    band, calibration = loaded.band, loaded.calibration
    if band.flux_unit != "mJy":
        return loaded._replace(band=replace(band, beam=band.beam.times(1 / growth)))
    solid_angle = band.solid_angle and growth * band.solid_angle
    band = replace(
        band,
        image=growth * band.image,
        error=growth * band.error,
        jackknife=None if band.jackknife is None else growth * band.jackknife,
        solid_angle=solid_angle,
    )
    calibration = calibration._replace(beam_pixels=growth * calibration.beam_pixels, solid_angle=solid_angle)
    return loaded._replace(band=band, calibration=calibration)
