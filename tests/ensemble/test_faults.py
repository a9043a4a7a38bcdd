"""The short form of `python -m verification.faults`, and the faults that need only one try."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

import pcatde_dist
from pcatde_dist.ensemble.loop import SURVEY_EVERY
from pcatde_dist.store.reader import open_store
from verification.faults.command import Command, committed, settings
from verification.faults.compare import draws_of, mismatches
from verification.faults.kills import run_with_kills

OFTEN = settings(checkpoint_every="1 ms")


def test_kills_leave_the_store_readable_and_the_draws_the_same(undisturbed):
    tally, faults = run_with_kills(undisturbed.config, undisturbed.run, undisturbed.draws, kills=2, seed=0)
    assert faults == [] and tally["kills"] == 2 and tally["reads"] > 0


def test_signals_and_dead_actors_lose_nothing(undisturbed, tmp_path):
    store = tmp_path / "my run.zarr"
    words = [
        "run",
        undisturbed.config,
        "--store",
        store,
        *settings(**undisturbed.run | {"draws": 10**6}),
        *OFTEN,
    ]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        before = committed(store)
        with Command(*words) as command:
            assert command.wait_until(lambda before=before: committed(store) > before), command.output
            family = command.family()
            if number == signal.SIGINT:
                assert "sampling" in (state := pcatde_dist.status(store).state) or "burning in" in state
                with pytest.raises(pcatde_dist.InputError, match="being written by another run"):
                    pcatde_dist.resume(store)
                for actor in command.actors():
                    actor.kill()
                assert command.wait_until(lambda: "goes on from its last state" in command.output)
                before = committed(store)
                assert command.wait_until(lambda before=before: committed(store) > before), command.output
                os.killpg(command.process.pid, number)  # as a terminal does
            elif number == signal.SIGTERM:
                for process in family:  # as Slurm does, and Ray's processes have time to act on it
                    if process.pid != command.process.pid:
                        process.send_signal(number)
                later = time.monotonic() + 1.5 * SURVEY_EVERY
                command.wait_until(lambda later=later: time.monotonic() > later)
                command.process.send_signal(number)
            else:
                command.process.send_signal(number)
            assert command.finish() == 128 + number, command.output
            assert command.output.endswith(f"To go on: pcatde resume '{store}'\n") and not command.survivors()
        assert number.name in pcatde_dist.status(store).state
        words = ["resume", store]
    found = draws_of(open_store(store))
    shorter, longer = sorted((found, undisturbed.draws), key=lambda draws: len(draws["posterior/draw"]))
    assert not mismatches(shorter, longer, whole=False)


def can_trace():
    return shutil.which("strace") and subprocess.run(["strace", "true"], capture_output=True).returncode == 0


@pytest.mark.skipif(not can_trace(), reason="needs strace")
def test_a_local_run_stays_on_loopback_and_one_core_gives_the_same_draws(undisturbed, tmp_path):
    log, store = tmp_path / "calls", tmp_path / "run.zarr"
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto,sendmmsg",
        "-s",
        "0",
        "-o",
        log,
    ]
    prefix = [*strace, "taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    with Command(
        "run", undisturbed.config, "--store", store, *settings(**undisturbed.run), prefix=prefix
    ) as command:
        assert command.finish() == 0, command.output
    calls = re.findall(r'(\w+)\(\d+, .*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text())
    assert {"bind", "connect"} <= {call for call, _ in calls}
    addresses = {(call, ipaddress.ip_address(text.removeprefix("::ffff:"))) for call, text in calls}
    assert {each for each in addresses if not each[1].is_loopback} == set()
    assert not mismatches(draws_of(open_store(store)), undisturbed.draws)
