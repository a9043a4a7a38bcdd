"""Where compiled kernels are kept."""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

# All that a kernel can be made of.
COMPILED_FROM = ("config/limits.py", "kernels/*.py", "model/*.py", "render/**/*.py", "sampler/**/*.py")


def _cache_folder() -> Path:
    """Named after all those sources, since numba notices a change only in a kernel's own file."""
    digest, package = hashlib.sha256(), Path(__file__).parents[1]
    # Machines that share a home folder must not write to one index.
    digest.update(
        repr((get_host_cpu_name(), get_host_cpu_features(), numba.__version__, sys.version)).encode()
    )
    for source in sorted(path for pattern in COMPILED_FROM for path in package.glob(pattern)):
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


def keep_on_disk(dispatcher: Any) -> Any:
    with global_compiler_lock:  # the folder is a global setting
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
        try:
            dispatcher._cache = _ExpendableCache(dispatcher.py_func)
        finally:
            numba.config.CACHE_DIR = usual
    return dispatcher
