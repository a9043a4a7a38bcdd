"""The [[bands]] and [region] sections: the maps."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from pcatde_dist.config.fields import (
    Angle,
    Frequency,
    Integer,
    Length,
    Lengths,
    Level,
    MapUnit,
    Name,
    Number,
    Offset,
    Rotation,
    Section,
    SolidAngle,
    as_list,
)
from pcatde_dist.config.planes import File, HeaderText, Plane, PlaneOrLevel, Planes
from pcatde_dist.config.position import Position

MaskBit = Annotated[Integer, Field(ge=0, lt=2**62)] | str  # its value or its name
BeamPart = Literal["width", "ellipticity", "wings", "lobes"]


def _beam_parts(given: Any) -> Any:
    return get_args(BeamPart) * given if isinstance(given, bool) else as_list(given)


class BandSettings(Section):
    name: Name | None = None
    image: Planes = Field(min_length=1)  # summed
    unit: MapUnit | None = None
    frequency: Frequency | None = None  # which converts temperatures
    wcs: HeaderText | None = None  # for arrays
    pixel_size: Angle | None = None  # for maps with no WCS

    error: PlaneOrLevel | None = None
    variance: Plane | None = None
    weight: Plane | None = None
    coverage: Plane | None = None
    floor_errors: bool = True
    infer_error_scale: bool | None = None
    correlated_noise: bool = True
    jackknife: Plane | None = None

    mask: Planes | None = None  # images or DS9 region files
    mask_keeps: Literal["zero", "nonzero"] | None = None
    mask_ignores: Annotated[tuple[MaskBit, ...], BeforeValidator(as_list)] = ()
    saturation: Level | None = None
    blank_zeros: bool = True
    find_bad_pixels: bool = True

    fwhm: Lengths | None = None  # one, or major and minor
    angle: Rotation | None = None
    psf: Plane | None = None
    psf_pixel_size: Length | None = None
    psf_center: Literal["peak", "middle"] | None = None
    psf_integrate: bool | None = None
    position_angle: Rotation | None = None  # the spacecraft's
    infer_beam: Annotated[tuple[BeamPart, ...], BeforeValidator(_beam_parts)] = get_args(BeamPart)
    offset: Offset | None = None
    infer_offset: bool = True
    beam_error: Number | None = Field(None, ge=0, le=1)  # a share of the peak
    transfer: File | None = None
    solid_angle: SolidAngle | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_uncertainty(cls, given: Any) -> Any:
        """An NDData image brings its own errors."""
        uncertainty = getattr(given.get("image"), "uncertainty", None) if isinstance(given, Mapping) else None
        if uncertainty is None or any(given.get(key) is not None for key in ("error", "variance", "weight")):
            return given
        from astropy.nddata import StdDevUncertainty

        error = uncertainty.represent_as(StdDevUncertainty)
        return {**given, "error": error.array if error.unit is None else error.quantity}

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        for keys in (("error", "variance", "weight"), ("fwhm", "psf")):
            if len(given := [key for key in keys if getattr(self, key) is not None]) > 1:
                raise ValueError(f"give only one of {' and '.join(given)}")
        for key in ("psf_pixel_size", "psf_center", "psf_integrate"):
            if self.psf is None and getattr(self, key) is not None:
                raise ValueError(f"{key} needs psf")
        if self.angle is not None and len(self.fwhm or ()) != 2:
            raise ValueError("angle needs fwhm = [major, minor]")
        return self


class RegionSettings(Section):
    center: Position
    size: Lengths  # one side, or width and height
