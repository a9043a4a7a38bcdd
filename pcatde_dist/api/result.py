"""What `run`, `resume` and `status` return for a single run."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Self

from pcatde_dist.ensemble.summary import RunSummary

if TYPE_CHECKING:
    from astropy.table import Table
    from xarray import DataTree

    from pcatde_dist.analysis.components import Maps
    from pcatde_dist.analysis.report.verdict import Finding
    from pcatde_dist.analysis.run import Run
    from pcatde_dist.store.files import Location


@dataclass(frozen=True, repr=False)
class RunResult(RunSummary):
    """A run's summary, and the way to its draws, catalogue, maps and report.

    `converged`, `rhat`, `ess` and `warnings` say whether it can be trusted, and `store` where it is. The rest
    is read from the store when it is first asked for.

    Examples
    --------
    >>> result = pcatde_dist.status("field.zarr")
    >>> secure = result.catalog[result.catalog["secure"]]
    """

    @classmethod
    def of(cls, summary: RunSummary) -> Self:
        return cls(**vars(summary))

    @cached_property
    def run(self) -> "Run":
        """The store, opened for any further analysis."""
        from pcatde_dist.analysis.run import open_run

        return open_run(self.store)

    @property
    def tree(self) -> "DataTree":
        """The draws, for ArviZ and xarray."""
        return self.run.tree

    @cached_property
    def catalog(self) -> "Table":
        """The condensed catalogue, with one row a source."""
        return self.run.condense()

    @property
    def maps(self) -> "Maps":
        """The posterior maps, by band and then by component."""
        return self.run.maps

    def report(self, output: "Location", *, overwrite: bool = False) -> "list[Finding]":
        """Writes the HTML report, as `pcatde_dist.report` does."""
        from pcatde_dist.api.report import write_report

        return write_report(self.run, output, overwrite)

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        (state, size), (head, *body) = map(escape, self.opening()), self.rows()
        rows = "".join(row(cells, "td") for cells in body)
        table = f"<table><thead>{row(head, 'th')}</thead><tbody>{rows}</tbody></table>"
        warnings = "".join(f"<p><b>Warning:</b> {escape(line)}</p>" for line in self.warnings)
        found = "".join(f"<li>{escape(line)}</li>" for line in self.findings())
        return (
            f"<p><b>{state}</b><br>{size}</p>{table * bool(body)}{warnings}<p>{escape(self.advice)}</p>"
            f"<details><summary>The noise, the beams and the moves</summary><ul>{found}</ul></details>"
        )
