"""numba's options, and where compiled kernels are kept."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from platformdirs import user_cache_path

from pcatde_dist.config.limits import MAX_BANDS, MAX_BREAKS
from pcatde_dist.model.variables import MOVES

Function = TypeVar("Function", bound=Callable[..., Any])

# No wider fastmath: proposals outside the prior are rejected through infinities and NaN.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _cache_folder() -> Path:
    """Named after all the sampler's sources, since numba notices a change only in a kernel's own file."""
    digest = hashlib.sha256(repr((MAX_BANDS, MAX_BREAKS, MOVES)).encode())  # these size the kernels' records
    # Machines that share a home folder must not write to one index.
    digest.update(
        repr((get_host_cpu_name(), get_host_cpu_features(), numba.__version__, sys.version)).encode()
    )
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        # numba also compiles again for another path or time, and `precompile` must know when it will.
        digest.update(f"{source} {source.stat().st_mtime_ns}".encode() + source.read_bytes())
    chosen = os.environ.get("PCATDE_CACHE_DIR")
    folder = (Path(chosen) if chosen else user_cache_path("pcatde-dist")) / digest.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    # Compute nodes often have a read-only home.
    return folder if os.access(folder, os.W_OK) else Path(tempfile.mkdtemp(prefix="pcatde-"), folder.name)


CACHE_FOLDER = _cache_folder()


class _ExpendableCache(FunctionCache):  # type: ignore[misc]
    """A kernel whose file is damaged is compiled again, and one that cannot be saved still runs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise any
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """An entry point: cached on disk, and run without the interpreter's lock."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        compiled._cache = _ExpendableCache(function)
    finally:
        numba.config.CACHE_DIR = usual
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Called from kernels only. It allocates nothing, and so counts no references."""
    return cast(Function, numba.njit(**_INNER)(function))


def inline(function: Function) -> Function:
    """A routine that is folded into its callers."""
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))


def subkernel(function: Function) -> Function:
    """Called from kernels only, and free to allocate."""
    return cast(Function, numba.njit(**_INNER | {"_nrt": True})(function))
