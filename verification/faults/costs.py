"""What coordination costs in time and memory."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

import pcatde_dist
from pcatde_dist.ensemble.ledger import Ledger
from pcatde_dist.ensemble.monitor import Monitor
from verification.faults.command import Command, committed

TIMED = {"commits": (Ledger, "commit"), "checks": (Monitor, "_diagnose")}


def time_shares(config: Path, store: Path, overrides: list[str]) -> dict[str, float]:
    """The coordinator's processor time, as shares of all that the chains' draws took."""
    spent = Counter[str]()

    def timed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            began = time.process_time()
            result = method(*arguments)
            spent[name] += time.process_time() - began  # type: ignore[assignment]
            return result

        return wrapper

    with ExitStack() as stack:
        for name, (owner, method) in TIMED.items():
            stack.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        print(pcatde_dist.run(config, store, overrides, quiet=True))
    opened = pcatde_dist.open_store(store)
    drawing = sum(opened.array(f"{phase}sample_stats/time")[:].sum() for phase in ("", "warmup_"))
    return {name: spent[name] / drawing for name in TIMED}


def memory_by_tenth(config: Path, store: Path, overrides: list[str]) -> list[float]:
    """The coordinator's highest resident memory, in MB, in each tenth of the time that it sampled."""
    with Command("run", config, "--store", store, *(f"--set={each}" for each in overrides)) as command:
        coordinator, sizes = psutil.Process(command.process.pid), []
        command.wait_until(lambda: "sampling:" in command.output)
        while command.running and (size := coordinator.memory_info().rss) and "\n\n" not in command.output:
            sizes.append(size / 1e6)
            time.sleep(0.1)
        if command.finish() not in (0, 3):
            raise RuntimeError(command.output)
    print(f"{committed(store)} draws a chain")
    return [max(sizes[len(sizes) * tenth // 10 : len(sizes) * (tenth + 1) // 10]) for tenth in range(10)]
