"""What a store says about its run, as figures and as text."""

import math
import shlex
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from pcatde_dist.diagnostics.convergence import Diagnosis, Verdict, judge
from pcatde_dist.diagnostics.instrument import describe_instrument
from pcatde_dist.diagnostics.settled import describe_settled
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.store import lease
from pcatde_dist.store.reader import Store

LIMIT_STATUS = 3
RECENT_DRAWS = 1000  # over which acceptance is averaged


@dataclass(frozen=True)
class RunSummary:
    """A run as of its last commit. Printing it gives the text that the commands show."""

    store: str
    outcome: str | None  # "converged", "done" with the fixed draws, or None
    state: str  # in words
    chains: int
    draws: int
    warmup_draws: int
    seconds: float
    verdict: Verdict
    acceptance: dict[str, float]  # by move
    warnings: list[str]
    advice: str
    settled: tuple[str, ...] = ()  # the noise and the fields that the pilot chain found, in words
    instrument: tuple[str, ...] = ()  # and the beams, the offsets and the bad pixels

    @property
    def converged(self) -> bool:
        return self.verdict.converged

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return self.verdict.diagnoses

    @property
    def rhat(self) -> float:
        """The highest among the monitored variables."""
        return self.verdict.rhat

    @property
    def ess(self) -> float:
        """The lowest, bulk or tail, among the monitored variables."""
        return self.verdict.ess

    @property
    def exit_status(self) -> int:
        return 0 if self.outcome else LIMIT_STATUS

    def opening(self) -> tuple[str, str]:
        chains = "1 chain" if self.chains == 1 else f"{self.chains} chains"
        draws = f"{self.draws} draws a chain after {self.warmup_draws} of burn-in"
        return f"{self.store}: {self.state}", f"{chains}, {draws}, in {duration(self.seconds)}"

    def findings(self) -> list[str]:
        shares = ", ".join(f"{move} {share:.1%}" for move, share in self.acceptance.items())
        settled = [f"settled: {line}" for line in self.settled]
        return [*settled, *self.instrument, *[f"acceptance: {shares}"] * bool(shares)]

    def __str__(self) -> str:
        lines = [*self.opening(), *(["", *self._table(), ""] if self.diagnoses else []), *self.findings()]
        lines += [f"warning: {warning}" for warning in self.warnings]
        return "\n".join([*lines, self.advice]).strip()

    __repr__ = __str__

    def rows(self) -> list[tuple[str, ...]]:
        """The cells of a table of the headlines and of what is slowest, under their headings."""
        rows: list[tuple[str, ...]] = [
            ("" if self.draws else "(burn-in)", "mean", "sd", "unit", "R-hat", "bulk ESS", "tail ESS")
        ]
        for each in self.verdict.shown:
            places = max(0, 1 - math.floor(math.log10(each.sd))) if each.sd > 0 else 0
            moments = (
                (f"{each.mean:g}", "0")
                if each.constant
                else (f"{each.mean:.{places}f}", f"{each.sd:.{places}f}")
            )
            figures = (f"{each.rhat:.3f}", f"{each.ess_bulk:.0f}", f"{each.ess_tail:.0f}")
            judged = ("constant", "", "") if each.constant else figures
            rows.append((each.label, *moments, each.unit, *judged))
        return rows

    def _table(self) -> list[str]:
        rows = self.rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligned = ([f"{c:{a}{w}}" for c, a, w in zip(row, "<>><>>>", widths, strict=True)] for row in rows)
        return ["  ".join(row).rstrip() for row in aligned]


def summarize(store: Store, address: str | None = None) -> RunSummary:
    record, settings, verdict = store.progress, store.run_settings, judge(store)
    outcome, writer = record.get("outcome"), lease.holder(store.files)
    warnings = list(verdict.disagreements.values())
    warnings += record.get("notes", {}).values()
    if store.chains == 1:
        warnings.append("with one chain, R-hat compares its two halves, and cannot reveal a second mode")
    targets = f"R-hat {settings.target_rhat:g} and ESS {settings.target_ess:.0f}"
    if verdict.not_finite or (outcome == "done" and not verdict.converged):
        warnings.append(f"these draws have not converged. {verdict.reason}")
    advice, command = "", resume_command(store.location, address)
    if writer:
        phase = "burning in" if record.get("warmup", True) else "sampling"
        outcome, state = None, f"{phase} ({writer}; last commit at {store.committed_at})"
    elif outcome:
        state = f"converged to {targets}" if outcome == "converged" else "the fixed draws are done"
    else:
        state = f"not finished: {record.get('stopped') or 'it was killed, or could not write'}"
        if settings.draws is None and store.draws >= settings.max_draws:
            command += f" --set run.max_draws={2 * store.draws}"
        advice = f"To go on: {command}"
    return RunSummary(
        store.location,
        outcome,
        state,
        store.chains,
        store.draws,
        store.warmup_draws,
        record.get("seconds", 0.0),
        verdict,
        _acceptance(store),
        warnings,
        advice,
        tuple(describe_settled(Fields(store.problem, store.settled)) if store.settled else ()),
        tuple(describe_instrument(store)),
    )


def resume_command(location: str, address: str | None) -> str:
    return shlex.join(["pcatde", "resume", location, *(["--address", address] if address else [])])


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))


def _acceptance(store: Store) -> dict[str, float]:
    group = "sample_stats" if store.draws else "warmup_sample_stats"
    shares = store.array(f"{group}/acceptance")[:, -RECENT_DRAWS:]
    moves = zip(store.array(f"{group}/move")[:], np.moveaxis(shares, -1, 0), strict=True)
    return {str(move): float(np.nanmean(share)) for move, share in moves if np.isfinite(share).any()}
