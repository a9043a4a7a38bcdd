"""All the bands of a config, cut out and tied to the reference band."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Bools
from pcatde_dist.config.bands import BandSettings
from pcatde_dist.config.limits import MAX_MARGIN, MAX_PIXELS, MAX_TOTAL_PIXELS
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.units import flux_unit_of
from pcatde_dist.errors import InputError
from pcatde_dist.maps.calibration import Calibration
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.instruments import SPIRE, Channel, Colors, channel_from_name
from pcatde_dist.maps.map_files import MapFiles
from pcatde_dist.maps.reader import BandReader
from pcatde_dist.maps.registration import fit_mapping
from pcatde_dist.model.band import Band


class LoadedBand(NamedTuple):
    band: Band
    grid: Grid
    whole: Grid  # before the cutout
    calibration: Calibration
    channel: Channel | None  # by its header or its name
    settings: BandSettings  # with what was understood filled in
    notes: list[str]
    saturated: Bools  # not usable, though a source is known to lie there
    is_per_beam: bool  # whether a point's peak is its flux, whatever the beam

    @property
    def colors(self) -> Colors | None:
        return self.channel.colors if self.channel else None

    @property
    def wavelength(self) -> float:
        """In micrometres; NaN where it is not known."""
        if self.channel:
            return float(self.channel.wavelength)
        frequency = self.calibration.frequency
        return np.nan if frequency is None else float(frequency.to_value(u.um, u.spectral()))


class LoadedBands(NamedTuple):
    bands: list[LoadedBand]
    margin: u.Quantity  # as given, or else the widest FWHM


def load_bands(settings: Settings) -> LoadedBands:
    if not settings.bands:
        hint = "make its maps with `pcatde mock`" if settings.mock else "give at least one [[bands]] section"
        raise InputError(f"the config has no bands; {hint}")
    file_warnings: list[str] = []
    with MapFiles(file_warnings) as files:
        readers = [BandReader(band, index, files) for index, band in enumerate(settings.bands)]
        _check_together(readers)
        grids = [_cut(reader, readers[0], settings) for reader in readers]
        optics = [
            reader.optics(grid, settings.model.ideal) for reader, grid in zip(readers, grids, strict=True)
        ]
        reference = grids[0]
        widths = [each.beam.fwhm * grid.scale_to(reference) for each, grid in zip(optics, grids, strict=True)]
        margin = (
            _as_length(max(widths), reference) if settings.sources.margin is None else settings.sources.margin
        )
        border = reference.pixels(margin, "sources.margin")
        for i in range(1, len(grids)):
            grids[i] = _near(grids[i], reference, border + widths[i] + 1, readers[i], readers[0])
        _check_sizes(readers, grids, border)

        loaded = []
        for reader, grid, each, width in zip(readers, grids, optics, widths, strict=True):
            band = reader.read(grid, each)
            if grid is not reference:
                band = replace(
                    band,
                    from_reference=fit_mapping(reference, grid, border + width, reader.image.label),
                    to_reference=fit_mapping(grid, reference, 0, reader.image.label),
                )
            if offset := reader.settings.offset:
                band = band.shifted(np.array([grid.pixels(part, f"{reader.key}.offset") for part in offset]))
            # SPIRE's maps are calibrated on peaks, and their other units are a constant times that.
            is_per_beam = reader.unit.is_equivalent(u.mJy / u.beam) or reader.channel in SPIRE.values()
            channel = reader.channel or channel_from_name(reader.name)
            filled = reader.settings.model_copy(update=reader.filled)
            notes, file_warnings[:] = reader.notes + file_warnings, []
            loaded.append(
                LoadedBand(
                    band,
                    grid,
                    reader.grid,
                    each.calibration,
                    channel,
                    filled,
                    notes,
                    reader.saturated,
                    is_per_beam,
                )
            )
    return LoadedBands(loaded, margin)


def _as_length(pixels: float, grid: Grid) -> u.Quantity:
    size = grid.pixel_size
    return float(f"{pixels * (size or 1):.6g}") * (u.arcsec if size else u.pix)


def _check_sizes(readers: list[BandReader], grids: list[Grid], border: float) -> None:
    for reader, (rows, columns) in zip(readers, (grid.shape for grid in grids), strict=True):
        if rows * columns > MAX_PIXELS:
            raise InputError(
                f"{reader.image.label}: {columns} by {rows} pixels is over the limit of {MAX_PIXELS:,}; "
                "cut out a [region]"
            )
    if sum(math.prod(grid.shape) for grid in grids) > MAX_TOTAL_PIXELS:
        raise InputError(f"bands: together over the limit of {MAX_TOTAL_PIXELS:,} pixels; cut out a [region]")
    if border > MAX_MARGIN:
        raise InputError(
            f"sources.margin: {border:.4g} pixels is over the limit of {MAX_MARGIN}; check its unit"
        )


def _check_together(readers: list[BandReader]) -> None:
    first = readers[0]
    if first.settings.offset:
        raise InputError(f"{first.key}.offset: offsets are against this band, the first")
    for index, reader in enumerate(readers[1:], 1):
        if reader.name.lower() in (other.name.lower() for other in readers[:index]):
            raise InputError(f"two bands are called {reader.name!r}; set {reader.key}.name")
        if (own := flux_unit_of(reader.unit)) != (wanted := flux_unit_of(first.unit)):
            raise InputError(f"{reader.key}.unit: bands in {own} and in {wanted} cannot be fitted together")
        has_wcs = {each.grid.wcs is not None for each in (first, reader)}
        if has_wcs != {True} and (len(has_wcs) > 1 or reader.grid.shape != first.grid.shape):
            bare = reader if reader.grid.wcs is None else first
            raise InputError(
                f"{bare.image.label}: it has no WCS, so all bands must lack one and share a shape"
            )
        if has_wcs == {False} and reader.grid.pixel_size is None:
            reader.grid = replace(reader.grid, given_pixel_size=first.grid.pixel_size)


def _cut(reader: BandReader, first: BandReader, settings: Settings) -> Grid:
    grid = reader.grid.cutout(settings.region, first.grid) if settings.region else reader.grid
    if grid is None:
        raise InputError(f"region: it holds no pixel of {reader.image.label}; check region.center")
    if grid.pixel_size is not None and not 0 < grid.pixel_size < np.inf:
        raise InputError(f"{reader.image.label}: by its WCS, the middle of the map is not on the sky")
    return grid


def _near(grid: Grid, reference: Grid, border: float, reader: BandReader, first: BandReader) -> Grid:
    """The part of a band that lies within `border` reference pixels of the reference frame."""
    x, y = reference.to(grid, *reference.lattice(border))
    part = grid.cut((x.min() - 1, x.max() + 1), (y.min() - 1, y.max() + 1))
    if part is None:
        raise InputError(f"{reader.image.label}: it does not overlap {first.image.label}")
    return part
