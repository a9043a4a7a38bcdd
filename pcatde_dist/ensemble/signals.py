"""What ends an invocation from outside: a signal, or its time limit."""

import math
import signal
import threading
import time
from typing import Any, Self

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
CLOSING_SECONDS = 1.0  # kept back from the time limit for the last commit


class Stop:
    """While it is entered, a signal only sets a flag, so that it cannot cut into a commit."""

    def __init__(self, started: float, max_time: float | None) -> None:
        self.signal: signal.Signals | None = None
        limit = math.inf if max_time is None else max_time
        self._deadline = started + max(limit - CLOSING_SECONDS, 0.9 * limit)
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self.listen()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def listen(self) -> None:
        """Call it again after joining Ray, which takes SIGTERM for itself."""
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                self._previous.setdefault(number, signal.signal(number, self.receive))

    def receive(self, number: int, _: object = None) -> None:
        self.signal = self.signal or signal.Signals(number)

    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def reason(self) -> str | None:
        if self.signal:
            return f"interrupted by {self.signal.name}"
        return None if self.seconds_left() else "run.max_time was reached"
