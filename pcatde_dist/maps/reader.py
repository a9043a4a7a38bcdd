"""One band, from its settings to its pixels."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.config.bands import BandSettings
from pcatde_dist.config.limits import MAX_SIGNAL_TO_NOISE
from pcatde_dist.config.planes import FilePlane
from pcatde_dist.errors import InputError
from pcatde_dist.maps import masks, noise
from pcatde_dist.maps.calibration import Calibration, image_unit
from pcatde_dist.maps.grid import Grid, read_wcs
from pcatde_dist.maps.instruments import SPIRE, channel_from_header, channel_from_name
from pcatde_dist.maps.layers import Layer
from pcatde_dist.maps.map_files import MapFiles
from pcatde_dist.maps.optics import StatedOptics, find_optics
from pcatde_dist.maps.psf import trim_wings
from pcatde_dist.maps.quality import QualityBits, require_bit_names
from pcatde_dist.maps.radio import restoring_beam
from pcatde_dist.maps.transfer import read_transfer
from pcatde_dist.model.band import Band
from pcatde_dist.model.filters import Transfer

_NEARLY = 1 - 1e-6  # a clipped pixel may have been rounded down to single precision
_SCATTER_MISMATCH = 5
_PLAUSIBLE_ERRORS = (1e-12, 1e12)  # their inverse squares must fit single precision


class BandReader:
    """Reads headers when made, and pixels only in `read`, once the part to read is known."""

    def __init__(self, settings: BandSettings, index: int, files: MapFiles) -> None:
        self.settings, self.files = settings, files
        self.key = f"bands.{index}"
        self.layers = [files.layer(plane, "image") for plane in settings.image]
        self.image = self.layers[0]
        self.grid = self._find_grid()
        self.unit = image_unit(self.image, settings.unit, self.key)
        self.filled: dict[str, Any] = {}
        self.notes: list[str] = []

        stem = (
            re.sub(r"(?i)(\.(fits?|fts|fz|gz|bz2|xz|zip))+$", "", self.image.file.path.name)
            if self.image.file
            else ""
        )
        self.channel = channel_from_header(self.image)
        # A name alone says SPIRE only where nothing else gives the beam, since mocks borrow the names.
        if not (settings.fwhm or settings.psf or restoring_beam(self.image)):
            self.channel = self.channel or channel_from_name(settings.name or stem)
        elif self.channel not in SPIRE.values():  # the others' maps are calibrated through the beam given
            self.channel = None
        fallback = re.sub(r"[^\w+-]", "_", stem, flags=re.ASCII)[-40:].lstrip("+-")
        self.name = settings.name or (self.channel.name if self.channel else fallback or f"band{index}")

    def optics(self, grid: Grid, is_ideal: bool) -> StatedOptics:
        return find_optics(
            self.settings, self.key, self.image, grid, self.channel, self.unit, self.files, is_ideal
        )

    def read(self, grid: Grid, optics: StatedOptics) -> Band:
        rows, columns = grid.shape
        calibration = optics.calibration
        image, self.saturated = np.zeros(grid.shape), np.zeros(grid.shape, bool)
        for layer in self.layers:
            unit = image_unit(layer, self.settings.unit if layer.units() else self.unit, self.key)
            values, factor = self._values(layer, grid), calibration.factor(unit, layer.label)
            with np.errstate(over="ignore", invalid="ignore"):
                image += values * factor
            self.saturated |= values >= _NEARLY * self._saturation(layer, calibration, factor)
        image[~np.isfinite(image)] = np.nan
        planes = " + ".join(layer.label for layer in self.layers)
        scale = f" of {grid.pixel_size:.4g} arcsec" if grid.pixel_size else ", no WCS"
        self.notes += [f"{planes}: {columns} by {rows} pixels{scale}, in {self.unit}", *self._overruled()]
        self.notes.append(f"beam: {optics.description}")
        self._require(image, "has no finite value")

        if np.count_nonzero(self.saturated) > np.count_nonzero(np.isfinite(image)) / 2:
            raise InputError(
                f"{self.image.label}: most of it is over its level of saturation; set {self.key}.saturation"
            )
        self._drop(image, self.saturated, "saturated")
        if self.settings.blank_zeros:
            self._drop(image, masks.blank_zeros(image), "blank zeros")
            self._require(
                image, f"holds only zeros, which count as blank unless {self.key}.blank_zeros = false"
            )
        self._apply_masks(image, grid)
        jackknife = self._jackknife(image, grid, calibration)
        error = self._errors(image, grid, optics)
        self._drop(image, ~np.isfinite(error), "no positive error")
        self._require(image, "has no pixel with a finite, positive error")
        error[np.isnan(image)] = np.nan

        self._check_range(image, error)
        self._compare_scatter(image, error)
        beam = trim_wings(optics.beam, image, error)
        self.filled = {"name": self.name, **optics.filled}
        if share := self.filled.get("beam_error", self.settings.beam_error):
            error, note = noise.with_beam_error(error, noise.as_squared_peaks(image, beam), beam.fwhm, share)
            self.notes.append(note)
        return Band(
            self.name,
            image,
            error,
            beam,
            wcs=grid.header,
            pixel_size=grid.pixel_size,
            solid_angle=calibration.solid_angle,
            flux_unit=str(calibration.flux_unit),
            transfer=self._transfer(grid),
            jackknife=jackknife,
        )

    def _jackknife(self, image: Floats, grid: Grid, calibration: Calibration) -> Floats | None:
        if self.settings.jackknife is None:
            return None
        layer = self.files.layer(self.settings.jackknife, "image", self.image)
        unit = image_unit(layer, self.settings.unit if layer.units() else self.unit, self.key)
        values = self._values(layer, grid) * calibration.factor(unit, layer.label)
        self._drop(image, ~np.isfinite(values), "blank in the jackknife map")
        self._require(image, f"shares no pixel with {self.key}.jackknife")
        usable = np.isfinite(image)
        if np.allclose(values[usable], image[usable], atol=0) or not np.ptp(values[usable]) > 0:
            raise InputError(
                f"{self.key}.jackknife: it must be noise alone: half the difference of two half-maps"
            )
        self.notes.append(f"noise: as in {layer.label}")
        return np.where(usable, values, 0.0)

    def _transfer(self, grid: Grid) -> Transfer | None:
        if self.settings.transfer is None:
            return None
        transfer = read_transfer(self.settings.transfer, grid.pixel_size, self.key)
        self.notes.append(f"filter: {self.settings.transfer.name}")
        return transfer

    def _find_grid(self) -> Grid:
        if self.settings.wcs is None:
            grid = Grid.of_layer(self.image)
        else:
            text = self.settings.wcs
            with warnings.catch_warnings(action="ignore"):
                header = fits.Header.fromstring(text, sep="\n" if "\n" in text else "")
            grid = Grid(self.image.shape, read_wcs(header, f"{self.key}.wcs"))
            if grid.wcs is None:
                raise InputError(f"{self.key}.wcs: it has no sky axes")
        if self.settings.pixel_size is None:
            return grid
        if grid.wcs is not None:
            raise InputError(f"{self.key}.pixel_size: the map has a WCS, which gives the pixel size")
        return replace(grid, given_pixel_size=float(self.settings.pixel_size.to_value(u.arcsec)))

    def _overruled(self) -> list[str]:
        others = [unit for unit in self.image.units() if unit != self.unit]
        return [f"{self.key}.unit overrules the header's {str(unit)!r}" for unit in others]

    def _values(self, layer: Layer, grid: Grid) -> Floats:
        """A plane that must lie on the image's pixels."""
        if layer.shape != self.image.shape:
            raise InputError(f"{layer.label}: its shape {layer.shape} is not the image's, {self.image.shape}")
        if layer.file is not self.image.file and not Grid.of_layer(layer).matches(self.grid):
            raise InputError(f"{layer.label}: its WCS is not that of {self.image.label}")
        return layer.read(grid.window)

    def _saturation(self, layer: Layer, calibration: Calibration, factor: float) -> float:
        """In the layer's own unit; NaN where there is none."""
        if self.settings.saturation is not None:
            return calibration.level(self.settings.saturation, f"{self.key}.saturation") / factor
        stated = layer.number("SATURATE", "SATLEVEL")
        return stated if stated and stated > 0 else np.nan

    def _companion(self, role: str) -> Layer | None:
        given = getattr(self.settings, role)
        return self.image.sibling(role) if given is None else self.files.layer(given, role, self.image)

    def _apply_masks(self, image: Floats, grid: Grid) -> None:
        own = self.image.sibling("mask")
        # Masks in the config add to the file's own, and an empty list turns that off.
        layers = [own] if own and self.settings.mask != () else []
        for plane in self.settings.mask or ():
            if isinstance(plane, FilePlane) and plane.path.suffix.lower() in (".reg", ".ds9"):
                self._drop(image, masks.region_mask(plane.path, grid, self.image), str(plane))
            elif (layer := self.files.layer(plane, "mask", self.image)).label != getattr(own, "label", None):
                layers.append(layer)
        require_bit_names(self.settings.mask_ignores, layers, self.key)
        for layer in layers:
            is_given = layer is not own or len(layers) == 1
            keeps = (is_given and self.settings.mask_keeps) or masks.mask_keeps(layer, self.image, self.key)
            values = self._values(layer, grid)
            bad, reason = values == 0, f"which keeps {keeps} pixels"
            if keeps == "zero":
                bits = QualityBits(layer, self.settings.mask_ignores)
                bad = bits.bad(values)
                self.saturated |= bits.saturated(values)
                reason = f"by its bits {bits.describe(values)}" if bits.is_selective else reason
            self._drop(image, bad | np.isnan(values), f"{layer.label}, {reason}")
        self._require(image, f"is wholly masked; check {self.key}.mask and {self.key}.mask_keeps")

    def _errors(self, image: Floats, grid: Grid, optics: StatedOptics) -> Floats:
        settings = self.settings
        if isinstance(settings.error, u.Quantity):
            self.notes.append(f"errors: {settings.error:.4g} everywhere")
            return np.full(grid.shape, optics.calibration.level(settings.error, f"{self.key}.error"))

        given = [kind for kind in noise.POWERS if getattr(settings, kind) is not None]
        found = ((kind, self._companion(kind)) for kind in given or noise.POWERS)
        kind, layer = next(((kind, layer) for kind, layer in found if layer), ("", None))
        # A file's coverage vouches only for that file's errors.
        is_foreign = layer is not None and layer.file is not self.image.file and settings.coverage is None
        covered = layer.sibling("coverage") if layer and is_foreign else self._companion("coverage")
        coverage = self._values(covered, grid) if covered else None
        if layer is None:
            self.notes.append(
                "errors: no error map, so estimated from the scatter between neighbouring pixels"
            )
            return noise.estimate_errors(image, coverage, self.key)

        own = layer.units(own=True)
        is_clear = len(own) == 1 and not isinstance(own[0], str) and own != self.image.units()
        settled = settings.unit is not None and not is_clear
        values = self._values(layer, grid)
        error = noise.plane_errors(layer, values, kind, self.unit, settled, optics.calibration)
        error[np.isnan(image)] = np.nan
        self.notes.append(f"errors: {layer.label}" + ("" if kind == "error" else f", as {kind}s"))
        if coverage is not None and settings.floor_errors:
            error, raised = noise.floor_errors(error, coverage)
            self.notes[-1] += f"; {raised:,} raised to the floor that their coverage implies"
        return error

    def _compare_scatter(self, image: Floats, error: Floats) -> None:
        ratio = noise.pixel_scatter(image, 1 / error)
        if ratio > 0 and not 1 / _SCATTER_MISMATCH < ratio < _SCATTER_MISMATCH:
            self.notes.append(
                f"warning: pixels scatter by {ratio:.2g} times their errors; check the errors' unit"
            )

    def _drop(self, image: Floats, bad: Bools, reason: str) -> None:
        if count := np.count_nonzero(bad & np.isfinite(image)):
            self.notes.append(f"pixels left out: {count:,} ({reason})")
            image[bad] = np.nan

    def _require(self, image: Floats, complaint: str) -> None:
        if np.isnan(image).all():
            part = "it" if image.shape == self.image.shape else "the part to be fitted"
            raise InputError(f"{self.image.label}: {part} {complaint}")

    def _check_range(self, image: Floats, error: Floats) -> None:
        typical, least = float(np.nanmedian(error)), float(np.nanmin(error))
        with np.errstate(over="ignore"):
            ratio = np.abs(image) / error
        if not _PLAUSIBLE_ERRORS[0] < least <= typical < _PLAUSIBLE_ERRORS[1]:
            raise InputError(f"{self.image.label}: errors from {least:.3g} are absurd; check {self.key}.unit")
        if np.nanmax(ratio) > MAX_SIGNAL_TO_NOISE:
            row, column = np.unravel_index(np.nanargmax(ratio), image.shape)
            raise InputError(
                f"{self.image.label}: a pixel is {ratio[row, column]:.3g} times its error, and the limit is "
                f"{MAX_SIGNAL_TO_NOISE:.0e}; blank such values with NaN, or check the errors' unit"
            )
