"""What a campaign's folder says about its members, as figures and as text."""

import math
import shlex
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from pcatde_dist.analysis.checks import after_run_warnings
from pcatde_dist.api.campaign.members import is_finished
from pcatde_dist.config.campaign import Member
from pcatde_dist.diagnostics.convergence import judge
from pcatde_dist.ensemble.summary import LIMIT_STATUS, duration, resume_command
from pcatde_dist.errors import PcatdeError
from pcatde_dist.store import lease
from pcatde_dist.store.campaign import CampaignFolder

MOST_LISTED = 64  # a larger campaign lists only the members that need attention
MOST_WARNED = 10  # members whose warnings are spelt out
STATES = ("converged", "done", "running", "unfinished", "waiting", "failed")


class MemberSummary(NamedTuple):
    name: str
    state: str  # one of STATES; "done" is with the fixed draws
    cause: str = ""  # of a failure
    draws: int = 0
    rhat: float = math.nan  # the highest
    ess: float = math.nan  # the lowest
    seconds: float = 0.0
    converged: bool = False
    warnings: tuple[str, ...] = ()  # about the fit of a member that has finished

    @property
    def finished(self) -> bool:
        return self.state in ("converged", "done")


@dataclass(frozen=True)
class CampaignSummary:
    """A campaign as of its members' last commits. Printing it gives the text that the commands show."""

    store: str
    members: list[MemberSummary]
    advice: str

    @property
    def converged(self) -> bool:
        return all(member.converged for member in self.members)

    @property
    def warnings(self) -> list[str]:
        missed = [
            f"{each.name} (R-hat {each.rhat:.3f}, ESS {each.ess:.0f})"
            for each in self.members
            if each.finished and not each.converged
        ]
        lines = []
        if missed:
            named = ", ".join(missed[:MOST_WARNED]) + ", and more" * (len(missed) > MOST_WARNED)
            lines.append(f"{len(missed)} of {len(self.members)} members have not converged: {named}")
        warned = [each for each in self.members if each.warnings]
        lines += [f"{each.name}: {line}" for each in warned[:MOST_WARNED] for line in each.warnings]
        if more := len(warned[MOST_WARNED:]):
            lines.append(f"the fits of {more} more members need a look; `pcatde pool` names them all")
        return lines

    @property
    def exit_status(self) -> int:
        """A limit comes before a failure, so that a job that requeues itself finishes the other members."""
        states = {member.state for member in self.members} - {"converged", "done"}
        return 0 if not states else 1 if states == {"failed"} else LIMIT_STATUS

    def __str__(self) -> str:
        counts = Counter(member.state for member in self.members)
        tally = ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])
        lines = [f"{self.store}: {len(self.members)} member{'s' if self.members[1:] else ''}; {tally}"]
        rows = [("member", "state", "draws", "R-hat", "ESS", "time")]
        for each in self.members:
            if each.seconds and (len(self.members) <= MOST_LISTED or not each.finished):
                figures = ("", "") if math.isnan(each.rhat) else (f"{each.rhat:.3f}", f"{each.ess:.0f}")
                rows.append((each.name, each.state, str(each.draws), *figures, duration(each.seconds)))
        if rows[1:]:
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            cells = ([f"{c:{a}{w}}" for c, a, w in zip(row, "<<>>>>", widths, strict=True)] for row in rows)
            lines += ["", *map("  ".join, cells), ""]
        by_cause: dict[str, list[str]] = {}
        for each in self.members:
            if each.state == "failed":
                by_cause.setdefault(each.cause, []).append(each.name)
        lines += [f"failed: {', '.join(names)}: {cause}" for cause, names in by_cause.items()]
        lines += [f"warning: {warning}" for warning in self.warnings]
        return "\n".join([*lines, self.advice]).strip()

    __repr__ = __str__


def summarize(folder: CampaignFolder, members: list[Member], address: str | None = None) -> CampaignSummary:
    failures = folder.failures()
    summaries = [_member(folder, member, failures.get(member.name)) for member in members]
    advice = []
    if holder := lease.holder(folder.files):
        advice.append(f"It is running: {holder}")
    elif any(each.state in ("unfinished", "waiting") for each in summaries):
        command = resume_command(folder.location, address)
        pairs = zip(summaries, members, strict=True)
        if capped := [s.draws for s, m in pairs if s.draws >= m.case.settings.run.max_draws]:
            command += f" --set run.max_draws={2 * max(capped)}"
        advice.append(f"To go on: {command}")
    elif any(each.state == "failed" for each in summaries):
        advice.append("Mend the cause and run the config again; the finished members are kept.")
    if any(each.finished for each in summaries):
        advice.append(f"For its tables and report: {shlex.join(['pcatde', 'pool', folder.location])}")
    return CampaignSummary(folder.location, summaries, "\n".join(advice))


def _member(folder: CampaignFolder, member: Member, failure: str | None) -> MemberSummary:
    try:
        store = folder.store(member.name)
        if store is None:
            return MemberSummary(member.name, "failed" if failure else "waiting", failure or "")
        if lease.holder(store.files):
            state = "running"
        elif is_finished(store, member):
            state = store.progress["outcome"]
        else:
            state = "failed" if failure else "unfinished"
        verdict, is_real = judge(store), member.realization is None
        warnings = after_run_warnings(store, by_place=is_real) if state in ("converged", "done") else []
    except PcatdeError as error:
        return MemberSummary(member.name, "failed", str(error))
    cause = failure if failure and state == "failed" else ""
    rhat, ess = (math.nan, math.nan) if verdict.in_burn_in else (verdict.rhat, verdict.ess)
    seconds = store.progress.get("seconds", 0)
    return MemberSummary(
        member.name, state, cause, store.draws, rhat, ess, seconds, verdict.converged, tuple(warnings)
    )
