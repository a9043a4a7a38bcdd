"""One chain's threads. Work is split by the map alone, so their number changes no result."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pcatde_dist.model.problem import Problem

Result = TypeVar("Result")
THREADED_PIXELS = 40_000  # on a smaller map, handing work over costs more than it saves


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count) if count > 1 else None

    def map(self, work: Callable[[int], Result], items: Iterable[int]) -> list[Result]:
        return list((self._pool.map if self._pool else map)(work, items))

    def in_order(self, work: Callable[[int], None], after: Mapping[int, list[int]]) -> None:
        """Does the keys of `after` in turn, or as soon as the earlier ones that each names are done."""
        if self._pool is None:
            self.map(work, after)
            return
        futures: dict[int, Future[None]] = {}

        def when_free(item: int) -> None:
            for earlier in after[item]:
                futures[earlier].result()
            work(item)

        for item in after:
            futures[item] = self._pool.submit(when_free, item)
        for future in futures.values():
            future.result()


SERIAL = Threads(1)


def is_threaded(problem: Problem) -> bool:
    return problem.bands[0].image.size >= THREADED_PIXELS
