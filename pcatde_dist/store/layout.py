"""The arrays of a store: their names, chunks and codecs."""

import io
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from pcatde_dist.model.state import State

Array = Any  # zarr.Array, whose type parameters differ between releases

CHUNK_BYTES = 2**20
CHUNK_ROWS = {"draw": 2**12, "source": 2**16, "byte_0": 2**18, "byte_1": 2**18}  # the dimensions that grow
WARMUP = "warmup_"
MISSING = {"f": np.nan, "i": -1}  # by kind of number. Other programs see it in place of a lost chunk too


def catalog_group(chain: int) -> str:
    return f"catalog/chain_{chain}"


def add_array(
    group: zarr.Group,
    name: str,
    sizes: dict[str, int],
    dtype: DTypeLike,
    units: str,
    description: str,
    **more: Any,
) -> Array:
    dtype = np.dtype(dtype)
    chunks = {dim: max(size, 1) for dim, size in sizes.items()}
    for dim in sizes.keys() & CHUNK_ROWS.keys():
        row_bytes = math.prod(chunks.values()) * dtype.itemsize
        chunks[dim] = min(CHUNK_ROWS[dim], max(1, CHUNK_BYTES // row_bytes))
    return group.create_array(
        name,
        shape=tuple(sizes.values()),
        dtype=str if dtype.kind in "UT" else dtype,
        chunks=tuple(chunks.values()),
        dimension_names=list(sizes),
        fill_value=MISSING.get(dtype.kind),
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes={"units": units, "description": description, **more},
        config={"write_empty_chunks": True},
    )


def add_values(
    group: zarr.Group, name: str, dims: Sequence[str], values: NDArray[Any], units: str, description: str
) -> None:
    array = add_array(
        group, name, dict(zip(dims, values.shape, strict=True)), values.dtype, units, description
    )
    if values.size:
        array[...] = values


def growing_axis(array: Array) -> int:
    return next(axis for axis, dim in enumerate(array.metadata.dimension_names) if dim in CHUNK_ROWS)


def rows(array: Array, start: int, stop: int) -> tuple[slice, ...]:
    return (*[slice(None)] * growing_axis(array), slice(start, stop))


def checksum(array: Array, values: NDArray[Any], so_far: int) -> int:
    """Continue the CRC-32 of an array's rows, which does not depend on how they were split into commits."""
    by_row = np.moveaxis(values, growing_axis(array), 0)
    return zlib.crc32(by_row.astype(array.dtype.newbyteorder("<")).tobytes(), so_far)


def pack_states(states: Sequence[State]) -> NDArray[np.uint8]:
    named: dict[str, Any] = {f"{k}/{name}": v for k, state in enumerate(states) for name, v in state.items()}
    np.savez(file := io.BytesIO(), **named)
    return np.frombuffer(file.getbuffer(), np.uint8)


def unpack_states(packed: NDArray[np.uint8]) -> list[State]:
    states: dict[str, State] = {}
    with np.load(io.BytesIO(packed.tobytes()), allow_pickle=False) as named:
        for key, values in named.items():
            chain, name = key.split("/", 1)
            states.setdefault(chain, {})[name] = values
    return list(states.values())
