"""The program that keeps one Ray node: `python node.py OPTIONS`, with Ray's options as JSON.

It prints the head's address and waits for its standard input to end, which happens however its parent
dies. It then ends every process of its session, and removes Ray's files.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

# Sockets lie 77 characters deeper than this, and their paths may have 103 bytes.
LONGEST_TEMPORARY_ROOT = 25


def temporary_root() -> str:
    root = tempfile.gettempdir()
    return root if len(os.fsencode(root)) <= LONGEST_TEMPORARY_ROOT else "/tmp"


def start_node(given: dict[str, Any]) -> Any:
    """A head, unless it is given a `gcs_address` to join."""
    from ray._private import utils
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class BareNode(Node):
        def start_api_server(self, **_: object) -> None:
            """Left out: it is slow to start, and it is what asks cloud metadata addresses about usage."""

    # Ray's agent then loads none of its monitoring, which would take processor time from the chains.
    utils.get_dashboard_dependency_error = lambda: ImportError("not wanted")
    options: dict[str, Any] = given | {
        "num_gpus": 0,
        "resources": {"TPU": 0},  # detecting one asks a metadata address too
        "include_dashboard": False,
        "include_log_monitor": False,
        "no_monitor": True,
        "min_worker_port": 0,  # any that are free, since other jobs may share the machine
        "max_worker_port": 0,
    }
    if head := not given.get("gcs_address"):
        options["_system_config"] = {
            "task_events_report_interval_ms": 0,
            "enable_metrics_collection": False,
            "worker_niceness": 0,  # at Ray's 15, any other process starves the chains
        }
    ensure_token_if_auth_enabled(create_token_if_missing=head)
    return BareNode(RayParams(**options), head=head, shutdown_at_exit=False)


def end_session() -> None:
    deadline = time.monotonic() + 5
    while (members := [pid for pid in psutil.pids() if _is_ours(pid)]) and time.monotonic() < deadline:
        for pid in members:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _is_ours(pid: int) -> bool:
    try:
        return pid != os.getpid() == os.getsid(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


def main() -> None:
    # A batch system signals every process. Ray's inherit this mask and so outlast the run, which else
    # would hang in its next call to them, and be ended by Ray without its last commit.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGUSR1})
    folder = tempfile.mkdtemp(prefix="pc", dir=temporary_root())

    def finish() -> None:
        end_session()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    def finish_after_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        finish()

    threading.Thread(target=finish_after_parent).start()
    try:
        # Ray opens its own folder to all users, so that lies inside a private one.
        node = start_node(json.loads(sys.argv[1]) | {"temp_dir": f"{folder}/r"})
        print(node.gcs_address, flush=True)
        while node.head or node.remaining_processes_alive():  # a worker's end when its head is gone
            time.sleep(1)
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        finish()


if __name__ == "__main__":
    main()
