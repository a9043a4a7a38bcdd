"""SIGSTOP at random moments of a commit, a takeover, and SIGCONT. Run as a program, it is the victim."""

import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np

from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Domain, Problem, SourcePrior
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store import lease
from pcatde_dist.store.files import files_at
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter

BAND = Band("A", np.zeros((4, 4)), np.ones((4, 4)), GaussianBeam.circular(2))
PROBLEM = Problem((BAND,), Domain(BAND.usable, 0), SourcePrior(1.0, 2.0, 1.0))
VARIABLES = variables(PROBLEM)
VICTIM, SUCCESSOR = 1, 2  # the value of every number that each one writes
SILENCE = 0.2  # s, after which the successor takes over


def run_with_freezes(place: str, count: int, seed: int) -> tuple[Counter[str], list[str]]:
    """Each freeze has a new store under `place`. Returns a tally, and a line for each fault."""
    rng, tally, faults = random.Random(seed), Counter[str](), list[str]()
    program = [sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        patch.object(lease, "DEAD_AFTER", SILENCE),
        subprocess.Popen(program, cwd=Path(__file__).parents[2], **pipes) as victim,
    ):
        try:
            for number in range(count):
                location = f"{place}/frozen_{seed}_{number}.zarr"
                try:
                    _freeze_once(victim, location, rng, tally)
                except PcatdeError as error:
                    faults.append(str(error))
        finally:
            victim.kill()
    return tally, faults


def _freeze_once(victim: subprocess.Popen, location: str, rng: random.Random, tally: Counter[str]) -> None:
    print(location, file=victim.stdin, flush=True)
    commit_seconds = float(victim.stdout.readline())
    time.sleep(rng.uniform(0, commit_seconds))
    victim.send_signal(signal.SIGSTOP)
    staged, early = bool(files_at(location).names(".lease/staged")), rng.random() < 0.5
    tally.update(["freezes", *["with files staged"] * staged, *["woken by a timer"] * early])
    timer = threading.Timer(rng.uniform(0, 4 * commit_seconds), victim.send_signal, [signal.SIGCONT])
    try:
        if early:  # so that it also wakes during the takeover, or a commit of its successor
            timer.interval += SILENCE
            timer.start()
        with _take_over(location) as successor:
            inherited = open_store(location).draws
            for draws in (7, 2):
                _commit(successor, SUCCESSOR, draws)
    finally:
        if early:
            timer.join()
        victim.send_signal(signal.SIGCONT)
        last_words = victim.stdout.readline()
    _require_whole(location, [VICTIM] * inherited + [SUCCESSOR] * 9)
    with StoreWriter(location) as resumed:
        _commit(resumed, SUCCESSOR, 1)
    _require_whole(location, [VICTIM] * inherited + [SUCCESSOR] * 10)
    if "taken over" not in last_words:
        raise PcatdeError(f"{location}: the woken writer ended with {last_words!r}")


def _take_over(location: str) -> StoreWriter:
    for _ in range(10):
        try:
            return StoreWriter(location)
        except InputError as error:  # a victim that wakes early may renew its lease in time
            refusal = error
    raise refusal


def _commit(writer: StoreWriter, value: int, draws: int) -> None:
    writer.append({name: np.full((1, draws, *each.shape), value) for name, each in VARIABLES.items()})
    catalog = Catalog(np.full(1, value), np.full(1, value), np.full((1, 1), value))
    writer.append_catalogs(0, range(draws), [catalog] * draws)
    writer.commit([{"writer": np.array(value)}])


def _require_whole(location: str, writers: list[int]) -> None:
    store = open_store(location)  # which checks every array against its checksum
    found = store.array("posterior/n_sources")[0].tolist()
    if found != writers or store.states()[0]["writer"] != SUCCESSOR:
        raise PcatdeError(f"{location} holds the draws {found}, where {writers} were committed")


def _write_until_replaced(location: str) -> None:
    try:
        with StoreWriter(location) as writer:
            writer.create(PROBLEM, VARIABLES, {}, 1)
            for _ in range(2):
                started = time.monotonic()
                _commit(writer, VICTIM, 3)
            print(time.monotonic() - started, flush=True)
            while True:
                _commit(writer, VICTIM, 3)
    except PcatdeError as error:
        print(error, flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        _write_until_replaced(line.strip())
