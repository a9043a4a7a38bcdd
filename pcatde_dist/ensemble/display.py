"""Progress: a bar in a notebook, one live line on a terminal, and plain log lines elsewhere."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, Self

from pcatde_dist.ensemble.coordinator import Coordinator
from pcatde_dist.ensemble.signals import Stop
from pcatde_dist.ensemble.summary import duration
from pcatde_dist.sampler.fields.rounds import ROUNDS

if TYPE_CHECKING:
    from rich.live import Live

REDRAW_EVERY, LOG_EVERY = 0.5, 10.0  # s
LOG_SPACING = 0.05  # of the time so far, so that a long run's log stays short


class _NotebookBar:
    def __init__(self) -> None:
        self._handle = import_module("IPython.display").display({"text/plain": ""}, raw=True, display_id=True)

    def update(self, line: str, share: float) -> None:
        value = f' value="{share:.3f}"' if math.isfinite(share) else ""  # with none, the bar only pulses
        self._show(line, f"<progress{value}></progress> {escape(line)}")

    def stop(self) -> None:
        self._show("", "")

    def _show(self, text: str, html: str) -> None:
        self._handle.update({"text/plain": text, "text/html": html}, raw=True)


class Display:
    def __init__(self, stop: Stop, started: float, quiet: bool = False) -> None:
        self._stop, self._started, self._quiet = stop, started, quiet
        self._live: Live | None = None
        self._bar: _NotebookBar | None = None
        self._shown_at = -math.inf
        self._phase: bool | None = None
        self._phase_began = (started, 0)  # time and draws

    def __enter__(self) -> Self:
        if not self._quiet and type(sys.stderr).__module__.startswith("ipykernel"):
            self._bar = _NotebookBar()
            self.show("starting")
        elif not self._quiet and sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, markup=False, emoji=False, highlight=False)
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
            self.show("starting")
        return self

    def __exit__(self, *_: object) -> None:
        if shown := self._live or self._bar:
            shown.stop()

    def tell(self, line: str) -> None:
        """A line that stays."""
        with suppress(OSError):  # a log on a full disk, or a closed pipe, is no reason to stop sampling
            if self._live:
                self._live.console.print(line, soft_wrap=True)
            elif not self._quiet:
                print(line, file=sys.stdout if self._bar else sys.stderr, flush=True)

    def due(self) -> bool:
        now = time.monotonic()
        interval = (
            REDRAW_EVERY if self._live or self._bar else max(LOG_EVERY, LOG_SPACING * (now - self._started))
        )
        return now - self._shown_at >= interval

    def show(self, line: str, share: float = math.nan) -> None:
        """A line that the next one replaces, and the share of the work that is done."""
        self._shown_at = time.monotonic()
        line = f"[{duration(self._shown_at - self._started)}] {line}"
        if self._bar:
            self._bar.update(line, share)
        elif self._live:
            with suppress(OSError):
                self._live.update(line, refresh=True)
        else:
            self.tell(line)

    def watch(self, runs: Sequence[Coordinator]) -> None:
        """Show a single run."""
        run, monitor = runs[0], runs[0].monitor
        changed = monitor.warmup != self._phase
        if changed or math.isnan(run.pace):
            self._phase, self._phase_began = monitor.warmup, (time.monotonic(), monitor.draws)
        if changed or self.due():
            spent, left = time.monotonic() - self._started, self._seconds_left(run)
            share = spent / (spent + left) if math.isfinite(left) else math.nan
            self.show(self._describe(run), run.pilot.rounds / ROUNDS if run.pilot.is_needed else share)

    def _describe(self, run: Coordinator) -> str:
        monitor = run.monitor
        parts = [f"{'burn-in' if monitor.warmup else 'sampling'}: {monitor.draws} draws a chain"]
        if run.pilot.is_needed:
            parts = [f"settling the noise and the fields: round {run.pilot.rounds + 1} of {ROUNDS}"]
        if (
            math.isnan(run.pace)
            and not (run.pilot.rounds or run.pilot.settled)
            and time.monotonic() - self._started > LOG_EVERY
        ):
            parts.append("no chain has answered yet (a first run compiles for a minute or two)")
        if monitor.verdict:
            parts.append(f"worst R-hat {monitor.verdict.rhat:.3f}, lowest ESS {monitor.verdict.ess:.0f}")
        if math.isfinite(left := self._seconds_left(run)):
            parts.append(f"about {duration(left)} left")
        return ", ".join(parts)

    def _seconds_left(self, run: Coordinator) -> float:
        return min(self._stop.seconds_left(), self._seconds_needed(run))

    def _seconds_needed(self, run: Coordinator) -> float:
        monitor, (began, draws_then) = run.monitor, self._phase_began
        shortfall = monitor.verdict.shortfall if monitor.verdict else math.nan
        needed = run.settings.draws or monitor.diagnosed_at * shortfall
        if monitor.warmup or monitor.draws == draws_then or math.isnan(needed):
            return math.inf
        to_go = min(needed, monitor.last_draw) - monitor.draws
        return max(0.0, to_go) * (time.monotonic() - began) / (monitor.draws - draws_then)
