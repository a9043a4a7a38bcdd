"""What a real instrument adds to a mock, and its config does not state."""

from dataclasses import replace

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.mock import FaultSettings
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import band_names
from pcatde_dist.model.optics import reshaped
from pcatde_dist.model.render import render_points


def true_survey(faults: FaultSettings, survey: list[LoadedBand]) -> list[LoadedBand]:
    """With the beams and the offsets through which the sky is really seen."""
    require_names(faults.offsets, band_names(survey), "mock.faults.offsets")
    elongation, angle = -np.log(faults.beam_axis_ratio) / 2, 2 * faults.beam_angle.to_value(u.rad)
    shape = np.array(
        [np.log(faults.beam_width), elongation * np.cos(angle), elongation * np.sin(angle), faults.beam_wings]
    )

    def true(loaded: LoadedBand) -> LoadedBand:
        band, beam = loaded.band, reshaped(loaded.band.beam, shape)
        if band.flux_unit != "mJy":
            beam = beam.times(band.beam.integral / beam.integral)
        offset = [
            loaded.grid.pixels(part, "mock.faults.offsets") for part in faults.offsets.get(band.name, ())
        ]
        return loaded._replace(band=replace(band, beam=beam).shifted(np.array(offset or [0, 0])))

    return list(map(true, survey))


def with_bad_pixels(faults: FaultSettings, loaded: LoadedBand, image: Floats, streams: Streams) -> Floats:
    band = loaded.band
    is_glitch = streams(f"{band.name} glitches").random(image.shape) < faults.glitches
    image = image + faults.strength * band.error * is_glitch
    if faults.negative_sources:
        rng = streams(f"{band.name} negative sources")
        pixels = rng.choice(np.argwhere(band.usable), faults.negative_sources)
        y, x = pixels.T + rng.uniform(-0.5, 0.5, pixels.T.shape)
        image -= render_points(band, x, y, faults.strength * band.error[tuple(pixels.T)] / band.beam.peak)
    if faults.clip is None:
        return image
    return np.minimum(image, loaded.calibration.level(faults.clip, "mock.faults.clip"))
