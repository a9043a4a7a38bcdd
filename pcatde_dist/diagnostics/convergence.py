"""Whether the chains agree, and which of them do not. Every command takes its answer from here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.config.run import RunSettings
from pcatde_dist.diagnostics.mixing import mixing, tail_ess
from pcatde_dist.diagnostics.traces import Scalar, by_scalar, monitored, path_of, scalars
from pcatde_dist.store.layout import Array
from pcatde_dist.store.reader import Store
from pcatde_dist.variables import Role

BATCHES, FEWEST_TO_BLAME = 8, 128
OUTLIER_ERRORS, OUTLIER_DEVIATIONS = 6.0, 0.5
VALUES_READ, VALUES_DIAGNOSED = 2**26, 2**20  # at a time


class Diagnosis(NamedTuple):
    """Of one stored number. All its figures are NaN if any of its draws is not finite."""

    label: str
    unit: str
    role: Role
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
        worst, slowest = _extremes(self.diagnoses)
        return (
            f"The highest R-hat is {worst.rhat:.3f}, for {worst.label} "
            f"(target {self.targets.target_rhat:g}). The lowest effective sample size is {slowest.ess:.0f}, "
            f"for {slowest.label} (target {self.targets.target_ess:g})."
        )

    @property
    def shown(self) -> list[Diagnosis]:
        """The headlines, and those of the rest that decide it."""
        deciding = {each.label for each in _extremes(self.diagnoses)}
        return [each for each in self.diagnoses if each.role == "headline" or each.label in deciding]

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
    """A store's last commit, against the targets that it records.

    The details may be very many, so they are read only once the rest have converged. Each of their variables
    is then represented by its worst elements.
    """
    diagnoses = diagnose_store(store, monitored(store.variables, "headline", "hyperparameter"))
    verdict = Verdict(diagnoses, store.run_settings, in_burn_in=store.draws == 0)
    for name in monitored(store.variables, "detail") if verdict.converged else ():
        diagnoses += {each.label: each for each in _extremes(diagnose_store(store, [name]))}.values()
    return Verdict(diagnoses, verdict.targets, verdict.in_burn_in)


def diagnose(elements: Sequence[Scalar], values: Floats) -> list[Diagnosis]:
    """`values` is (scalar, chain, draw)."""
    is_finite = np.isfinite(values).all((1, 2))
    is_constant = is_finite & (values == values[:, :1, :1]).all((1, 2))
    figures, varies = np.full((5, len(values)), np.nan), is_finite & ~is_constant
    finite, varying = values[is_finite], values[varies]
    figures[:2, is_finite] = finite.mean((1, 2)), finite.std((1, 2))
    if len(varying):
        figures[2:, varies] = *mixing(varying), tail_ess(varying)
    outliers = dict(zip(np.flatnonzero(varies).tolist(), _outliers(varying), strict=True))
    return [
        Diagnosis._make((*scalar, *row, constant, outliers.get(n, {})))
        for n, (scalar, row, constant) in enumerate(
            zip(elements, figures.T.tolist(), is_constant.tolist(), strict=True)
        )
    ]


def diagnose_store(store: Store, names: Iterable[str]) -> list[Diagnosis]:
    """From every draw of those variables; in burn-in, from its later half."""
    warmup = store.draws == 0
    if warmup and store.warmup_draws == 0:
        return []
    found, start = [], store.warmup_draws // 2 if warmup else 0
    for name in names:
        elements = iter(scalars(store.variables, [name]))
        for values in _in_blocks(store.array(path_of(store.variables, name, warmup)), start):
            found += diagnose(list(islice(elements, len(values))), values)
    return found


def _in_blocks(array: Array, start: int) -> Iterator[Floats]:
    """(scalar, chain, draw), from that draw on and in bounded memory."""
    if array.ndim == 2:
        yield by_scalar(array[:, start:])
        return
    rows = array.shape[2]
    read, diagnosed = (max(most * rows // array.size, 1) for most in (VALUES_READ, VALUES_DIAGNOSED))
    for first in range(0, rows, read):
        slab = array[:, start:, first : first + read]
        for row in range(0, slab.shape[2], diagnosed):
            yield by_scalar(slab[:, :, row : row + diagnosed])


def _extremes(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """Those with the highest R-hat and the lowest ESS, or else the first for which they are NaN."""
    varying = [each for each in diagnoses if not each.constant]
    if not varying:
        return []
    return [
        varying[np.argmax([each.rhat for each in varying])],
        varying[np.argmin([each.ess for each in varying])],
    ]


def _outliers(values: Floats) -> list[dict[int, str]]:
    """The chains whose means are far from the median, both for the posterior's width and for their errors."""
    count, chains, length = values.shape
    found: list[dict[int, str]] = [{} for _ in values]
    if chains < 2 or length < FEWEST_TO_BLAME or not count:
        return found
    means, deviations = values.mean(2), np.median(values.std(2), 1)
    batches = values[..., length % BATCHES :].reshape(count, chains, BATCHES, -1).mean(-1)
    errors = np.sqrt(batches.var(2, ddof=1).mean(1) / BATCHES)
    limits = np.maximum(OUTLIER_ERRORS * errors, OUTLIER_DEVIATIONS * deviations)
    for n, k in np.argwhere(np.abs(means - np.median(means, 1)[:, None]) > limits[:, None]).tolist():
        found[n][k] = (
            f"{means[n, k]:.6g} against {np.median(np.delete(means[n], k)):.6g} +- {deviations[n]:.2g}"
        )
    return found
