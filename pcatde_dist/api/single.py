"""One run, from its open store to its summary."""

from contextlib import ExitStack
from dataclasses import replace

from threadpoolctl import threadpool_limits

from pcatde_dist.analysis.checks import after_run_warnings
from pcatde_dist.api.opening import HeldRun
from pcatde_dist.api.result import RunResult
from pcatde_dist.ensemble.display import Display
from pcatde_dist.ensemble.drive import drive
from pcatde_dist.ensemble.session import Session
from pcatde_dist.ensemble.signals import Stop
from pcatde_dist.ensemble.summary import resume_command, summarize
from pcatde_dist.errors import InterruptedRun, PcatdeError
from pcatde_dist.store.reader import Store, open_store


def carry_out(opened: HeldRun, started: float, address: str | None, quiet: bool) -> RunResult:
    advice = f"To go on: {resume_command(opened.writer.location, address)}"
    with ExitStack() as stack:
        stack.enter_context(opened.writer)
        stack.enter_context(threadpool_limits(1))
        stop = stack.enter_context(Stop(started, opened.run.max_time))
        display = stack.enter_context(Display(stop, started, quiet))
        for note in opened.notes:
            display.tell(note)
        # Ray starts while a new store is laid out. A resumed run may have nothing left to do.
        session = None if isinstance(opened.origin, Store) else stack.enter_context(Session(address))
        run = opened.coordinator(display.tell)
        if not run.finished:
            drive([run], session or stack.enter_context(Session(address)), stop, watch=display.watch)
            run.stop(stop.reason() or "")  # if the end came before the loop took it up
    if run.error:
        failure = PcatdeError(f"{run.error}\n{advice}")
        failure.exit_status = run.error.exit_status
        raise failure from run.error
    if stop.signal and not run.outcome:
        raise InterruptedRun(f"{stop.reason()}, after a commit.\n{advice}", stop.signal)
    store = open_store(run.location, verify=False)
    summary = summarize(store, address)
    return RunResult.of(replace(summary, warnings=[*summary.warnings, *after_run_warnings(store)]))
