import errno
import fcntl
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
from contextlib import nullcontext

import numpy as np
import pytest

from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store import lease
from pcatde_dist.store.files import Folder
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from tests.store.examples import append_draws, small_problem
from verification.faults.freezes import run_with_freezes


@pytest.fixture
def separate_nodes(monkeypatch):
    """Process numbers tell nothing, as between the nodes of a cluster."""
    machines = iter(range(10**6))
    monkeypatch.setattr(lease, "_machine", lambda: str(next(machines)))
    monkeypatch.setattr(lease, "RENEW_EVERY", 0.05)


def test_a_second_writer_is_refused_until_the_first_closes(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY", 0.05)
    with StoreWriter(tmp_path):
        assert lease.holder(Folder(tmp_path))
        with pytest.raises(InputError, match=r"being written by another run \(process \d+"):
            StoreWriter(tmp_path)
    assert lease.holder(Folder(tmp_path)) is None
    StoreWriter(tmp_path).close()


def test_a_live_writer_on_another_node_is_respected(tmp_path, separate_nodes):
    with StoreWriter(tmp_path), pytest.raises(InputError, match="another run"):
        StoreWriter(tmp_path)


def test_a_killed_writer_is_replaced_with_no_wait(tmp_path, monkeypatch):
    program = (
        "import os, sys; from pcatde_dist.store import files, lease;"
        "held = lease.Lease(files.files_at(sys.argv[1])); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=False)
    assert "pid" in json.loads((tmp_path / ".lease/1").read_text())
    monkeypatch.setattr(time, "sleep", None)
    assert lease.holder(Folder(tmp_path)) is None
    StoreWriter(tmp_path).close()


def test_a_silent_writer_is_replaced_and_can_commit_no_more(tmp_path, separate_nodes, monkeypatch):
    monkeypatch.setattr(lease, "DEAD_AFTER", 0.2)
    monkeypatch.setattr(lease.Lease, "_renew", lambda self: None)
    with StoreWriter(tmp_path) as silent:
        silent.create(small_problem(), variables(small_problem()), {}, 2)
        with StoreWriter(tmp_path) as successor:
            append_draws(successor, small_problem(), 0, 3)
            successor.commit()
            append_draws(silent, small_problem(), 0, 1)
            with pytest.raises(PcatdeError, match="taken over"):
                silent.commit()
            silent.close()
            successor.commit()
    assert open_store(tmp_path).draws == 3


def stall_and_take_over(location, kind, key, monkeypatch):
    """A writer stalls just before `key` would change, and wakes once a successor has committed."""
    monkeypatch.setattr(lease, "DEAD_AFTER", 0.1)
    monkeypatch.setattr(lease.Lease, "_renew", lambda self: None)
    move, first = kind.move, threading.Lock()

    def stalling(self, source, target):
        if target == key and first.acquire(blocking=False):
            with StoreWriter(location) as successor:
                append_draws(successor, small_problem(), 1, 5)
                successor.commit([{"by": np.array(2)}])
                committed.append(open_store(location).draws)
        move(self, source, target)

    committed = []
    with StoreWriter(location) as stalled:
        stalled.create(small_problem(), variables(small_problem()), {}, 2)
        append_draws(stalled, small_problem(), 0, 1)
        monkeypatch.setattr(kind, "move", stalling)
        with pytest.raises(PcatdeError, match="taken over"):
            stalled.commit([{"by": np.array(1)}])
    store = open_store(location)
    assert [store.draws] == committed and store.states() == [{"by": 2}]
    assert store.files.names(lease.STAGING) == []


@pytest.mark.parametrize(
    "key", ["posterior/n_sources/c.0.0", "checkpoint/slot_1/c.0", "zarr.json", "posterior/draw/zarr.json"]
)
def test_a_write_that_was_about_to_land_is_fenced_off(tmp_path, key, monkeypatch):
    stall_and_take_over(tmp_path, Folder, key, monkeypatch)


def test_a_frozen_writer_damages_nothing(tmp_path):
    tally, faults = run_with_freezes(str(tmp_path), 8, seed=0)
    assert (tally["freezes"], faults) == (8, [])


def test_a_writer_whose_store_was_removed_leaves_a_new_one_there_alone(tmp_path):
    with StoreWriter(tmp_path / "run") as old:
        old.create(small_problem(), variables(small_problem()), {}, 2)
        shutil.rmtree(tmp_path / "run")
        with StoreWriter(tmp_path / "run") as new:
            new.create(small_problem(), variables(small_problem()), {}, 3)
            with pytest.raises(PcatdeError, match="taken over"):
                old.commit()
    assert open_store(tmp_path / "run").chains == 3


def test_the_file_lock_of_a_dead_client_does_not_hold_the_store(tmp_path):
    StoreWriter(tmp_path).close()
    with (tmp_path / ".lease/lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with StoreWriter(tmp_path):
            assert lease.holder(Folder(tmp_path))


@pytest.mark.parametrize(("code", "writes"), [(errno.EINVAL, True), (errno.EIO, False)])
def test_folders_that_cannot_be_synced_serve_but_failing_ones_do_not(tmp_path, monkeypatch, code, writes):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    with nullcontext() if writes else pytest.raises(InputError, match="Input/output error"):
        with StoreWriter(tmp_path) as writer:
            writer.create(small_problem(), variables(small_problem()), {}, 2)
        assert open_store(tmp_path).chains == 2
