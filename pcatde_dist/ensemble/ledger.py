"""The draws and states that all chains have reached, and when they are committed."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.config.run import RunSettings
from pcatde_dist.ensemble.segments import Segment
from pcatde_dist.model.state import State
from pcatde_dist.store.reader import Store
from pcatde_dist.store.writer import StoreWriter

# Draws that wait bring the next commit forward once they pass both: bytes a chain, and times its state.
MOST_PENDING_BYTES, MOST_PENDING_STATES = 2**20, 4


class Ledger:
    def __init__(self, writer: StoreWriter, store: Store, settings: RunSettings) -> None:
        self.writer, self._settings = writer, settings
        # Until the chains have started, the checkpoint may hold the pilot's state.
        self.states = store.states() if store.warmup_draws + store.draws else []
        self._committed_at = time.monotonic()
        self._began = self._committed_at - store.progress.get("seconds", 0)

    @property
    def is_due(self) -> bool:
        state_bytes = sum(values.nbytes for state in self.states[:1] for values in state.values())
        most = max(MOST_PENDING_BYTES, MOST_PENDING_STATES * state_bytes) * self._settings.chains
        waited = time.monotonic() - self._committed_at
        return waited >= self._settings.checkpoint_every or self.writer.pending_bytes > most

    def append(self, segment: Segment, warmup: bool) -> dict[str, NDArray[Any]]:
        """Returns its variables, shaped (chain, draw, ...), as they are stored."""
        results = [segment.results[chain] for chain in range(self._settings.chains)]
        values = {name: np.stack([result.values[name] for result in results]) for name in results[0].values}
        stored = self.writer.append(values, warmup)
        every = self._settings.catalog_every
        numbers = range(segment.start + -segment.start % every, segment.stop, every)
        for chain, result in enumerate(results):
            self.writer.append_catalogs(chain, numbers, result.catalogs)
        self.states = [result.state for result in results]
        return stored

    def commit(self, progress: Mapping[str, Any], of_pilot: list[State]) -> None:
        self.writer.commit(self.states or of_pilot, {**progress, "seconds": time.monotonic() - self._began})
        self._committed_at = time.monotonic()
