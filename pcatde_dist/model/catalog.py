"""A list of sources."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.ellipses import of_offsets

SPREAD_NAMES = ("xx", "xy", "yy")


class Catalog(NamedTuple):
    x: Floats  # (source,), zero-based reference pixels
    y: Floats
    flux: Floats  # (source, band)
    # (source, 3): the variances xx, xy and yy before the beam, which are zero for a point. None if all are
    spread: Floats | None = None

    @classmethod
    def of_table(cls, table: Any, fluxes: Sequence[str]) -> "Catalog":
        """From its columns `x` and `y`, those of the fluxes, and any of the spread."""
        x, y, *flux = (np.array(table[name], float) for name in ("x", "y", *fluxes))
        if not set(SPREAD_NAMES) <= set(table.dtype.names):
            return cls(x, y, np.stack(flux, 1))
        return cls(
            x, y, np.stack(flux, 1), np.stack([np.array(table[name], float) for name in SPREAD_NAMES], 1)
        )

    @classmethod
    def joined(cls, parts: Sequence["Catalog"]) -> "Catalog":
        x, y, flux = map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))
        if all(part.spread is None for part in parts):
            return cls(x, y, flux)
        return cls(x, y, flux, np.concatenate([part.spreads for part in parts]))

    def take(self, which: Any) -> "Catalog":
        """The sources that a mask, a slice or an index picks."""
        spread = None if self.spread is None else self.spread[which]
        return Catalog(self.x[which], self.y[which], self.flux[which], spread)

    def as_one(self, weights: Floats) -> "Catalog":
        """One source with all their flux, and the centre and the spread that those weights give."""
        shares = weights / weights.sum()
        x, y = shares @ self.x, shares @ self.y
        spread = shares @ (self.spreads + of_offsets(self.x - x, self.y - y))
        return Catalog(np.array([x]), np.array([y]), self.flux.sum(0, keepdims=True), spread[None])

    def columns(self) -> dict[str, Floats]:
        return {name: values for name, values in self._asdict().items() if values is not None}

    @property
    def spreads(self) -> Floats:
        return np.zeros((len(self.x), 3), self.flux.dtype) if self.spread is None else self.spread

    @property
    def is_lit(self) -> Bools:
        """False for an empty row of a list."""
        return self.flux[:, 0] > 0

    @property
    def is_resolved(self) -> Bools:
        return np.asarray(self.spreads[:, 0] > 0)
