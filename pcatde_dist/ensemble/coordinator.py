"""One run, with no Ray: it names tasks, takes their results, and is stepped."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from pcatde_dist.config.run import RunSettings
from pcatde_dist.ensemble.ledger import Ledger
from pcatde_dist.ensemble.monitor import Monitor
from pcatde_dist.ensemble.notices import Notices
from pcatde_dist.ensemble.pilot import Pilot
from pcatde_dist.ensemble.segments import Segment, Segments
from pcatde_dist.ensemble.tasks import Result, Task
from pcatde_dist.errors import PcatdeError
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.sampler import tuning
from pcatde_dist.store.reader import Store, open_store
from pcatde_dist.store.writer import StoreWriter

CALL_SECONDS = 0.5
MOST_FAILURES = 4  # of one chain, in a row


class Coordinator:
    """Goes on from the last commit of the store that `writer` holds, and closes it at the end."""

    def __init__(
        self,
        writer: StoreWriter,
        store: Store,
        settings: RunSettings,
        tell: Callable[[str], None] = lambda line: None,
        must_commit: bool = False,
    ) -> None:
        self.location, self.problem, self.settings, self.tell = store.location, store.problem, settings, tell
        self._notices = Notices(tell, store.progress.get("notes", {}))
        self._ledger, self.monitor = Ledger(writer, store, settings), Monitor(store, settings, self._notices)
        self._segments, self._failures = Segments(settings.chains), Counter[int]()
        self.pilot = Pilot(store)
        # "converged", or "done" with the fixed draws
        self.outcome: str | None = store.progress["outcome"] if self.monitor.has_stored_goal else None
        self.stopped: str | None = None  # why it ended short of that
        self.error: PcatdeError | None = None
        if self.finished and must_commit:
            self._end(outcome=self.outcome)
        elif self.finished:
            self.close()
        elif not self.monitor.warmup:
            self._decide()

    @property
    def finished(self) -> bool:
        return bool(self.outcome or self.stopped)

    @property
    def pace(self) -> float:
        """Seconds a draw of one chain; NaN until known."""
        return self._segments.pace

    def next_task(self, seconds: float = CALL_SECONDS) -> Task | None:
        """Work that can start now. Each task comes back through `accept` or `retry`."""
        if self.pilot.is_needed and not self.finished:
            return self.pilot.next_task(self.settings.seed)
        if self.finished or (found := self._segments.next_chain()) is None:
            return None
        (chain, place), segments, monitor = found, self._segments.open, self.monitor
        if place == len(segments):
            start = segments[-1].stop if segments else monitor.draws
            if segments and monitor.pauses(start):
                return None
            self._segments.add(start, monitor.next_event(start), seconds)
        segment, every = segments[place], self.settings.catalog_every
        latest = self._ledger.states[chain] if self._ledger.states else None
        draws = segment.stop - segment.start
        self._segments.begin(chain)
        return Task(
            chain,
            self.settings.seed,
            segments[place - 1].results[chain].state if place else latest,
            draws,
            marginalize=monitor.warmup and monitor.burn_in.marginalizes(segment.start),
            catalogs=range(0) if monitor.warmup else range(-segment.start % every, draws, every),
            settled=None if place or latest else self.pilot.settled,
        )

    def accept(self, task: Task, result: Result) -> None:
        """Quick, so that the next task can leave before `step` does the work."""
        if task.is_pilot:
            self.pilot.states, self.pilot.is_busy = [result.state], False
        else:
            self._segments.finish(task.chain, result)
        self._failures[task.chain] = 0

    def retry(self, task: Task, cause: str | None = None) -> None:
        """Take back a task that failed, or with no cause one that never began."""
        if task.is_pilot:
            self.pilot.is_busy = False
        else:
            self._segments.abandon(task.chain)
        if cause is not None and not self.finished:
            self._failures[task.chain] += 1
            if self._failures[task.chain] < MOST_FAILURES:
                self.tell(f"chain {task.chain} goes on from its last state, after this failure: {cause}")
            else:
                self.fail(PcatdeError(f"chain {task.chain} failed {MOST_FAILURES} times in a row: {cause}"))

    def step(self) -> None:
        """Take in what all chains have finished, decide what falls there, and commit if it is time."""
        if self.pilot.is_needed and not self.finished:
            if self.pilot.has_ended:
                self._keep_settled()
            elif self._ledger.is_due:
                self._commit()
        while not self.finished and (segment := self._segments.pop_complete()):
            self._absorb(segment)
            self._decide()
            if not self.finished and self._ledger.is_due:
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
        self._ledger.writer.close()

    def _keep_settled(self) -> None:
        pilot, (state,) = self.pilot, self.pilot.states
        pilot.settled, pilot.is_needed, pilot.states = Settled.of(state), False, []
        self._ledger.writer.add_settled(self.problem, pilot.settled, state["field"])
        self._commit()

    def _absorb(self, segment: Segment) -> None:
        self.monitor.thinned.extend(self._ledger.append(segment, self.monitor.warmup))
        if self.monitor.draws > 1 or not self.monitor.warmup:  # the first draw may have compiled the kernels
            seconds = [segment.results[chain].seconds for chain in range(self.settings.chains)]
            self._notices.watch_for_lag(np.array(seconds))

    def _decide(self) -> None:
        monitor = self.monitor
        if monitor.warmup:
            if not monitor.ends_burn_in() and monitor.burn_in.tunes(monitor.draws):
                self._ledger.states = tuning.retune(self.problem, self._ledger.states)
        elif outcome := monitor.outcome(self._committed_store):
            self._end(outcome=outcome)
        elif monitor.draws >= monitor.last_draw:
            self._end(stopped="run.max_draws was reached")

    def _end(self, outcome: str | None = None, stopped: str | None = None) -> None:
        self.outcome, self.stopped = outcome, stopped
        try:
            self._commit()
        except PcatdeError as error:
            self.outcome, self.stopped = None, str(error)
            raise
        finally:
            self.close()

    def _commit(self) -> None:
        ending = {"outcome": self.outcome, "stopped": self.stopped, "notes": self._notices.kept}
        self._ledger.commit(self.monitor.progress | ending, self.pilot.states)

    def _committed_store(self) -> Store:
        self._commit()
        return open_store(self.location, verify=False)
