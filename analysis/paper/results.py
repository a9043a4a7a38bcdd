"""One pooled campaign, and the figures and numbers that are made from it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

import pcatde_dist
from pcatde_dist.analysis import plots
from pcatde_dist.analysis.pooling.members import Measured
from pcatde_dist.analysis.pooling.pooled import Pooled
from pcatde_dist.analysis.run import Run
from pcatde_dist.arrays import Floats
from pcatde_dist.model.band import Band
from pcatde_dist.store.campaign import Known


class Results:
    """A case is picked by its labels, in the order of the config's grid."""

    def __init__(self, pooled: Pooled, folder: Path) -> None:
        self.pooled, self._folder, self._open = pooled, folder, cache(pcatde_dist.open_run)
        members = pooled.members
        self._lines = [
            f"Fits: {len(members)}, whose chains took {members['processor_time'].sum():.0f} s of processor "
            f"time. The highest R-hat is {members['rhat'].max():.3f} and the lowest ESS "
            f"{members['ess'].min():.0f}. Not converged: {', '.join(pooled.unconverged) or 'none'}."
        ]

    def labels(self, axis: str) -> list[str]:
        return list(dict.fromkeys(entry.labels[axis] for entry in self.pooled.entries))

    def members(self, *labels: str) -> list[Measured]:
        return next(own for own in self.pooled.cases.values() if (*own[0].entry.labels.values(),) == labels)

    def sources(self, *labels: str) -> Table:
        """Its bins above the flux floor."""
        first = self.members(*labels)[0]
        table = self.pooled.sources_by_case[first.entry.case]
        return table[table["flux_lo"] >= first.sources.floor]

    def open(self, member: Measured) -> tuple[Run, Known]:
        folder = self.pooled.folder
        return self._open(folder.member_location(member.entry.name)), folder.known(member.entry.name)

    def first(self, *labels: str) -> tuple[Run, Known]:
        return self.open(self.members(*labels)[0])

    @contextmanager
    def figure(self, number: int, size: tuple[float, float], *grid: int, **options: Any) -> Iterator[Any]:
        figure = Figure(size, layout="constrained")
        yield figure.subplots(*grid, **options)
        figure.savefig(self._folder / f"figure_{number}.png", dpi=110)

    def table(self, title: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        first, *others = ("| " + " | ".join(map(str, row)) + " |" for row in [heading, *rows])
        self._lines += ["", title, "", first, "|---" * len(heading) + "|", *others]

    def write(self, path: Path) -> None:
        path.write_text("\n".join(self._lines) + "\n", encoding="utf-8")


def show_map(
    ax: Axes, band: Band, image: Floats, title: str, norm: Normalize | None = None, **style: Any
) -> None:
    plots.plot_map(ax, band, image, norm, **style)
    ax.set(title=title, xticks=[], yticks=[])
    ax.set_frame_on(False)
