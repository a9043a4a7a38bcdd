"""A campaign's members, fed to one Ray session as its cores come free."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain

from threadpoolctl import threadpool_limits

from pcatde_dist.api.campaign.members import Preparer
from pcatde_dist.config.campaign import Member
from pcatde_dist.ensemble.coordinator import Coordinator
from pcatde_dist.ensemble.display import Display
from pcatde_dist.ensemble.drive import drive
from pcatde_dist.ensemble.session import Session
from pcatde_dist.ensemble.signals import Stop
from pcatde_dist.ensemble.summary import duration, resume_command
from pcatde_dist.errors import InterruptedRun, PcatdeError
from pcatde_dist.store.campaign import CampaignFolder


def carry_out(
    folder: CampaignFolder,
    members: list[Member],
    preparer: Preparer,
    started: float,
    address: str | None,
    quiet: bool,
) -> None:
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        stop = stack.enter_context(Stop(started, members[0].case.settings.run.max_time))
        queue = _Queue(folder, members, preparer, stop, stack.enter_context(Display(stop, started, quiet)))
        stack.callback(queue.close)
        runs = queue.runs()
        if first := next(runs, None):  # Ray starts only if there is work
            runs = chain([first], runs)
            drive(runs, stack.enter_context(Session(address)), stop, queue.ended, queue.watch)
            first.stop(stop.reason() or "")  # if the end came before the loop took it up
    if stop.signal and not queue.is_through:
        advice = f"To go on: {resume_command(folder.location, address)}"
        raise InterruptedRun(f"{stop.reason()}, after a commit.\n{advice}", stop.signal)


class _Queue:
    """Holds only the members that are being sampled, so memory does not grow with the campaign."""

    def __init__(
        self, folder: CampaignFolder, members: list[Member], preparer: Preparer, stop: Stop, display: Display
    ) -> None:
        self._folder, self._members, self._preparer = folder, members, preparer
        self._stop, self._display = stop, display
        self._open: dict[Coordinator, Member] = {}
        self._failures: dict[str, str] = {}
        self._described = False
        self._finished = self._sampled = 0
        self._began = time.monotonic()
        folder.write_failures({})

    @property
    def is_through(self) -> bool:
        return self._finished + len(self._failures) == len(self._members)

    def runs(self) -> Iterator[Coordinator]:
        for member in self._members:
            if self._stop.reason():
                return
            try:
                run = self._begin(member)
            except Exception as error:  # whatever is wrong with one member, the others go on
                self._fail(member, error)
                continue
            if run is None or run.outcome:
                self._finished += 1
            elif not run.finished:
                self._open[run] = member
                yield run

    def ended(self, run: Coordinator) -> None:
        member = self._open.pop(run)
        if run.error:
            self._fail(member, run.error)
        elif run.outcome:
            self._finished, self._sampled = self._finished + 1, self._sampled + 1
        elif not self._stop.reason():
            self._display.tell(f"{member.name}: {run.stopped}")

    def watch(self, runs: Sequence[Coordinator]) -> None:
        if not self._display.due():
            return
        parts = [f"{self._finished} of {len(self._members)} members finished", f"{len(runs)} running"]
        if self._failures:
            parts.append(f"{len(self._failures)} failed")
        if self._sampled:
            waiting = len(self._members) - self._finished - len(self._failures)
            needed = waiting * (time.monotonic() - self._began) / self._sampled
            parts.append(f"about {duration(min(needed, self._stop.seconds_left()))} left")
        self._display.show(", ".join(parts))

    def close(self) -> None:
        for run in self._open:
            run.close()

    def _begin(self, member: Member) -> Coordinator | None:
        if (opened := self._preparer.open(member, self._folder)) is None:
            return None

        def tell(line: str) -> None:
            self._display.tell(f"{member.name}: {line}")

        try:
            # Real maps can each hold a surprise. What is understood of one mock holds for the others.
            if member.realization is None or not self._described:
                self._described = True
                for note in opened.notes:
                    tell(note)
            return opened.coordinator(tell)
        except BaseException:
            opened.writer.close()
            raise

    def _fail(self, member: Member, error: Exception) -> None:
        cause = str(error) if isinstance(error, PcatdeError) else f"{type(error).__name__}: {error}"
        self._failures[member.name] = cause
        self._display.tell(f"{member.name} failed: {cause}")
        self._folder.write_failures(self._failures)
