"""The frame of a report: a verdict, then sections of figures and tables. All text is escaped."""

import base64
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from pcatde_dist.analysis.plots.style import style
from pcatde_dist.analysis.report.verdict import Finding
from pcatde_dist.outputs import BLANK_SEAL, replacing

WIDTH = 11.0  # inches that fill the page
DOTS_PER_INCH = 130
HEADINGS = {
    "rhat": "R-hat",
    "ess": "ESS",
    "ess_bulk": "bulk ESS",
    "ess_tail": "tail ESS",
    "ra": "RA",
    "dec": "Dec",
}


class Page:
    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self.verdict: list[Finding] = []
        self._sections: list[dict[str, Any]] = []

    def section(self, title: str, text: str = "") -> None:
        """What is added from now on goes under this heading."""
        self._sections.append({"title": title, "blocks": []})
        if text:
            self.text(text)

    def text(self, text: str) -> None:
        self._add(kind="text", text=text)

    def listing(self, text: str) -> None:
        self._add(kind="listing", text=text)

    @contextmanager
    def figure(self, caption: str, height: float, width: float = WIDTH, **options: Any) -> Iterator[Figure]:
        """Gives a figure, in inches, to draw on inside the `with`. `options` go to matplotlib's Figure."""
        with style():
            figure = Figure((width, height), **options)
            yield figure
            figure.savefig(
                png := io.BytesIO(), format="png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 3}
            )
        data = base64.b64encode(png.getvalue()).decode()
        self._add(kind="figure", caption=caption, data=data, percent=round(100 * min(width / WIDTH, 1)))

    def table(self, table: Table, caption: str = "", formats: Mapping[str, str] | None = None) -> None:
        """Headed by names and units. Numbers get four figures, unless `formats` has one such as ".2f"."""
        columns = [
            {
                "name": HEADINGS.get(column.name, column.name),
                "unit": str(column.unit or ""),
                "description": column.description or "",
                "numeric": column.dtype.kind in "fiu" or column.meta.get("numeric", False),
                "cells": [_cell(value, (formats or {}).get(column.name)) for value in column.tolist()],
            }
            for column in table.itercols()
        ]
        self._add(kind="table", caption=caption, columns=columns, rows=len(table))

    def html(self) -> str:
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
            source
        )
        return template.render(page=self, sections=self._sections, seal=BLANK_SEAL)

    def write(self, path: Path, overwrite: bool = False) -> None:
        with replacing(path, overwrite) as scratch:
            scratch.write_text(self.html(), encoding="utf-8", errors="xmlcharrefreplace")

    def _add(self, **block: Any) -> None:
        self._sections[-1]["blocks"].append(block)


def with_error(value: float, error: float) -> str:
    """Both to the place of the error's second figure."""
    if not 0 < error < np.inf:
        return f"{value:.6g}"
    places = int(np.clip(1 - np.floor(np.log10(error)), 0, 12))
    return f"{value:.{places}f} \u00b1 {error:.{places}f}"


def _cell(value: Any, form: str | None) -> str:
    if value is None or value != value:
        return "\u2013"
    if isinstance(value, float):
        return format(value, form or (".0f" if abs(value) >= 1e3 else ".4g"))
    return str(value)
