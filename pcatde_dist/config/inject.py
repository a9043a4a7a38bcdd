"""The [inject] section: known signals to add to real maps."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from pcatde_dist.config.fields import Amplitude, Flux, Integer, Number, Section, as_list
from pcatde_dist.config.limits import MAX_SOURCES
from pcatde_dist.config.mock import MAX_REALIZATIONS, Seed

_Range = Annotated[tuple[Flux, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)]


class InjectSettings(Section):
    realizations: Integer = Field(20, ge=1, le=MAX_REALIZATIONS)
    seed: Seed = 1
    sources: Integer | None = Field(None, ge=0, le=MAX_SOURCES)  # a realization
    flux: _Range | None = None  # in the reference band: one, or the ends of a log-uniform range
    colors: dict[str, Annotated[Number, Field(ge=1e-6, le=1e6)]] = Field(default_factory=dict)
    amplitudes: dict[str, Amplitude] = Field(default_factory=dict)  # by the label of a fitted template

    negative: bool = True  # whether the negated maps are fitted too

    @model_validator(mode="after")
    def _check_something_is_added(self) -> Self:
        if self.sources == 0 and not self.amplitudes:
            raise ValueError("sources = 0 leaves nothing to add; give amplitudes")
        return self

    @property
    def adds_sources(self) -> bool:
        """Unless only templates are asked for."""
        if self.sources is not None:
            return self.sources > 0
        return not self.amplitudes or self.flux is not None or bool(self.colors)

    @property
    def negates(self) -> bool:
        return self.negative and self.adds_sources
