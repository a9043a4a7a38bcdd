"""The [inject] section: known signals to add to real maps."""

from typing import Self

from pydantic import Field, model_validator

from pcatde_dist.config.added import AddedSources
from pcatde_dist.config.fields import Amplitude, Integer
from pcatde_dist.config.mock import MAX_REALIZATIONS, Seed


class InjectSettings(AddedSources):
    realizations: Integer = Field(20, ge=1, le=MAX_REALIZATIONS)
    seed: Seed = 1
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
        return not self.amplitudes or any([self.flux, self.colors, self.size])

    @property
    def negates(self) -> bool:
        return self.negative and self.adds_sources
