"""Creating a store and committing draws to it."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import zarr
from numpy.typing import NDArray

from pcatde_dist.arrays import Floats
from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.model.catalog import SPREAD_NAMES, Catalog
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State
from pcatde_dist.store import layout, lease
from pcatde_dist.store.files import Location, files_at
from pcatde_dist.store.observed import fingerprint, write_problem
from pcatde_dist.store.settled import write_settled
from pcatde_dist.store.snapshot import Draft, Snapshot
from pcatde_dist.store.variables import index_of, lay_out, matcher, on_stored_labels, read_variables
from pcatde_dist.variables import Variable, Variables

PACKAGES = ("pcatde-dist", "numpy", "scipy", "numba", "ray", "zarr")
PHASES, KINDS = ("", layout.WARMUP), ("posterior", "sample_stats")


class StoreWriter:
    """Holds a store's lease until it is closed. Nothing that is appended is seen before `commit`."""

    def __init__(self, location: Location) -> None:
        files = files_at(location)
        self.location = files.location
        try:
            if Snapshot.latest(files) is None and set(files.names()) - {lease.FOLDER}:
                raise InputError(f"{self.location} exists and is not a pcatde store; it was left as it is")
            with ExitStack() as stack:
                self._lease = lease.Lease(files)
                stack.callback(self._lease.release)
                self._draft = Draft(Snapshot.latest(files) or Snapshot.empty(files))
                stack.pop_all()
        except OSError as error:
            raise InputError(f"cannot write {self.location}: {error.strerror or error}") from error
        self._root = zarr.open_group(self._draft.store, mode="r+", use_consolidated=False)
        self._arrays: dict[str, layout.Array] = {}
        self._pending: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._matchers: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {}
        self._failed = False
        self.pending_bytes = 0

    @property
    def is_new(self) -> bool:
        return "checkpoint" not in self._draft.documents

    def create(
        self, problem: Problem, variables: Variables, settings: Mapping[str, Any], chains: int
    ) -> None:
        """Lay out a new store, and commit it with no draws."""
        if not self.is_new:
            raise InputError(f"{self.location} already holds a run")
        with self._writing():
            self._draft.publish(self._lease)  # marks the place as ours, should the first commit be cut short
        self._draft.attributes |= {
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "fingerprint": fingerprint(problem),
            "versions": json.dumps({package: version(package) for package in PACKAGES}),
        }
        self.record_settings(settings)
        write_problem(self._root, problem)
        for phase in PHASES:
            for kind in KINDS:
                group = self._root.create_group(phase + kind)
                layout.add_values(group, "chain", ["chain"], np.arange(chains), "1", "Number of the chain")
                layout.add_array(group, "draw", {"draw": 0}, "int64", "1", "Number of the draw")
        for name, variable in variables.items():
            self._add_variable(name, variable)
        self._root.create_group("catalog")
        for chain in range(chains):
            _lay_out_catalog(self._root.create_group(layout.catalog_group(chain)), problem)
        checkpoint = self._root.create_group("checkpoint", attributes={"slot": 1, "checksums": "{}"})
        for slot in (0, 1):
            description = "Chain states as a NumPy .npz file; valid in the slot that the group names"
            layout.add_array(checkpoint, f"slot_{slot}", {f"byte_{slot}": 0}, "uint8", "1", description)
        self.commit()

    def record_settings(self, settings: Mapping[str, Any]) -> None:
        self._draft.attributes["settings"] = json.dumps(settings)

    def add_settled(self, problem: Problem, settled: Settled, field: Floats) -> None:
        write_settled(self._root, problem, settled, field)

    def expect(self, variables: Variables) -> None:
        """Ready a store that exists for a sampler that records these, and may record more than it holds."""
        if unknown := self._variables.keys() - variables.keys():
            raise InputError(
                f"{self.location} holds {', '.join(sorted(unknown))}, which this version does not "
                "sample. It can analyse the store, but only the version that began it can resume it"
            )
        for name, variable in variables.items():
            if name not in self._variables:  # its earlier draws are missing, so it cannot be diagnosed
                added = on_stored_labels(variable, self._variables)
                self._add_variable(name, replace(added, role="detail", is_monitored=False))
            self._matchers[name] = matcher(variable, self._variables[name])

    def append(self, values: Mapping[str, NDArray[Any]], warmup: bool = False) -> dict[str, NDArray[Any]]:
        """Add draws of every variable, each shaped (chain, draw, ...). Returns them as they are stored."""
        phase, stored = layout.WARMUP if warmup else "", {}
        for name, variable in self._variables.items():
            stored[name] = self._matchers.get(name, np.asarray)(values[name]).astype(variable.dtype)
            self._hold(f"{phase}{variable.group}/{name}", stored[name])
        draws = next(iter(stored.values())).shape[1]
        for path in (f"{phase}{kind}/draw" for kind in KINDS):
            self._hold(path, self._length(path) + np.arange(draws))
        return stored

    def append_catalogs(self, chain: int, draws: Sequence[int], catalogs: Sequence[Catalog]) -> None:
        """Add one chain's catalogues, with their draw numbers in `posterior`."""
        if catalogs:
            group = layout.catalog_group(chain)
            self._hold(f"{group}/draw", np.asarray(draws))
            self._hold(f"{group}/count", np.array([len(catalog.x) for catalog in catalogs]))
            sources = Catalog.joined(catalogs)
            if f"{group}/spread" in self._draft.documents:
                sources = sources._replace(spread=sources.spreads)
            for name, values in sources.columns().items():
                self._hold(f"{group}/{name}", values)

    def commit(self, states: Sequence[State] = (), progress: Mapping[str, Any] | None = None) -> None:
        """Publish what was appended, with the chains' states after it and the coordinator's record."""
        with self._writing():
            checkpoint = self._root["checkpoint"]
            record: dict[str, Any] = dict(checkpoint.attrs)
            checksums = json.loads(record["checksums"])
            for path, parts in self._pending.items():
                array = self._array(path)
                values = np.concatenate(parts, layout.growing_axis(array))
                self._put(array, array.shape[layout.growing_axis(array)], values)
                checksums[path] = layout.checksum(array, values, checksums.get(path, 0))
            slot, packed = 1 - record["slot"], layout.pack_states(states)
            self._put(self._array(f"checkpoint/slot_{slot}"), 0, packed)
            checkpoint.attrs.put(
                {
                    "slot": slot,
                    "slot_checksum": zlib.crc32(packed.tobytes()),
                    "checksums": json.dumps(checksums),
                    "progress": json.dumps(progress or {}),
                    "committed_at": datetime.now(UTC).isoformat(timespec="seconds"),
                }
            )
            self._draft.publish(self._lease)
        self._pending.clear()
        self.pending_bytes = 0

    def close(self) -> None:
        self._lease.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _variables(self) -> Variables:
        return read_variables(self._draft, self._root)

    def _add_variable(self, name: str, variable: Variable) -> None:
        self._variables[name] = variable
        self._draft.attributes["variables"] = index_of(self._variables)
        chains = self._array("posterior/chain").shape[0]
        for group in (phase + variable.group for phase in PHASES):
            array = lay_out(self._root.require_group(group), name, variable, chains)
            if draws := self._length(f"{group}/draw"):
                self._hold(array.path, np.full((chains, draws, *variable.shape), array.fill_value))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failed:  # the draft is half changed, and committing it again would repeat draws
            raise PcatdeError(f"{self.location} must be opened again after a failed commit")
        self._failed = True
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise PcatdeError(f"cannot write {self.location}: {cause}. Its last commit is whole") from error
        self._failed = False

    def _array(self, path: str) -> layout.Array:
        if path not in self._arrays:
            with zarr.config.set({"array.write_empty_chunks": True}):
                self._arrays[path] = self._root[path]
        return self._arrays[path]

    def _hold(self, path: str, values: NDArray[Any]) -> None:
        self._pending[path].append(values)
        self.pending_bytes += values.nbytes

    def _length(self, path: str) -> int:
        return int(self._array(path).shape[0]) + sum(map(len, self._pending.get(path, ())))

    @staticmethod
    def _put(array: layout.Array, start: int, values: NDArray[Any]) -> None:
        axis = layout.growing_axis(array)
        stop = start + values.shape[axis]
        array.resize((*array.shape[:axis], stop, *array.shape[axis + 1 :]))
        if stop > start:
            array[layout.rows(array, start, stop)] = values


def _lay_out_catalog(group: zarr.Group, problem: Problem) -> None:
    bands = np.array(problem.band_names)
    layout.add_values(group, "band", ["band"], bands, "1", "Label of the band")
    layout.add_array(group, "draw", {"draw": 0}, "int64", "1", "Number of the draw in `posterior`")
    count = layout.add_array(group, "count", {"draw": 0}, "int32", "1", "Number of sources in the draw")
    count.attrs["sample_dimension"] = "source"
    for name, axis in (("x", "column"), ("y", "row")):
        description = f"Zero-based {axis} in the stored reference map"
        layout.add_array(group, name, {"source": 0}, "float32", "pixel", description)
    unit = problem.bands[0].flux_unit
    layout.add_array(group, "flux", {"source": 0, "band": len(bands)}, "float32", unit, "Flux of the source")
    if problem.resolved:
        layout.add_values(group, "moment", ["moment"], np.array(SPREAD_NAMES), "1", "Label of the variance")
        description = "Variances of the source before the beam; zero for a point"
        layout.add_array(group, "spread", {"source": 0, "moment": 3}, "float32", "pixel2", description)
