"""Sources to add at random places, to a mock or to real maps."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from pcatde_dist.config.fields import Distance, Flux, Integer, Number, Section, as_list
from pcatde_dist.config.limits import MAX_SOURCES

MAX_RESOLVED = 10_000

# One value, or the ends of a log-uniform range.
FluxRange = Annotated[tuple[Flux, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)]
SizeRange = Annotated[tuple[Distance, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)]


class AddedSources(Section):
    sources: Integer | None = Field(None, ge=0, le=MAX_SOURCES)
    flux: FluxRange | None = None  # in the reference band
    colors: dict[str, Annotated[Number, Field(ge=1e-6, le=1e6)]] = Field(default_factory=dict)
    size: SizeRange | None = None  # the geometric mean of the two FWHM; None for points
    axis_ratio: Number = Field(0.5, ge=0.05, le=1)  # the least. They are uniform from there to 1


class TargetSettings(AddedSources):
    sources: Integer = Field(ge=0, le=MAX_SOURCES)
    flux: FluxRange
