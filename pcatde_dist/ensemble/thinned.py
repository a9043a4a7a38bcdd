"""The headlines and the hyperparameters of one phase of a run, in bounded memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.diagnostics.traces import by_scalar, monitored, path_of, scalars
from pcatde_dist.store.reader import Store
from pcatde_dist.variables import Variables

BLOCK = 2**14  # draws read from a store at a time


class ThinnedDraws:
    """Holds every `stride`-th draw. The stride doubles as needed, and depends only on the draw count."""

    def __init__(self, variables: Variables, chains: int, capacity: int) -> None:
        self._monitored = monitored(variables, "headline", "hyperparameter")
        self.scalars = scalars(variables, self._monitored)
        self.draws, self.stride, self._capacity = 0, 1, capacity
        self._parts: list[Floats] = [np.empty((len(self.scalars), chains, 0))]

    @classmethod
    def from_store(cls, store: Store, capacity: int, warmup: bool) -> "ThinnedDraws":
        thinned = cls(store.variables, store.chains, capacity)
        arrays = {name: store.array(path_of(store.variables, name, warmup)) for name in thinned._monitored}
        for start in range(0, store.warmup_draws if warmup else store.draws, BLOCK):
            thinned.extend({name: array[:, start : start + BLOCK] for name, array in arrays.items()})
        return thinned

    @property
    def values(self) -> Floats:
        """(scalar, chain, draw)"""
        self._parts = [np.concatenate(self._parts, -1)]
        return self._parts[0]

    def extend(self, values: Mapping[str, NDArray[Any]]) -> None:
        """Add draws, each variable shaped (chain, draw, ...)."""
        new = np.concatenate([by_scalar(values[name]) for name in self._monitored])
        self._parts.append(new[..., -self.draws % self.stride :: self.stride].copy())
        self.draws += new.shape[-1]
        while self.draws > self._capacity * self.stride:
            self._parts, self.stride = [self.values[..., ::2].copy()], 2 * self.stride
