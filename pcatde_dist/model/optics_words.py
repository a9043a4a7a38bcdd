"""A band's beam and offset as they were found, beside the stated ones, in words."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.optics import OFFSET, SHAPE, WINGS, stretch


def describe_optics(band: Band, draws: Floats | None = None) -> list[str]:
    """`draws` are of its parameters. Without them, it gives what was found before the run."""
    if not (optics := band.optics):
        return []
    values = optics.found[None] if draws is None else draws
    scale, unit = (band.pixel_size, "arcsec") if band.pixel_size else (1.0, "pixels")

    def axes(parameters: Floats) -> Floats:
        beam = GaussianBeam(stretch(parameters) @ optics.stated_core @ stretch(parameters))
        return np.array([scale * beam.fwhm, scale * beam.minor_fwhm])

    stated = "{:.4g} by {:.4g}".format(*axes(0 * optics.found))
    points = np.count_nonzero(optics.is_point)
    lines = [f"beam kept as stated, {stated} {unit}"]
    if optics.sd[SHAPE].any():
        # The axes are those of the mean shape, since each draw's own would be apart by its noise alone.
        errors = values[:, 0].std() * (mean := axes(values.mean(0)))
        found = " by ".join(map(_with_error, mean, errors))
        wings = _with_error(values[:, WINGS].mean(), values[:, WINGS].std())
        lines = [f"beam found {found} {unit}, stated {stated}; wings {wings}; point sources used: {points}"]
    if optics.sd[OFFSET].any():
        x, y = map(_with_error, values[:, OFFSET].mean(0), values[:, OFFSET].std(0))
        lines.append(f"offset found {x} pixels along x and {y} along y, from the stated place")
    return lines


def _with_error(value: float, error: float) -> str:
    if not error > 1e-6 * abs(value):
        return f"{value + 0:.4g}"
    places = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{value:.{places}f} +- {error:.{places}f}"
