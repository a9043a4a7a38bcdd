"""The [sources], [fourier] and [known] sections. None stands for a value that the config leaves out."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from pcatde_dist.config.fields import Distance, Flux, Integer, Level, Number, Section, as_list
from pcatde_dist.config.limits import MAX_BREAKS, MAX_FOURIER_ORDER
from pcatde_dist.config.planes import TableSource


def _slopes(given: Any) -> float | tuple[float, ...] | None:
    if given is None:
        return None
    if not all(
        isinstance(slope, int | float) and not isinstance(slope, bool) and abs(slope) <= 10
        for slope in as_list(given)
    ):
        raise ValueError("must be a finite number of at most 10, or a list of them")
    return tuple(map(float, given)) if isinstance(given, list | tuple) else float(given)


class ColorSettings(Section):
    ratio: Number | None = Field(None, ge=1e-6, le=1e6)
    dex: Number | None = Field(None, ge=1e-3, le=3)


class SourceSettings(Section):
    min_flux: Flux | None = None
    slope: Annotated[Any, PlainValidator(_slopes)] = None  # a number, or one for each segment
    breaks: Annotated[tuple[Flux, ...], BeforeValidator(as_list), Field(max_length=MAX_BREAKS)] | None = None
    parsimony: Number | None = Field(None, ge=0, le=100)
    margin: Distance | None = None
    colors: dict[str, ColorSettings] = Field(default_factory=dict)
    color_correlation: Number | None = Field(None, gt=-1, lt=1)
    confusion: bool | None = None
    rare_colors: bool | None = None
    color_drift: bool | None = None
    resolved: bool | None = None

    @model_validator(mode="after")
    def _check_breaks(self) -> Self:
        if self.slope is not None and len(self.slopes) != len(self.breaks or ()) + 1:
            raise ValueError("give one more slope than breaks, or leave the slope out to have it inferred")
        if self.slopes and self.slopes[-1] <= 1:
            raise ValueError("the last slope must be greater than 1")
        return self

    @property
    def slopes(self) -> tuple[float, ...]:
        return () if self.slope is None else tuple(as_list(self.slope))


class FourierSettings(Section):
    order: Integer | None = Field(None, ge=0, le=MAX_FOURIER_ORDER)
    colors: dict[str, Annotated[Number, Field(ge=-1e6, le=1e6)]] = Field(default_factory=dict)
    rms: Level | None = None
    index: Number | None = Field(None, ge=-10, le=10)
    fineness: Number | None = Field(None, ge=1, le=2)

    @property
    def is_series(self) -> bool:
        """Whether it asks for the paper's series, or for no diffuse field, in place of the cloud."""
        return any(value is not None for value in (self.order, self.rms, self.index))


class KnownSettings(Section):
    table: TableSource
    position_error: Distance | None = None  # for the rows that give none
    flux_unit: str | None = None  # for the columns that state none
    complete: bool = False
