"""When a run's burn-in ends, and when it has converged.

Every decision falls at a fixed draw count and uses only the draws up to it. So the draws are the same
however the work is split, repeated or resumed.
"""

import math
from collections.abc import Callable
from typing import Any

from pcatde_dist.arrays import Floats
from pcatde_dist.config.run import RunSettings
from pcatde_dist.diagnostics.convergence import Verdict, diagnose, judge
from pcatde_dist.diagnostics.traces import monitored
from pcatde_dist.ensemble import check_schedule
from pcatde_dist.ensemble.burn_in import LONGEST, BurnIn
from pcatde_dist.ensemble.notices import Notices
from pcatde_dist.ensemble.thinned import ThinnedDraws
from pcatde_dist.store.reader import Store

HELD_DRAWS = 4096


class Monitor:
    def __init__(self, store: Store, settings: RunSettings, notices: Notices) -> None:
        self._variables, self._settings, self._notices = store.variables, settings, notices
        self.burn_in, record = BurnIn(settings.burn_in), store.progress
        self.warmup: bool = record.get("warmup", settings.burn_in != 0)
        self.thinned = ThinnedDraws.from_store(store, self._capacity(), self.warmup)
        self.verdict: Verdict | None = None  # of the latest check in this phase
        self.diagnosed_at = 0
        self.has_stored_goal = record.get("goal") == self._goal()
        self._next_check: int = check_schedule.check_after(self.draws - 1)
        if self.has_stored_goal:
            self._next_check = record["next_check"]
        elif self.draws >= check_schedule.FIRST_CHECK:
            self._next_check = self.draws  # new targets may be met already

    @property
    def draws(self) -> int:
        """That every chain has made in the present phase."""
        return self.thinned.draws

    @property
    def last_draw(self) -> int:
        return self._settings.draws or self._settings.max_draws

    @property
    def progress(self) -> dict[str, Any]:
        return {"warmup": self.warmup, "goal": self._goal(), "next_check": self._next_check}

    def pauses(self, draw: int) -> bool:
        """Whether all chains must be here before any goes on."""
        return self.burn_in.pauses(draw) if self.warmup else draw >= self.last_draw

    def next_event(self, draw: int) -> int:
        if self.warmup:
            return self.burn_in.next_event(draw)
        return min(check_schedule.check_after(draw), self.last_draw)

    def ends_burn_in(self) -> bool:
        """If so, the next draws are the first of the posterior."""
        if not self.burn_in.may_end(self.draws):
            return False
        values = self.thinned.values
        self._diagnose(values[..., values.shape[-1] // 2 :])
        if not self.burn_in.ends(
            self.draws, values[[each.role == "headline" for each in self.thinned.scalars]]
        ):
            return False
        if self._settings.burn_in is None and self.draws >= LONGEST:
            self._notices.keep(
                "burn-in", f"the chains were still drifting when burn-in ended at {LONGEST} draws"
            )
        self.warmup, self.verdict, self._next_check = False, None, check_schedule.FIRST_CHECK
        self.thinned = ThinnedDraws(self._variables, self._settings.chains, self._capacity())
        return True

    def outcome(self, commit: Callable[[], Store]) -> str | None:
        """After burn-in: "converged", "done" with the fixed draws, or None. `commit` gives it every draw."""
        fixed, last = self._settings.draws is not None, self.draws >= self.last_draw
        if fixed and last:
            return "done"
        if self.draws >= self._next_check or last:
            verdict = self._diagnose(self.thinned.values)
            only_screens = self.thinned.stride > 1 or monitored(self._variables, "detail")
            if not fixed and verdict.converged and only_screens:
                self.verdict = verdict = judge(commit())
            if not fixed and verdict.converged:
                return "converged"
            self._next_check = check_schedule.next_check(self.draws, verdict)
        return None

    def _capacity(self) -> int:
        """Thinned draws must still be able to show the target ESS."""
        needed = 4 * self._settings.target_ess / self._settings.chains
        return HELD_DRAWS if self.warmup or self._settings.draws else max(HELD_DRAWS, math.ceil(needed))

    def _goal(self) -> list[Any]:
        return [self._settings.draws, self._settings.target_rhat, self._settings.target_ess]

    def _diagnose(self, values: Floats) -> Verdict:
        self.verdict = Verdict(diagnose(self.thinned.scalars, values), self._settings, self.warmup)
        self.diagnosed_at = self.draws
        for chain, line in self.verdict.disagreements.items():
            self._notices.tell_once(f"apart {chain} {self.warmup}", line)
        return self.verdict
