"""Reading one commit of a store, whether or not a run is writing it."""

import json
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray

from pcatde_dist.arrays import Ints
from pcatde_dist.errors import InputError
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State
from pcatde_dist.store import format_1, layout
from pcatde_dist.store.files import Location, files_at, in_parallel
from pcatde_dist.store.observed import read_problem
from pcatde_dist.store.settled import read_settled
from pcatde_dist.store.snapshot import Snapshot, damage
from pcatde_dist.store.variables import read_variables
from pcatde_dist.variables import Variables

if TYPE_CHECKING:
    from xarray import DataTree

    from pcatde_dist.config.run import RunSettings
    from pcatde_dist.config.settings import Settings

SOURCES_AT_ONCE = 2**18
CHUNKS_AT_ONCE = 4


class CatalogDraw(NamedTuple):
    chain: int
    draw: int  # its number in `posterior`
    catalog: Catalog


class Store:
    """The commit that was the latest when the store was opened. Arrays are read when they are asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self.files, self.location = snapshot, snapshot.files, snapshot.files.location
        self._root = zarr.open_consolidated(snapshot.store, mode="r")
        self._checkpoint = snapshot.documents["checkpoint"]["attributes"]
        self.attributes: dict[str, Any] = snapshot.attributes
        self.progress: dict[str, Any] = json.loads(self._checkpoint["progress"])
        self.committed_at: str = self._checkpoint["committed_at"]
        self.chains: int = self.array("posterior/chain").shape[0]
        self.draws: int = self.array("posterior/draw").shape[0]
        self.warmup_draws: int = self.array("warmup_posterior/draw").shape[0]

    @cached_property
    def tree(self) -> "DataTree":
        import xarray

        source: Any = self._snapshot.store
        return xarray.open_datatree(source, engine="zarr", consolidated=True, decode_timedelta=False)

    @cached_property
    def problem(self) -> Problem:
        return read_problem(self._root, self.location)

    @cached_property
    def settled(self) -> Settled | None:
        """What the pilot chain found. None until it has ended, and in the ideal model."""
        return read_settled(self._root) if self.problem.fields else None

    @cached_property
    def variables(self) -> Variables:
        return read_variables(self._snapshot, self._root)

    @cached_property
    def settings(self) -> "Settings":
        from pcatde_dist.config.settings import Settings

        return Settings.model_validate(json.loads(self.attributes["settings"]))

    @cached_property
    def run_settings(self) -> "RunSettings":
        from pcatde_dist.config.run import RunSettings

        return RunSettings.model_validate(json.loads(self.attributes["settings"]).get("run", {}))

    def array(self, path: str) -> layout.Array:
        return self._root[path]

    def blocks(self, path: str) -> Iterator[NDArray[Any]]:
        """An array of draws or sources, a few megabytes at a time."""
        array = self.array(path)
        axis = layout.growing_axis(array)
        step = array.chunks[axis] * CHUNKS_AT_ONCE
        for start in range(0, array.shape[axis], step):
            yield array[layout.rows(array, start, start + step)]

    def catalog_draws(self, limit: int | None = None) -> Ints:
        """The draw numbers that have a catalogue, evenly thinned to at most `limit` over all chains."""
        draws: Ints = self.array(f"{layout.catalog_group(0)}/draw")[:]
        return draws[:: self._stride(len(draws), limit)]

    def catalogs(self, chain: int | None = None, limit: int | None = None) -> Iterator[CatalogDraw]:
        """Stream the catalogues at `catalog_draws(limit)`, chain by chain."""
        names = [
            name
            for name in Catalog._fields
            if f"{layout.catalog_group(0)}/{name}" in self._snapshot.documents
        ]
        for k in range(self.chains) if chain is None else [chain]:
            draws, counts, *columns = (
                self.array(f"{layout.catalog_group(k)}/{name}") for name in ("draw", "count", *names)
            )
            draws, edges = draws[:], np.concatenate([[0], np.cumsum(counts[:], dtype=np.int64)])
            first, last, block = 0, -1, []
            for index in range(0, len(draws), self._stride(len(draws), limit)):
                start, stop = int(edges[index]), int(edges[index + 1])
                if stop > last:
                    first, last = start, max(stop, start + SOURCES_AT_ONCE)
                    block = [column[first:last] for column in columns]
                catalog = Catalog(*(values[start - first : stop - first].copy() for values in block))
                yield CatalogDraw(k, int(draws[index]), catalog)

    def states(self) -> list[State]:
        """The chains after the last committed draw. Only the holder of the lease can rely on reading them."""
        packed = self.array(f"checkpoint/slot_{self._checkpoint['slot']}")[:]
        if zlib.crc32(packed.tobytes()) != self._checkpoint["slot_checksum"]:
            raise damage(self.files, "the checkpoint does not belong to the last commit")
        states = layout.unpack_states(packed)
        if self.attributes["format_version"] == 1:
            return [format_1.upgrade_state(state, self.problem) for state in states]
        return states

    def verify(self) -> None:
        """Read every draw. This also finds chunks that are whole but old, as in a copy of a live store."""
        checksums = json.loads(self._checkpoint["checksums"])
        in_parallel(self._verify_array, checksums, checksums.values())

    def _verify_array(self, path: str, expected: int) -> None:
        array, found = self.array(path), 0
        for block in self.blocks(path):
            found = layout.checksum(array, block, found)
        if found != expected:
            raise damage(self.files, f"{path} does not hold the draws that were committed")

    def _stride(self, stored: int, limit: int | None) -> int:
        return 1 if limit is None else max(1, -(-stored // max(1, limit // self.chains)))


def open_store(location: Location, verify: bool = True) -> Store:
    """Opens a store's last commit. A chunk that is missing or damaged is an error when it is read.

    Parameters
    ----------
    location : path
        A run's folder or s3:// address.
    verify : bool
        Whether to check now that its arrays are whole.

    Returns
    -------
    Store

    Examples
    --------
    >>> tree = pcatde_dist.open_store("field.zarr").tree
    """
    files = files_at(location)
    try:
        snapshot = Snapshot.latest(files)
    except OSError as error:
        raise InputError(f"cannot read {files.location}: {error.strerror or error}") from error
    if snapshot is None:
        raise InputError(f"there is no store at {files.location}")
    if "checkpoint" not in snapshot.documents:
        raise InputError(f"{files.location} has no commit yet; if its run has stopped, start it again")
    store = Store(snapshot)
    if verify:
        store.verify()
    return store
