"""Finding the planes of FITS files, by their usual names or as a config picks them."""

import gzip
import math
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from astropy.io import fits

from pcatde_dist.config import wcs_header
from pcatde_dist.config.limits import MAX_PIXELS
from pcatde_dist.config.planes import ArrayPlane, FilePlane
from pcatde_dist.errors import InputError
from pcatde_dist.maps.layers import Layer, reading

PLANE_NAMES = {
    "image": ("IMAGE", "SIGNAL", "SCI", "DATA"),
    "error": ("ERROR", "ERR", "ERRORS", "UNCERT", "UNCERTAINTY", "SIGMA", "RMS", "NOISE", "STDEV"),
    "variance": ("VARIANCE", "VAR"),
    "weight": ("WEIGHT", "WHT", "IVAR", "INVVAR"),
    "coverage": ("COVERAGE",),
    "mask": ("MASK", "DQ"),
}
_FITS_BLOCK = 2880


class MapFile:
    """A name that several planes share is one for each chip, and EXTVER tells them apart."""

    def __init__(self, path: Path, stack: ExitStack, notes: list[str]) -> None:
        self.path, self._notes, self._summed = path, notes, set[int]()
        with reading(str(path)):
            self.hdus = stack.enter_context(fits.open(path, memmap=False))
            self._check_whole()
        self.images = [
            hdu
            for hdu in self.hdus
            if hdu.is_image and len(hdu.shape) >= 2 and all(hdu.shape)
            if hdu.name.upper() not in wcs_header.TABLE_EXTENSIONS
        ]

    def named(self, role: str, image: Layer | None = None) -> Layer | None:
        """The plane with one of the role's usual names, on the chip of `image`."""
        found = (self._on_chip(self._called(name), image) for name in PLANE_NAMES[role])
        return next(filter(None, found), None)

    def pick(self, extension: str | None, role: str, image: Layer | None = None) -> Layer:
        if extension is not None:
            if layer := self._by_extension(extension, image):
                return layer
            raise InputError(f"{self.path}: no image plane {extension!r}; {self._contents()}")
        if role in PLANE_NAMES and (layer := self.named(role, image)):
            return layer
        taken = {name for names in PLANE_NAMES.values() for name in names} | {"EXPOSURE"}
        free = [hdu for hdu in self.images if hdu.name.upper() not in taken or len(self.images) == 1]
        if len(free) == 1 or (free and free[0] is self.hdus[0] and role == "image"):
            return self._layer(free[0])
        raise InputError(f'{self.path}: cannot tell the {role} plane; {self._contents()}. Use "FILE[NAME]"')

    def check_sum(self, layer: Layer) -> None:
        """Only a warning, since many programs change pixels and leave the card. It reads the whole plane."""
        index = self.hdus.index(layer.pixels)
        may_have_sum = "DATASUM" in layer.headers[0] or isinstance(layer.pixels, fits.CompImageHDU)
        if index in self._summed or not may_have_sum or math.prod(layer.shape) > MAX_PIXELS:
            return
        self._summed.add(index)
        with fits.open(self.path, memmap=False, disable_image_compression=True) as unscaled:
            stated = str(unscaled[index].header.get("DATASUM", "")).strip()
            if stated.isdecimal() and not unscaled[index].verify_datasum():
                self._notes.append(
                    f"warning: {layer.label} does not match its DATASUM, so it was edited or is damaged"
                )

    def _by_extension(self, extension: str, image: Layer | None) -> Layer | None:
        name, comma, version = (part.strip() for part in extension.partition(","))
        numbered = [hdu for hdu in self.images if str(self.hdus.index(hdu)) == name]
        found = [hdu for hdu in numbered or self._called(name) if not comma or str(hdu.ver) == version]
        return self._on_chip(found, image if found[1:] else None)

    def _called(self, name: str) -> list[Any]:
        return [hdu for hdu in self.images if hdu.name.upper() == name.upper()]

    def _on_chip(self, namesakes: list[Any], image: Layer | None) -> Layer | None:
        chips = image.file._called(image.name) if image and image.file and image.name else []
        if image and chips[1:]:
            if len({hdu.ver for hdu in chips}) == len(chips) and (image.file is self or namesakes[1:]):
                namesakes = [hdu for hdu in namesakes if hdu.ver == image.pixels.ver]
            elif len(namesakes) == len(chips):  # with no EXTVER, their order is all there is
                namesakes = [namesakes[chips.index(image.pixels)]]
        if namesakes[1:]:
            choices = " or ".join(f'"{self.path.name}[{self._address(hdu)}]"' for hdu in namesakes[:2])
            raise InputError(
                f"{self.path}: it has {len(namesakes)} planes called {namesakes[0].name}, as for several "
                f"chips; pick one, as in {choices}"
            )
        return self._layer(namesakes[0]) if namesakes else None

    def _address(self, hdu: Any) -> str:
        """What picks this plane alone."""
        versions = [each.ver for each in self._called(hdu.name)]
        if not hdu.name or versions.count(hdu.ver) > 1:
            return str(self.hdus.index(hdu))
        return f"{hdu.name},{hdu.ver}" if versions[1:] else str(hdu.name)

    def _contents(self) -> str:
        planes = ", ".join(repr(self._address(hdu)) for hdu in self.images)
        return f"it has {planes or 'no two-dimensional image'}"

    def _layer(self, hdu: Any) -> Layer:
        label = str(self.path) + ("" if hdu is self.hdus[0] else f"[{self._address(hdu)}]")
        if any(side > 1 for side in hdu.shape[:-2]):
            raise InputError(f"{label}: a cube of shape {hdu.shape}; save one plane of it as a map")
        return Layer(label, hdu.name.upper(), hdu.shape, (hdu.header, self.hdus[0].header), hdu, self)

    def _check_whole(self) -> None:
        """astropy only warns of a cut file, and then an error plane could go missing unnoticed."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            last = self.hdus[len(self.hdus) - 1].fileinfo()
        packing = last["file"].compression
        with (gzip.open if packing == "gzip" else open)(self.path, "rb") as stream:
            size = stream.seek(0, 2)
        is_short = packing in (None, "gzip") and size <= last["datLoc"] + last["datSpan"] - _FITS_BLOCK
        if is_short or any("Error validating header" in str(warning.message) for warning in caught):
            raise EOFError("it ends early")


class MapFiles(ExitStack):
    """Opens each file once, and closes them all on exit. Warnings about the files go into `notes`."""

    def __init__(self, notes: list[str]) -> None:
        super().__init__()
        self._open: dict[Path, MapFile] = {}
        self._notes = notes

    def layer(self, plane: FilePlane | ArrayPlane, role: str, image: Layer | None = None) -> Layer:
        """Where the file has one for each chip, that of `image`."""
        if isinstance(plane, ArrayPlane):
            return _array_layer(plane, role)
        if plane.path not in self._open:
            self._open[plane.path] = MapFile(plane.path, self, self._notes)
        return self._open[plane.path].pick(plane.extension, role, image)


def _array_layer(plane: ArrayPlane, role: str) -> Layer:
    if plane.values is None:
        raise InputError(f"the {role} was an array in memory, and stored settings do not hold its values")
    header = fits.Header(wcs_header.as_header(plane.header) or (), True)
    if plane.unit is not None:
        header["BUNIT"] = str(plane.unit)
    return Layer(f"the {role} array", "", plane.values.shape, (header,), plane.values)
