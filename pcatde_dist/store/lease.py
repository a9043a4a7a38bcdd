"""One writer at a time.

Leases are numbered files, and the highest number holds the store. Creating the next one is atomic, so
only one of two rivals can take over. The holder rewrites its file now and then, and a rival watches for
that rather than trusting another machine's clock. No file lock is used, since NFS keeps a dead client's.

A holder can stall at any moment, and wake after it has been replaced. So it stages its files, confirms its
lease, and only then moves them into place, while a successor begins by deleting all that is staged. Files
that were staged before the takeover are then gone, and those staged after it fail the confirmation.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.store.files import Files, in_parallel

FOLDER = ".lease"
STAGING = f"{FOLDER}/staged"
RENEW_EVERY = 3.0  # s
DEAD_AFTER = 20.0


class Lease:
    def __init__(self, files: Files) -> None:
        self._files, self._released, self._token = files, threading.Event(), uuid.uuid4().hex
        previous = _latest(files)
        if previous and _shows_life(files, previous):
            raise self._refusal()
        self._number = previous + 1
        if not files.create(_key(self._number), self._record()):
            raise self._refusal()
        if previous:
            files.delete(_key(previous))
        abandoned = files.names(STAGING)
        if not self._is_held():  # asked after the listing, which therefore names nothing of a successor's
            raise self._refusal()
        if abandoned:
            files.delete(*(f"{STAGING}/{name}" for name in abandoned))
            time.sleep(files.move_lag)
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    def write(self, *steps: Mapping[str, bytes]) -> None:
        """Each file appears whole, after all those of earlier steps, and never once the lease is lost."""
        contents = {key: content for step in steps for key, content in step.items()}
        staged = {key: f"{STAGING}/{uuid.uuid4().hex}" for key in contents}
        try:
            in_parallel(self._files.write, staged.values(), contents.values())
            self._confirm()
            for step in steps:
                in_parallel(self._files.move, map(staged.get, step), step)
        except OSError:
            with suppress(OSError):
                self._confirm()  # a takeover is the cause to name
            raise
        finally:
            with suppress(OSError):
                self._files.delete(*staged.values())

    def release(self) -> None:
        if self._released.is_set():
            return
        self._released.set()
        self._renewer.join()
        self._rewrite(b'{"released": true}')

    def _renew(self) -> None:
        while not self._released.wait(RENEW_EVERY):
            self._rewrite(self._record())

    def _rewrite(self, record: bytes) -> None:
        with suppress(OSError, PcatdeError):  # a commit reports either, and a lease that stays behind expires
            self._confirm()  # staging would make a store that was removed appear again
            self.write({_key(self._number): record})

    def _is_held(self) -> bool:
        """The token tells apart a new store in the same place, whose numbers begin again."""
        is_latest = _latest(self._files) == self._number
        return is_latest and _read(self._files, self._number).get("token") == self._token

    def _confirm(self) -> None:
        if not self._is_held():
            raise PcatdeError(f"{self._files.location} was taken over by another run, or removed")

    def _record(self) -> bytes:
        who = {"host": socket.gethostname(), "machine": _machine(), "pid": os.getpid(), "token": self._token}
        return json.dumps(who | {"renewed": time.time()}).encode()

    def _refusal(self) -> InputError:
        record = _read(self._files, _latest(self._files))
        who = f" (process {record['pid']} on {record['host']})" if "pid" in record else ""
        return InputError(f"{self._files.location} is being written by another run{who}")


def holder(files: Files) -> str | None:
    """Who seems to be writing, judged at a glance and without writing anything."""
    record = _read(files, _latest(files))
    if "pid" not in record or _is_over(record) or time.time() - record["renewed"] > DEAD_AFTER:
        return None
    return f"process {record['pid']} on {record['host']}"


def _shows_life(files: Files, number: int) -> bool:
    first, deadline = _read(files, number), time.monotonic() + DEAD_AFTER
    while not _is_over(record := _read(files, number)) and time.monotonic() < deadline:
        if record != first:
            return True
        time.sleep(RENEW_EVERY / 10)
    return False


def _is_over(record: dict[str, Any]) -> bool:
    if record.get("machine") != _machine():
        return "released" in record
    try:
        os.kill(record["pid"], 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return False


def _machine() -> str:
    """Equal for two processes only if they see the same process numbers."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text().strip()]
        parts += [str(Path("/proc/self/ns/pid").readlink())]
    return " ".join(parts)


def _key(number: int) -> str:
    return f"{FOLDER}/{number}"


def _latest(files: Files) -> int:
    return max((int(name) for name in files.names(FOLDER) if name.isdecimal()), default=0)


def _read(files: Files, number: int) -> dict[str, Any]:
    try:
        return dict(json.loads(files.read(_key(number)) or b"{}"))
    except ValueError:
        return {}
