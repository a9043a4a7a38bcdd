"""One run's decisions and commits, with no Ray: it names tasks, takes their results, and is stepped.

Every decision falls at a fixed draw count and uses only the draws up to it. So the draws are the same
however the work is split, repeated or resumed.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pcatde_dist.config.run import RunSettings
from pcatde_dist.diagnostics.convergence import Verdict, diagnose, judge
from pcatde_dist.ensemble import check_schedule
from pcatde_dist.ensemble.burn_in import LONGEST, BurnIn
from pcatde_dist.ensemble.segments import Segment, Segments
from pcatde_dist.ensemble.tasks import Result, Task
from pcatde_dist.ensemble.trace import Trace
from pcatde_dist.errors import PcatdeError
from pcatde_dist.model.variables import variables
from pcatde_dist.sampler import tuning
from pcatde_dist.store.reader import Store, open_store
from pcatde_dist.store.writer import StoreWriter

CALL_SECONDS = 0.5
TRACE_DRAWS = 4096
# Draws that wait bring the next commit forward once they pass both: bytes a chain, and times its state.
MOST_PENDING_BYTES, MOST_PENDING_STATES = 2**20, 4
MOST_FAILURES = 4  # of one chain, in a row
LAG_FACTOR, LAG_SECONDS = 3.0, 30.0


class Coordinator:
    """Goes on from the last commit of the store that `writer` holds, and closes it at the end."""

    def __init__(
        self,
        writer: StoreWriter,
        store: Store,
        settings: RunSettings,
        tell: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.location, self.problem, self.settings, self.tell = store.location, store.problem, settings, tell
        record = store.progress
        self.warmup: bool = record.get("warmup", settings.burn_in != 0)
        self.outcome: str | None = None  # "converged", or "done" with the fixed draws
        self.stopped: str | None = None  # why it ended short of that
        self.error: PcatdeError | None = None
        self.verdict: Verdict | None = None  # of the latest check in this phase
        self.diagnosed_at = 0
        self._writer, self._states = writer, store.states()
        self._burn_in, self._segments = BurnIn(settings.burn_in), Segments(settings.chains)
        self._trace = Trace.from_store(store, self._capacity(), self.warmup)
        self._notes: dict[str, str] = record.get("notes", {})
        self._told: set[str] = set()
        self._failures: Counter[int] = Counter()
        self._lost_seconds = np.zeros(settings.chains)
        self._committed_at = time.monotonic()
        self._began = self._committed_at - record.get("seconds", 0)
        self._next_check: int = check_schedule.check_after(self.draws - 1)
        if record.get("goal") == self._goal():
            self._next_check, self.outcome = record["next_check"], record["outcome"]
        elif self.draws >= check_schedule.FIRST_CHECK:
            self._next_check = self.draws  # new targets may be met already
        if self.finished:
            writer.close()
        elif not self.warmup:
            self._decide_sampling()

    @property
    def draws(self) -> int:
        """That every chain has made in the present phase."""
        return self._trace.draws

    @property
    def finished(self) -> bool:
        return bool(self.outcome or self.stopped)

    @property
    def pace(self) -> float:
        """Seconds a draw of one chain; NaN until known."""
        return self._segments.pace

    def next_task(self, seconds: float = CALL_SECONDS) -> Task | None:
        """Work that can start now. Each task comes back through `accept` or `retry`."""
        if self.finished or (found := self._segments.next_chain()) is None:
            return None
        (chain, place), segments = found, self._segments.open
        if place == len(segments):
            start = segments[-1].stop if segments else self.draws
            if segments and self._pauses(start):
                return None
            self._segments.add(start, self._next_event(start), seconds)
        segment, every = segments[place], self.settings.catalog_every
        latest = self._states[chain] if self._states else None
        draws = segment.stop - segment.start
        self._segments.begin(chain)
        return Task(
            chain,
            self.settings.seed,
            segments[place - 1].results[chain].state if place else latest,
            draws,
            marginalize=self.warmup and self._burn_in.marginalizes(segment.start),
            catalogs=range(0) if self.warmup else range(-segment.start % every, draws, every),
        )

    def accept(self, task: Task, result: Result) -> None:
        """Quick, so that the next task can leave before `step` does the work."""
        self._segments.finish(task.chain, result)
        self._failures[task.chain] = 0

    def retry(self, task: Task, cause: str | None = None) -> None:
        """Take back a task that failed, or with no cause one that never began."""
        self._segments.abandon(task.chain)
        if cause is not None and not self.finished:
            self._failures[task.chain] += 1
            if self._failures[task.chain] < MOST_FAILURES:
                self.tell(f"chain {task.chain} goes on from its last state, after this failure: {cause}")
            else:
                self.fail(PcatdeError(f"chain {task.chain} failed {MOST_FAILURES} times in a row: {cause}"))

    def step(self) -> None:
        """Take in what all chains have finished, decide what falls there, and commit if it is time."""
        while not self.finished and (segment := self._segments.pop_complete()):
            self._absorb(segment)
            if self.warmup:
                self._decide_warmup()
            else:
                self._decide_sampling()
            due = time.monotonic() - self._committed_at >= self.settings.checkpoint_every
            state_bytes = sum(values.nbytes for values in self._states[0].values())
            most = max(MOST_PENDING_BYTES, MOST_PENDING_STATES * state_bytes)
            full = self._writer.pending_bytes > most * self.settings.chains
            if not self.finished and (due or full):
                self._commit()

    def stop(self, reason: str) -> None:
        """Commit and close, leaving the run to be resumed."""
        if not self.finished:
            self._end(stopped=reason)

    def fail(self, error: PcatdeError) -> None:
        self.error = self.error or error
        with suppress(PcatdeError):  # if the store is what failed, its last commit stands
            self.stop(str(error))

    def close(self) -> None:
        """Give up the store with no commit."""
        self._writer.close()

    def _pauses(self, draw: int) -> bool:
        return self._burn_in.pauses(draw) if self.warmup else draw >= self._last_draw()

    def _next_event(self, draw: int) -> int:
        if self.warmup:
            return self._burn_in.next_event(draw)
        return min(check_schedule.check_after(draw), self._last_draw())

    def _last_draw(self) -> int:
        return self.settings.draws or self.settings.max_draws

    def _capacity(self) -> int:
        """Thinned draws must still be able to show the target ESS."""
        needed = 4 * self.settings.target_ess / self.settings.chains
        return TRACE_DRAWS if self.warmup or self.settings.draws else max(TRACE_DRAWS, math.ceil(needed))

    def _goal(self) -> list[Any]:
        return [self.settings.draws, self.settings.target_rhat, self.settings.target_ess]

    def _absorb(self, segment: Segment) -> None:
        results = [segment.results[chain] for chain in range(self.settings.chains)]
        values = {
            name: np.stack([result.values[name] for result in results]).astype(variable.dtype)
            for name, variable in variables(self.problem).items()
        }
        self._writer.append(values, self.warmup)
        every = self.settings.catalog_every
        numbers = range(segment.start + -segment.start % every, segment.stop, every)
        for chain, result in enumerate(results):
            self._writer.append_catalogs(chain, numbers, result.catalogs)
        self._trace.extend(values)
        self._states = [result.state for result in results]
        self._watch_for_lag(np.array([result.seconds for result in results]))

    def _watch_for_lag(self, seconds: Any) -> None:
        usual = np.sort(seconds)[(len(seconds) - 1) // 2]
        self._lost_seconds = np.where(seconds > LAG_FACTOR * usual, self._lost_seconds + seconds - usual, 0)
        if self.draws > 1 or not self.warmup:  # the first draw may have compiled the kernels
            for chain in np.flatnonzero(self._lost_seconds > LAG_SECONDS):
                slower = seconds[chain] / usual
                self._note(f"lag {chain}", f"chain {chain} lags: its draws take {slower:.0f} times as long")
        else:
            self._lost_seconds[:] = 0

    def _decide_warmup(self) -> None:
        if self._burn_in.may_end(self.draws):
            values = self._trace.values
            self._diagnose(values[..., values.shape[-1] // 2 :])
            if self._burn_in.ends(self.draws, values):
                if self.settings.burn_in is None and self.draws >= LONGEST:
                    self._note(
                        "burn-in", f"the chains were still drifting when burn-in ended at {LONGEST} draws"
                    )
                self.warmup, self.verdict = False, None
                self._trace = Trace(self.problem, self.settings.chains, self._capacity())
                self._next_check = check_schedule.FIRST_CHECK
                return
        if self._burn_in.tunes(self.draws):
            self._states = tuning.retune(self.problem, self._states)

    def _decide_sampling(self) -> None:
        fixed, last = self.settings.draws is not None, self.draws >= self._last_draw()
        if fixed and last:
            return self._end(outcome="done")
        if self.draws >= self._next_check or last:
            verdict = self._diagnose(self._trace.values)
            if not fixed and verdict.converged and self._trace.stride > 1:  # thinned draws only screen
                self._commit()
                self.verdict = verdict = judge(open_store(self.location, verify=False))
            if not fixed and verdict.converged:
                return self._end(outcome="converged")
            self._next_check = check_schedule.next_check(self.draws, verdict)
        if last:
            self._end(stopped="run.max_draws was reached")

    def _diagnose(self, values: Any) -> Verdict:
        self.verdict = Verdict(diagnose(self._trace.scalars, values), self.settings, self.warmup)
        self.diagnosed_at = self.draws
        for chain, line in self.verdict.disagreements.items():
            self._tell_once(f"apart {chain} {self.warmup}", line)
        return self.verdict

    def _note(self, key: str, line: str) -> None:
        self._notes[key] = line
        self._tell_once(key, line)

    def _tell_once(self, key: str, line: str) -> None:
        if key not in self._told:
            self._told.add(key)
            self.tell(line)

    def _end(self, outcome: str | None = None, stopped: str | None = None) -> None:
        self.outcome, self.stopped = outcome, stopped
        try:
            self._commit()
        except PcatdeError as error:
            self.outcome, self.stopped = None, str(error)
            raise
        finally:
            self._writer.close()

    def _commit(self) -> None:
        record = {
            "warmup": self.warmup,
            "outcome": self.outcome,
            "stopped": self.stopped,
            "goal": self._goal(),
            "next_check": self._next_check,
            "seconds": time.monotonic() - self._began,
            "notes": self._notes,
        }
        self._writer.commit(self._states, record)
        self._committed_at = time.monotonic()
