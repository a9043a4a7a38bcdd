"""What radio and millimetre maps say of their beam and frequency."""

import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.wcs import WCS

from pcatde_dist.config.units import parse_unit
from pcatde_dist.errors import InputError
from pcatde_dist.maps.layers import Layer, reading

_NUMBER = r"\s*([-+]?\d*\.?\d+(?:E[-+]?\d+)?)\s*"
_AIPS_BEAM = re.compile(rf"AIPS\s+CLEAN\s+BMAJ={_NUMBER}BMIN={_NUMBER}BPA={_NUMBER}")


class RestoringBeam(NamedTuple):
    major: float  # all in degrees
    minor: float
    angle: float
    origin: str


def restoring_beam(image: Layer) -> RestoringBeam | None:
    if major := image.number("BMAJ"):
        return RestoringBeam(major, image.number("BMIN") or major, image.number("BPA") or 0.0, "the header")
    return _from_casa_table(image) or _from_aips_history(image)


def observed_frequency(image: Layer) -> u.Quantity | None:
    """That of the plane on its spectral axis, else the rest frequency."""
    for header in image.headers:
        with suppress(ValueError, KeyError, MemoryError), warnings.catch_warnings(action="ignore"):
            wcs = WCS(header.copy())
            wcs.pixel_shape = None  # a plane cut from a cube has more axes in its WCS than in its pixels
            if (axis := wcs.spectral).naxis:
                axis.wcs.sptr("FREQ-???")
                if 0 < (hertz := float(axis.wcs_pix2world([0], 0)[0][0])) < np.inf:
                    return hertz * u.Hz
    rest = image.number("RESTFRQ", "RESTFREQ")
    return rest * u.Hz if rest and rest > 0 else None


def _from_casa_table(image: Layer) -> RestoringBeam | None:
    if image.file is None or "BEAMS" not in image.file.hdus:
        return None
    table, label = image.file.hdus["BEAMS"], f"{image.file.path}[BEAMS]"
    with reading(label):
        usual = {"BMAJ": "arcsec", "BMIN": "arcsec", "BPA": "deg"}
        columns = (
            table.data[name].astype(float) * parse_unit(table.columns[name].unit or unit).to(u.deg)
            for name, unit in usual.items()
        )
        beams = set(zip(*columns, strict=True))
    if len(beams) != 1:
        raise InputError(f"{label}: it has {len(beams)} beams for one plane; set the band's fwhm and angle")
    major, minor, angle = map(float, beams.pop())
    return RestoringBeam(major, minor, angle, "its BEAMS table")


def _from_aips_history(image: Layer) -> RestoringBeam | None:
    """Each export adds a line, so the last one holds."""
    lines = (str(line) for header in image.headers for line in reversed(header.get("HISTORY", ())))
    if found := next(filter(None, map(_AIPS_BEAM.search, lines)), None):
        major, minor, angle = map(float, found.groups())
        return RestoringBeam(major, minor, angle, "its AIPS history")
    return None
