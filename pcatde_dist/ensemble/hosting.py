"""Ray nodes of our own, which contact nothing but their cluster and leave nothing behind."""

import json
import math
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from pcatde_dist.ensemble.node import temporary_root
from pcatde_dist.errors import InputError, PcatdeError

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
NO_OUTSIDE_CONTACT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Ray then takes loopback where it is given no address, in place of looking up a route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or the working folder, stores included, is uploaded
}
ANSWER_WITHIN = 10.0  # s
LEAST_TEMPORARY_SPACE = 20e6  # bytes, for Ray's logs and sockets
TOKEN_ADVICE = "its token goes in RAY_AUTH_TOKEN, or in the file ~/.ray/auth_token"


class Node:
    """Starts in the background, and lasts until it is closed or this process dies."""

    def __init__(self, environment: Mapping[str, str], **options: object) -> None:
        require_temporary_space()
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("node.py")), json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, **NO_OUTSIDE_CONTACT, **ONE_THREAD, "RAY_AUTH_MODE": "token", **environment},
            start_new_session=True,  # out of reach of Ctrl-C, and all in one place to be ended
            text=True,
        )

    def head_address(self) -> str:
        """Waits until the node is up."""
        assert self.process.stdout
        if address := self.process.stdout.readline().strip():
            return address
        self._errors.seek(0)
        errors = self._errors.read().strip()
        if "AuthenticationError" in errors:
            raise InputError(f"the cluster refused this node; {TOKEN_ADVICE}")
        raise PcatdeError(f"Ray did not start: {errors[-1000:]}")

    def close(self) -> None:
        with self._errors:
            self.process.communicate("\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def require_temporary_space() -> None:
    """Without it Ray's workers die as they start, and say nothing of the cause."""
    root = temporary_root()
    if (free := shutil.disk_usage(root).free) < LEAST_TEMPORARY_SPACE:
        raise PcatdeError(
            f"the temporary folder {root} is full: it has {free / 1e6:.1f} MB free, and Ray needs "
            f"{LEAST_TEMPORARY_SPACE / 1e6:.0f} MB. Make room there, or set TMPDIR to another folder"
        )


def usable_cores(system: Path = Path("/")) -> int:
    """Those of this job or container, where Ray would count the machine's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _cpu_groups(system):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def _cpu_groups(system: Path) -> Iterator[Path]:
    """This process's control groups and all above them, since a quota on any of them binds."""
    with suppress(OSError):
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(path.lstrip("/"))
                yield from (system / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


def reach(address: str) -> tuple[str, str]:
    """A head's address in numbers, and our own on the way there. Ray would try a wrong one for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"{address}: give the address of the cluster's head as HOST:PORT")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), ANSWER_WITHIN) as connection:
            head, own = connection.getpeername()[0], connection.getsockname()[0]
            return (f"[{head}]:{port}" if ":" in head else f"{head}:{port}"), own
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error
