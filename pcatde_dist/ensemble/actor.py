"""What runs in a worker's process. It keeps samplers, and no chain's state."""

import hashlib
import os
import socket
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from pcatde_dist.ensemble.hosting import ONE_THREAD
from pcatde_dist.ensemble.tasks import Result, Task, perform

if TYPE_CHECKING:
    from pcatde_dist.sampler.chain import Sampler

SAMPLERS_KEPT = 3


class ChainActor:
    def __init__(self, threads: int) -> None:
        os.environ.update(ONE_THREAD)  # a threaded BLAS would round differently on another number of cores
        threadpool_limits(1)
        self._threads = threads
        self._sampler = lru_cache(SAMPLERS_KEPT)(self._build_sampler)

    def introduce(self) -> tuple[str, str, str]:
        """This node's name, identifier and software, once the kernels are imported."""
        import ray

        import pcatde_dist.sampler.chain  # noqa: F401

        return socket.gethostname(), ray.get_runtime_context().get_node_id(), software()

    def perform(self, problem: list[Any], task: Task) -> Result:
        """The problem's reference comes in a list, so that Ray fetches it only when we ask."""
        return perform(self._sampler(problem[0]), task)

    def _build_sampler(self, reference: Any) -> "Sampler":
        import ray

        from pcatde_dist.sampler.chain import Sampler
        from pcatde_dist.sampler.precompile import precompile

        precompile()
        return Sampler(ray.get(reference), threads=self._threads)


@cache
def software() -> str:
    """All that decides a draw. The digest tells apart two checkouts with one version number."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for source in sorted(package.rglob("*.py")):
        digest.update(source.read_bytes())
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    return f"pcatde-dist {version('pcatde-dist')} ({digest.hexdigest()[:8]}), {versions}"
