"""The kinds of compiled function, and numba's options for each."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# No wider fastmath: proposals outside the prior are rejected through infinities and NaN.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class Compiled:
    """Imports numba on first use, so that a coordinator can read the sampler's declarations without it."""

    def __init__(self, function: Callable[..., Any], cached: bool, options: dict[str, Any]) -> None:
        self._function, self.cached, self._options = function, cached, options

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        from pcatde_dist.kernels.cache import keep_on_disk

        dispatcher = numba.njit(**self._options)(self._function)
        return keep_on_disk(dispatcher) if self.cached else dispatcher

    @property
    def _numba_type_(self) -> Any:
        """What numba takes this for, where compiled code names it."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def kernel(function: Function) -> Function:
    """An entry point: cached on disk, and run without the interpreter's lock."""
    return cast(Function, Compiled(function, True, _OPTIONS | {"nogil": True}))


def subkernel(function: Function) -> Function:
    """Called from kernels only, and free to allocate."""
    return cast(Function, Compiled(function, False, _INNER | {"_nrt": True}))


def routine(function: Function) -> Function:
    """Called from kernels only. It allocates nothing, and so counts no references."""
    return cast(Function, Compiled(function, False, _INNER))


def inline(function: Function) -> Function:
    """A routine that is folded into its callers."""
    return cast(Function, Compiled(function, False, _INNER | {"forceinline": True}))


def macro(function: Function) -> Function:
    """Pasted into its callers before they are compiled, so nesting these adds no time to compiling."""
    return cast(Function, Compiled(function, False, _INNER | {"inline": "always"}).dispatcher)
