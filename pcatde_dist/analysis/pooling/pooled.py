"""Reads a campaign's members one at a time, and gathers what they measure."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Column, Table, vstack

from pcatde_dist.analysis.pooling import amplitudes, sources
from pcatde_dist.analysis.pooling.clusters import sample_table
from pcatde_dist.analysis.pooling.member_table import add_labels, member_table
from pcatde_dist.analysis.pooling.members import Measured, measure
from pcatde_dist.analysis.pooling.purity import purity_columns
from pcatde_dist.analysis.pooling.tree import pooled_tree
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.tables import column
from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.store.campaign import CampaignFolder, Entry
from pcatde_dist.store.files import Location

if TYPE_CHECKING:
    from xarray import DataTree

FEWEST_DRAWS = 50  # a chain, for an unfinished member to count
MOST_BINS = 1000
SIMULATED = ("mock", "injected")
CONVERGED, UNCONVERGED = "converged", "not converged"


class Pooled:
    """A campaign's results: the tables `members`, `amplitudes`, `clusters` and `sources`, and a `tree`."""

    def __init__(self, store: Location, flux_bins: Sequence[float] | None = None) -> None:
        self.folder, self._trim = CampaignFolder(store), flux_bins is None
        self._edges = sources.LADDER if flux_bins is None else checked_edges(flux_bins)
        self.entries = self.folder.manifest().entries
        self.measured: dict[str, Measured] = {}
        self.left_out: dict[str, str] = {}  # why, by member
        self._failures, self._baseline = self.folder.failures(), lru_cache(64)(self._baseline_draws)
        for entry in self.entries:
            try:
                self._take(entry)
            except PcatdeError as error:
                self.left_out[entry.name] = f"unreadable: {error}"
        if not self.measured:
            name, cause = next(iter(self.left_out.items()))
            raise InputError(f"{self.folder.location} has nothing to pool yet ({name}: {cause})")

    @property
    def unconverged(self) -> list[str]:
        """The members that count although they miss their targets."""
        return [name for name, member in self.measured.items() if not member.verdict.converged]

    @cached_property
    def cases(self) -> dict[str, list[Measured]]:
        """The realizations of each case. Real maps are in none, and so are never averaged."""
        cases: dict[str, list[Measured]] = {}
        for member in self.measured.values():
            if member.entry.kind in SIMULATED:
                cases.setdefault(member.entry.case, []).append(member)
        return cases

    @cached_property
    def members(self) -> Table:
        """One row a member."""
        states = {name: cause.partition(":")[0] for name, cause in self.left_out.items()}
        states |= {
            name: CONVERGED if m.verdict.converged else UNCONVERGED for name, m in self.measured.items()
        }
        return member_table(self.entries, self.measured, states)

    @cached_property
    def amplitudes(self) -> Table:
        """One row for each case and template."""
        rows = [(own[0], row) for own in self.cases.values() for row in amplitudes.amplitude_rows(own)]
        units = {row["unit"] for _, row in rows}
        shared = units.pop() if len(units) == 1 else ""
        table = Table(
            [
                column(name, [row[name] for _, row in rows], shared * (name in amplitudes.DIMENSIONAL), text)
                for name, text in amplitudes.COLUMNS.items()
            ]
        )
        add_labels(table, [member.entry.labels for member, _ in rows])
        return table

    @cached_property
    def clusters(self) -> Table:
        """One row for each sample of clusters, with its mean temperature."""
        return sample_table(self.measured.values())

    @property
    def lacks_lens(self) -> bool:
        return any(member.lacks_lens for member in self.measured.values())

    @cached_property
    def sources_by_case(self) -> dict[str, Table]:
        return {
            name: sources.source_table(tallies, self._edges, self._trim, self._purity(name))
            for name, own in self.cases.items()
            if (tallies := [member.sources for member in own if member.sources])
        }

    @cached_property
    def sources(self) -> Table:
        """One row for each case and flux bin."""
        tables = self.sources_by_case
        if not tables:
            return Table()
        table = vstack(list(tables.values()), metadata_conflicts="silent")
        if len({each["flux"].unit for each in tables.values()}) > 1:  # each row is in its own field's
            for each in table.itercols():
                each.unit = None
        add_labels(table, [self.cases[name][0].entry.labels for name, own in tables.items() for _ in own])
        return table

    @cached_property
    def tree(self) -> "DataTree":
        return pooled_tree(list(self.measured.values()), self.cases)

    def _take(self, entry: Entry) -> None:
        store = self.folder.store(entry.name, verify=True)
        if store is None or not (store.progress.get("outcome") or store.draws >= FEWEST_DRAWS):
            failure = self._failures.get(entry.name)
            self.left_out[entry.name] = (
                f"failed: {failure}" if failure else "too few draws" if store else "waiting"
            )
            return
        run, known, tally = (
            Run(store),
            self.folder.known(entry.name) if entry.kind in SIMULATED else None,
            None,
        )
        if known and entry.kind == "mock":
            tally = sources.tally_mock(run, known.catalog, self._edges)
        elif known and len(known.catalog.x):
            if not (baseline := self._baseline(entry.case)):
                self.left_out[entry.name] = "waiting: for the fit of the untouched maps"
                return
            tally = sources.tally_injection(run, known.catalog, baseline, self._edges)
        self.measured[entry.name] = measure(entry, run, known, tally)

    def _baseline_draws(self, case: str) -> list[Catalog]:
        """The manifest lists every baseline first."""
        return run.draws(sources.SCORED_DRAWS) if (run := self._only(case, "real")) else []

    def _purity(self, case: str) -> list[Column]:
        real, negative = self._only(case, "real"), self._only(case, "negative")
        if not (real and negative):
            return []
        return purity_columns(sources.row_fluxes(real), sources.row_fluxes(negative), self._edges)

    def _only(self, case: str, kind: str) -> Run | None:
        names = [name for name, m in self.measured.items() if (m.entry.case, m.entry.kind) == (case, kind)]
        return Run(store) if names and (store := self.folder.store(names[0])) else None


def checked_edges(flux_bins: Sequence[float]) -> np.ndarray:
    edges = np.array(flux_bins, float)
    if not 2 <= len(edges) <= MOST_BINS or not (
        np.isfinite(edges).all() and (np.diff([0, *edges]) > 0).all()
    ):
        raise InputError(f"flux bins: give 2 to {MOST_BINS} positive edges in rising order, as in 5,8,12,16")
    return edges
