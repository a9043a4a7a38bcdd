"""The [[templates]] sections: extended emission of known shape."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from pcatde_dist.config.fields import Amplitude, Length, Name, Number, Rotation, Section
from pcatde_dist.config.planes import File, Plane
from pcatde_dist.config.position import Position

EVERY_BAND = "*"
SHAPE_ERRORS = ("center_error", "size_error", "ellipticity_error")


class AmplitudePrior(Section):
    mean: Amplitude | None = None  # zero
    sd: Amplitude

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.sd.value <= 0:
            raise ValueError("sd must be positive")
        return self


class TemplateSettings(Section):
    name: Name
    maps: dict[str, Plane] = Field(default_factory=dict)

    profile: Literal["gnfw", "beta", "gaussian"] | None = None
    bands: tuple[Name, ...] | None = Field(None, min_length=1)
    center: Position | None = None
    size: Length | None = None
    axis_ratio: Number | None = Field(None, ge=0.01, le=1)
    angle: Rotation | None = None
    beta: Number | None = Field(None, gt=1 / 3, le=10)
    # The widths of normal priors. Each one that is given makes that part of the shape inferred.
    center_error: Length | None = None
    size_error: Length | None = None
    ellipticity_error: Number | None = Field(None, gt=0, le=0.5)  # in half of ln(axis ratio)

    convolve: bool = True
    transfer: File | None = None
    colors: dict[str, Number] | None = None  # ties the bands to one amplitude
    prior: dict[str, AmplitudePrior] = Field(default_factory=dict)  # by band

    @field_validator("prior", mode="before")
    @classmethod
    def _spread_one_prior(cls, given: Any) -> Any:
        is_one = isinstance(given, Mapping) and {"mean", "sd"} & set(given)
        return {EVERY_BAND: given} if is_one else given

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if bool(self.maps) == (self.profile is not None):
            raise ValueError("give either maps or profile")
        if self.profile and (self.center is None or self.size is None):
            raise ValueError("profile needs center and size")
        for key in ("bands", "center", "size", "axis_ratio", "angle", *SHAPE_ERRORS):
            if self.maps and getattr(self, key) is not None:
                raise ValueError(f"{key} goes with profile, not with maps")
        if self.beta is not None and self.profile != "beta":
            raise ValueError('beta goes with profile = "beta"')
        if self.colors is not None and set(self.prior) - {EVERY_BAND}:
            raise ValueError("colors leaves one amplitude, so give one prior = { mean, sd }")
        if self.infers_shape and (self.transfer or not self.convolve):
            raise ValueError(
                "an inferred shape has the band's own beam and filter; remove transfer and convolve"
            )
        return self

    @property
    def infers_shape(self) -> bool:
        return any(getattr(self, key) is not None for key in SHAPE_ERRORS)

    @property
    def is_cluster(self) -> bool:
        return self.profile in ("gnfw", "beta")
