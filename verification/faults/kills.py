"""SIGKILL at random moments, with a reader on the store throughout."""

import itertools
import random
import threading
import time
from collections import Counter
from pathlib import Path

import xarray as xr

from pcatde_dist.store.files import Folder
from pcatde_dist.store.lease import STAGING
from pcatde_dist.store.reader import open_store
from verification.faults.command import Command, committed, settings
from verification.faults.compare import Draws, draws_in, draws_of, mismatches

MOMENTS = ("in a commit", "while sampling", "in a commit", "while sampling", "in start-up")


class Reader(threading.Thread):
    """Opens the store with plain xarray over and over, and holds what it sees to the reference."""

    def __init__(self, store: Path, reference: Draws) -> None:
        super().__init__(daemon=True)
        self._store, self._reference, self._done = store, reference, threading.Event()
        self.reads, self.faults = 0, list[str]()

    def run(self) -> None:
        root, read_at = self._store / "zarr.json", 0.0
        while not self._done.wait(0.05):
            # Without a pause while commits come; it would only slow a start-up down.
            if root.exists() and (time.time() - root.stat().st_mtime < 1 or time.time() - read_at > 2):
                read_at = time.time()
                try:
                    tree = xr.open_datatree(self._store, engine="zarr", consolidated=True).load()
                    if tree.children and (wrong := mismatches(draws_in(tree), self._reference, whole=False)):
                        self.faults.append(f"a reader saw wrong draws in {wrong}")
                except Exception as error:
                    self.faults.append(f"a reader failed: {error!r}")
                self.reads += 1

    def stop(self) -> None:
        self._done.set()
        self.join()


def run_with_kills(
    config: Path, run: dict[str, object], reference: Draws, kills: int, seed: int
) -> tuple[Counter[str], list[str]]:
    """Finish as many runs as `kills` takes. Returns a tally, and a line for each fault."""
    rng, tally, faults = random.Random(seed), Counter[str](), list[str]()
    for number in itertools.count():
        store = config.with_name(f"killed_{seed}_{number}.zarr")
        (reader := Reader(store, reference)).start()
        while True:
            before = committed(store)
            with Command(
                "run", config, "--store", store, *settings(**run, checkpoint_every="1 ms")
            ) as command:
                moment = MOMENTS[tally["kills"] % len(MOMENTS)]
                if tally["kills"] == kills or not _wait_for(moment, command, store, rng):
                    if command.finish() != 0:
                        faults.append(f"a run failed: {command.output[-500:]}")
                    break
                command.family()  # while its sessions can still be told
                command.process.kill()
                command.finish()
                faults += [f"this outlived a kill: {title}" for title in command.survivors(10)]
            tally.update(["kills", f"aimed {moment}", *["left a commit half written"] * (_staged(store) > 1)])
            if committed(store) < before:
                faults.append("committed draws were lost")
        reader.stop()
        tally.update({"runs": 1, "reads": reader.reads})
        faults += reader.faults + [
            f"{path} differs" for path in mismatches(draws_of(open_store(store)), reference)
        ]
        if tally["kills"] == kills or faults:
            break
    return tally, faults


def _wait_for(moment: str, command: Command, store: Path, rng: random.Random) -> bool:
    if moment == "in start-up":
        time.sleep(rng.uniform(0, 4))
        return command.running
    before = committed(store)
    command.wait_until(lambda: committed(store) > before, pause=0.1)
    time.sleep(rng.uniform(0, 0.6))
    if moment == "in a commit":
        command.wait_until(lambda: _staged(store) > 1, pause=0.001)  # a lease's renewal stages one
        time.sleep(rng.uniform(0, 0.02))
    return command.running


def _staged(store: Path) -> int:
    return len(Folder(store).names(STAGING))
