"""What a draw records. The sampler's updates declare these, and the store keeps the declarations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

# A summary shows the headlines. Pooling leaves out the details, of which there may be thousands.
Role = Literal["headline", "hyperparameter", "detail"]


@dataclass(frozen=True)
class Variable:
    role: Role
    units: str | tuple[str, ...]  # one for all, or one for each label of its only dimension
    description: str
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by dimension, after chain and draw
    dtype: str = "float32"
    group: Literal["posterior", "sample_stats"] = "posterior"
    is_monitored: bool = True  # whether it must reach the targets of R-hat and ESS

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(self.labels)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels.values()))

    @property
    def attributes(self) -> dict[str, Any]:
        if isinstance(self.units, str):
            return {"units": self.units, "description": self.description}
        return {"units": "see label_units", "label_units": list(self.units), "description": self.description}


Variables = dict[str, Variable]
