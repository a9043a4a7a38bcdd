"""A condensed catalogue's columns on the sources' shapes."""

import warnings

import numpy as np
from astropy.table import Column

from pcatde_dist.analysis.tables import column
from pcatde_dist.analysis.tracks import Tracks
from pcatde_dist.arrays import Floats
from pcatde_dist.maps.on_sky import axes_on_sky, size_unit
from pcatde_dist.model.band import Band


def axis_columns(band: Band, major: Floats, minor: Floats, angle: Floats) -> list[Column]:
    unit, origin = size_unit(band), "from the x axis towards y" if band.wcs is None else "east of north"
    return [
        column("major", major, unit, "FWHM along the major axis, before the beam"),
        column("minor", minor, unit, "FWHM along the minor axis, before the beam"),
        column("angle", angle, "deg", f"Of the major axis, {origin}"),
    ]


def shape_columns(band: Band, tracks: Tracks, x: Floats, y: Floats) -> list[Column]:
    """Over the draws in which most of a row's light is resolved. NaN if there are none."""
    is_resolved = tracks.shape[0] > tracks.light / 2
    rows, draws = np.nonzero(is_resolved)
    some, place = np.unique(rows, return_inverse=True)
    spread = np.full((is_resolved.shape[1], len(some), 3), np.nan)
    spread[draws, place] = (tracks.shape[1:, rows, draws] / tracks.light[rows, draws]).T
    major, minor, angle = axes_on_sky(band, x[some], y[some], spread)
    middle = np.angle(np.nansum(np.exp(2j * np.radians(angle)), 0), deg=True) / 2 % 180
    values, errors = np.full((2, 3, len(x)), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # there may be no such row
        values[:, some] = *np.nanmedian([major, minor], 1), middle
        errors[:, some] = np.nanstd([major, minor, (angle - middle + 90) % 180], 1)
    share = is_resolved.sum(1) / np.count_nonzero(tracks.pieces, axis=1).clip(1)
    columns = [column("resolved", share, "", "Probability that it is resolved, if it is there")]
    for each, error in zip(axis_columns(band, *values), errors, strict=True):
        columns += [
            each,
            column(f"{each.name}_err", error, str(each.unit), f"Standard deviation of {each.name}"),
        ]
    return columns
