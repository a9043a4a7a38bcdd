"""Whether the chains agree, and which of them do not. Every command takes its answer from here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.config.run import RunSettings
from pcatde_dist.diagnostics.mixing import mixing, tail_ess
from pcatde_dist.diagnostics.traces import Scalar, by_scalar, path_of, scalars
from pcatde_dist.store.reader import Store
from pcatde_dist.variables import Role

BATCHES, FEWEST_TO_BLAME = 8, 128
OUTLIER_ERRORS, OUTLIER_DEVIATIONS = 6.0, 0.5


class Diagnosis(NamedTuple):
    """Of one stored number. All its figures are NaN if any of its draws is not finite."""

    label: str
    unit: str
    mean: float
    sd: float
    rhat: float
    ess_bulk: float
    ess_tail: float
    # One finite value in every draw of every chain, as the count in a field with one bright source.
    constant: bool
    outliers: dict[int, str]  # by chain: how it differs from the others

    @property
    def ess(self) -> float:
        return float(np.minimum(self.ess_bulk, self.ess_tail))


@dataclass(frozen=True)
class Verdict:
    """The monitored variables, held against a run's targets. Those that are constant have no say."""

    diagnoses: list[Diagnosis]
    targets: RunSettings
    in_burn_in: bool = False

    @property
    def rhat(self) -> float:
        """The highest. NaN if any is NaN, or if nothing varies."""
        return float(np.max([each.rhat for each in self._varying] or math.nan))

    @property
    def ess(self) -> float:
        """The lowest, bulk or tail, and NaN likewise."""
        return float(np.min([each.ess for each in self._varying] or math.nan))

    @property
    def converged(self) -> bool:
        met = self.rhat <= self.targets.target_rhat and self.ess >= self.targets.target_ess
        return met and not self.in_burn_in

    @property
    def shortfall(self) -> float:
        """Roughly how many times longer the run has to be; NaN where that cannot be told."""
        by_rhat = (self.rhat - 1) / (self.targets.target_rhat - 1)
        return float(np.max([self.targets.target_ess / self.ess, by_rhat]))

    @property
    def not_finite(self) -> list[str]:
        return [each.label for each in self.diagnoses if math.isnan(each.mean)]

    @property
    def reason(self) -> str:
        """What decides it, in whole sentences."""
        if self.not_finite:
            return f"Some draws of {', '.join(self.not_finite)} are not finite."
        if math.isnan(self.rhat + self.ess):
            return "There are too few draws to judge, or nothing varies among them."
        worst = max(self._varying, key=lambda each: each.rhat)
        slowest = min(self._varying, key=lambda each: each.ess)
        return (
            f"The highest R-hat is {worst.rhat:.3f}, for {worst.label} "
            f"(target {self.targets.target_rhat:g}). The lowest effective sample size is {slowest.ess:.0f}, "
            f"for {slowest.label} (target {self.targets.target_ess:g})."
        )

    @property
    def disagreements(self) -> dict[int, str]:
        """A line for each chain that sits apart from the rest."""
        ranked = sorted((each for each in self.diagnoses if each.outliers), key=lambda each: -each.rhat)
        lines = {}
        for chain in sorted({chain for each in ranked for chain in each.outliers}):
            first, *others = (each for each in ranked if chain in each.outliers)
            also = f"; also on {', '.join(each.label for each in others)}" if others else ""
            lines[chain] = (
                f"chain {chain} disagrees with the others on {first.label}: {first.outliers[chain]}{also}"
            )
        return lines

    @property
    def _varying(self) -> list[Diagnosis]:
        return [each for each in self.diagnoses if not each.constant]


def judge(store: Store) -> Verdict:
    """A store's last commit, against the targets that it records."""
    return Verdict(diagnose_store(store), store.run_settings, in_burn_in=store.draws == 0)


def diagnose(elements: Sequence[Scalar], values: Floats) -> list[Diagnosis]:
    """`values` is (scalar, chain, draw)."""
    found = []
    for scalar, draws in zip(elements, values, strict=True):
        finite = bool(np.isfinite(draws).all())
        constant = finite and draws.min() == draws.max()
        moments = (float(draws.mean()), float(draws.std())) if finite else (math.nan,) * 2
        if finite and not constant:
            rhat, bulk, tail = map(float, (*mixing(draws), tail_ess(draws)))
            found.append(Diagnosis(*scalar, *moments, rhat, bulk, tail, False, _outliers(draws)))
        else:
            found.append(Diagnosis(*scalar, *moments, math.nan, math.nan, math.nan, bool(constant), {}))
    return found


def diagnose_store(store: Store, role: Role = "monitored") -> list[Diagnosis]:
    """From every draw, a variable at a time; in burn-in, from its later half."""
    warmup = store.draws == 0
    if warmup and store.warmup_draws == 0:
        return []
    found, start = [], store.warmup_draws // 2 if warmup else 0
    for name, elements in scalars(store.variables, role).items():
        values = store.array(path_of(store.variables, name, warmup))[:, start:]
        found += diagnose(elements, by_scalar(values))
    return found


def _outliers(draws: Floats) -> dict[int, str]:
    """The chains whose means are far from the median, both for the posterior's width and for their errors."""
    chains, length = draws.shape
    if chains < 2 or length < FEWEST_TO_BLAME:
        return {}
    means, deviation = draws.mean(1), float(np.median(draws.std(1)))
    batches = draws[:, length % BATCHES :].reshape(chains, BATCHES, -1).mean(-1)
    error = np.sqrt(batches.var(1, ddof=1).mean() / BATCHES)
    apart = np.abs(means - np.median(means)) > max(OUTLIER_ERRORS * error, OUTLIER_DEVIATIONS * deviation)
    return {
        int(k): f"{means[k]:.6g} against {np.median(np.delete(means, k)):.6g} +- {deviation:.2g}"
        for k in np.flatnonzero(apart)
    }
