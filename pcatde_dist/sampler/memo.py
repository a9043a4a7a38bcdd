"""Caches that die with their owner."""

import weakref
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

Result = TypeVar("Result")


def memoized(method: Callable[..., Result], size: int | None) -> Callable[..., Result]:
    """Of a bound method. A plain cache would make a cycle, which keeps the owner's maps long after use."""
    bound: Any = method
    return lru_cache(size)(partial(bound.__func__, weakref.proxy(bound.__self__)))
