"""A map's pixels, and where they lie on the sky."""

import re
import warnings
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import PRJ_ZENITHAL, WCS, DistortionLookupTable, Sip

from pcatde_dist.arrays import Floats
from pcatde_dist.config import wcs_header
from pcatde_dist.config.bands import RegionSettings
from pcatde_dist.config.position import Point
from pcatde_dist.errors import InputError
from pcatde_dist.maps.layers import Layer, Window
from pcatde_dist.model.band import Band

SAME_GRID_WITHIN = 0.02  # pixels
PLATE_SOLUTION = "AMDX1"  # a card of the Digitized Sky Survey's, which needs no others of a WCS


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    wcs: WCS | None = None
    given_pixel_size: float | None = None  # arcsec, where there is no WCS
    origin: tuple[int, int] = (0, 0)  # the row and column of its first pixel in the file

    @classmethod
    def of_layer(cls, layer: Layer) -> "Grid":
        hdus = layer.file.hdus if layer.file else None
        found = (read_wcs(header, layer.label, hdus) for header in layer.headers)
        return cls(layer.shape, next((wcs for wcs in found if wcs is not None), None))

    @classmethod
    def of_band(cls, band: Band) -> "Grid":
        wcs = read_wcs(fits.Header.fromstring(band.wcs), band.name) if band.wcs else None
        return cls(band.image.shape, wcs, band.pixel_size)

    @property
    def window(self) -> Window:
        """This grid's part of its file."""
        (row, column), (rows, columns) = self.origin, self.shape
        return slice(row, row + rows), slice(column, column + columns)

    @property
    def middle(self) -> tuple[float, float]:
        return (self.shape[1] - 1) / 2, (self.shape[0] - 1) / 2

    @property
    def header(self) -> str | None:
        return None if self.wcs is None else str(wcs_header.to_header(self.wcs).tostring())

    @property
    def projection(self) -> str | None:
        """Such as "SIN", which also stands for the older NCP."""
        return None if self.wcs is None else str(self.wcs.wcs.cel.prj.code)

    @property
    def is_zenithal(self) -> bool:
        return self.wcs is not None and self.wcs.wcs.cel.prj.category == PRJ_ZENITHAL

    @cached_property
    def pixel_size(self) -> float | None:
        """In arcsec: the side of a square with the middle pixel's area."""
        if self.wcs is None:
            return self.given_pixel_size
        return float(f"{np.sqrt(abs(np.linalg.det(self.tangent()))):.9g}")

    def tangent(self, at: tuple[float, float] | None = None, icrs: bool = False) -> Floats:
        """Takes a small step (x, y) to arcsec (east, north), in the map's own frame unless `icrs`.

        With no WCS, north is up and east is left.
        """
        if self.wcs is None:
            return np.diag([-1.0, 1.0]) * (self.given_pixel_size or 1.0)
        x, y = at or self.middle
        places = self.wcs.pixel_to_world(x + np.array([0, 1, 0, -1, 0]), y + np.array([0, 0, 1, 0, -1]))
        sphere = (places.icrs if icrs else places).spherical
        axes, vectors = sphere[0].unit_vectors(), sphere.to_cartesian()
        offsets = np.array([vectors.dot(axes[name]).value for name in ("lon", "lat")]) * u.rad.to(u.arcsec)
        return np.asarray((offsets[:, 1:3] - offsets[:, 3:]) / 2)

    def pixels(self, length: u.Quantity, key: str) -> float:
        if length.unit.is_equivalent(u.pix):
            return float(length.to_value(u.pix))
        if (size := self.pixel_size) is None:
            raise InputError(f'{key}: the map has no WCS; give this in "pix", or set the band\'s pixel_size')
        return float(length.to_value(u.arcsec)) / size

    def scale_to(self, other: "Grid") -> float:
        """The side of one of these pixels, in the other grid's."""
        return (
            1.0 if self.wcs is None or other.wcs is None else (self.pixel_size or 1) / (other.pixel_size or 1)
        )

    def locate(self, point: Point, key: str) -> tuple[float, float]:
        if point.frame == "pix":
            return point.first - self.origin[1], point.second - self.origin[0]
        if self.wcs is None:
            raise InputError(f'{key}: the map has no WCS; give this as "X Y pix"')
        x, y = self.pixels_of(SkyCoord(point.first, point.second, unit="deg", frame=point.frame))
        if not np.isfinite(x + y):
            raise InputError(f"{key}: {point} is far outside the map")
        return float(x), float(y)

    def pixels_of(self, places: SkyCoord) -> tuple[Floats, Floats]:
        """NaN where there is none. Far outside the frame, undoing a distortion can land anywhere."""
        assert self.wcs is not None and self.pixel_size is not None
        with warnings.catch_warnings(action="ignore"):
            x, y = self.wcs.world_to_pixel(places)
            missed = self.wcs.pixel_to_world(x, y).separation(places).arcsec > 0.1 * self.pixel_size
        return np.where(missed, np.nan, x), np.where(missed, np.nan, y)

    def to(self, other: "Grid", x: Any, y: Any) -> tuple[Floats, Floats]:
        """These pixel coordinates on the other grid. Files with no WCS share one grid."""
        x, y = np.asarray(x, float), np.asarray(y, float)
        if self.wcs is None or other.wcs is None:
            return x + self.origin[1] - other.origin[1], y + self.origin[0] - other.origin[0]
        with warnings.catch_warnings(action="ignore"):
            to_x, to_y = other.wcs.world_to_pixel(self.wcs.pixel_to_world(x, y))
        return np.asarray(to_x), np.asarray(to_y)

    def lattice(self, border: float = 0.0, count: int = 15) -> tuple[Floats, Floats]:
        """Points spread over the frame, and `border` pixels past it."""
        rows, columns = (np.linspace(-0.5 - border, side - 0.5 + border, count) for side in self.shape)
        x, y = np.meshgrid(columns, rows)
        return x.ravel(), y.ravel()

    def matches(self, other: "Grid") -> bool:
        x, y = self.lattice(count=3)
        shift = np.abs(np.subtract(self.to(other, x, y), (x, y))).max()
        return self.shape == other.shape and bool(shift < SAME_GRID_WITHIN)

    def cut(self, x: tuple[float, float], y: tuple[float, float]) -> "Grid | None":
        """The pixels whose centres lie in these half-open ranges, or None."""
        if np.isnan([x, y]).any():
            return None
        rows, columns = (
            slice(*np.ceil(np.clip(np.round(span, 3), 0, side)).astype(int).tolist())
            for span, side in zip((y, x), self.shape, strict=True)
        )
        if rows.stop <= rows.start or columns.stop <= columns.start:
            return None
        return self._moved(rows.start, columns.start, (rows.stop - rows.start, columns.stop - columns.start))

    def padded(self, border: int) -> "Grid":
        return self._moved(-border, -border, tuple(side + 2 * border for side in self.shape))

    def at_tangent_point(self) -> "Grid":
        """One pixel, on the reference point."""
        assert self.wcs is not None
        column, row = self.wcs.wcs.crpix - 1
        wcs = _shifted(self.wcs, column, row)
        if abs(wcs.wcs.crval[wcs.wcs.lat]) > 90 - 1e-6:  # a pole has no north, so the axes stand for it
            wcs.wcs.crval, wcs.wcs.lonpole, wcs.wcs.latpole = (0, 0), 180, 0
        return Grid((1, 1), wcs)

    def cutout(self, region: RegionSettings, reference: "Grid") -> "Grid | None":
        """A region given in pixels is in those of the reference band's file."""
        center = reference.locate(region.center, "region.center")
        x, y = map(float, reference.to(self, *center))
        if not np.isfinite(x + y):
            return None
        there, here = reference._pixel_at(*center), self._pixel_at(x, y)  # the scale varies over a wide map
        halves = [there.pixels(side, "region.size") * there.scale_to(here) / 2 for side in region.size]
        return self.cut((x - halves[0], x + halves[0]), (y - halves[-1], y + halves[-1]))

    def _pixel_at(self, x: float, y: float) -> "Grid":
        row, column = np.clip([y, x], 0, np.subtract(self.shape, 1)).astype(int).tolist()
        return self._moved(row, column, (1, 1))

    def _moved(self, row: int, column: int, shape: tuple[int, ...]) -> "Grid":
        wcs = None if self.wcs is None else _shifted(self.wcs, column, row)
        return replace(self, shape=shape, wcs=wcs, origin=(self.origin[0] + row, self.origin[1] + column))


def read_wcs(header: fits.Header, label: str, hdus: fits.HDUList | None = None) -> WCS | None:
    """The two sky axes, or None where the header has none. `hdus` holds any distortion tables."""
    if not any(key in header for key in ("CTYPE1", "CTYPE2", PLATE_SOLUTION)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            header = header.copy()
            for key in {"CUNIT1", "CUNIT2"} & set(header):
                header[key] = re.sub("^deg.*", "deg", str(header[key]).lower())
            # wcslib needs this card before a plate solution, and fails on it anywhere else.
            plate = header.pop("PLATEID", "none")
            if PLATE_SOLUTION in header:
                header.insert(0, ("PLATEID", str(plate)))
            tables = wcs_header.unpack_tables(header) or hdus
            wcs = WCS(header, tables, naxis=2)
            if not wcs.has_celestial:
                return None
            if not any(
                key in header for key in ("CDELT1", "CD1_1", "CD1_2", "PC1_1", "PC1_2", PLATE_SOLUTION)
            ):
                raise ValueError("it has no pixel scale")
            wcs.pixel_shape = None
            # astropy would take ecliptic axes for equatorial ones.
            if wcs.wcs.lngtyp not in ("RA", "GLON") or not isinstance(wcs.pixel_to_world(0, 0), SkyCoord):
                raise ValueError("its frame is not equatorial or Galactic; reproject the map")
    except (ValueError, KeyError, MemoryError, RuntimeError, zlib.error, fits.VerifyError) as error:
        raise InputError(f"{label}: cannot use its WCS: {str(error).strip().splitlines()[-1]}") from None
    return wcs


def _shifted(wcs: WCS, columns: float, rows: float) -> WCS:
    moved = wcs.deepcopy()
    moved.wcs.crpix = wcs.wcs.crpix - (columns, rows)
    if (sip := wcs.sip) is not None:
        moved.sip = Sip(sip.a, sip.b, sip.ap, sip.bp, sip.crpix - (columns, rows))
    for name in wcs_header.TABLES:
        if (table := getattr(wcs, name)) is not None:
            origin = tuple(table.crval - (columns, rows))
            setattr(moved, name, DistortionLookupTable(table.data, table.crpix, origin, table.cdelt))
    return moved
