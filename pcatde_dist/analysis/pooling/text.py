"""A campaign's results, briefly, for the terminal."""

from astropy.table import Table

from pcatde_dist.analysis.pooling.amplitudes import DIMENSIONAL
from pcatde_dist.analysis.pooling.pooled import Pooled
from pcatde_dist.analysis.pooling.report import verdict
from pcatde_dist.analysis.sz.of_run import NOT_LENSED

MOST_ROWS = 64
AMPLITUDES = ("template", "true", "bias", "bias_err", "scatter", "sd", "pull_mean", "pull_rms", "coverage_68")
SOURCES = (
    *("flux_lo", "flux_hi", "n_true", "completeness", "false_discovery"),
    *("counts_ratio", "flux_boost", "coverage", "coverage_above"),
    *("row_completeness", "row_completeness_err", "purity", "purity_err"),
)


def describe(pooled: Pooled) -> str:
    lines = []
    for finding in verdict(pooled):
        lines += [finding.headline, *(f"  {detail}" for detail in finding.details)]
    axes, members = list(pooled.entries[0].labels), pooled.members
    if not pooled.cases:
        brightness = [name for name in members.colnames if name.endswith(("_MJy_sr", "_MJy_sr_err"))]
        lines += _table(members, ["member", "rhat", "ess", *(brightness or ["n_sources", "n_sources_err"])])
    units = [] if len(set(pooled.amplitudes["unit"])) == 1 else ["unit"]
    lines += _table(pooled.amplitudes, [*axes, *AMPLITUDES, *units]) + _table(
        pooled.sources, [*axes, *SOURCES]
    )
    lines += _table(pooled.clusters, pooled.clusters.colnames)
    if pooled.lacks_lens:
        lines += ["", NOT_LENSED]
    return "\n".join(lines)


def _table(table: Table, names: list[str]) -> list[str]:
    if not 0 < len(table) <= MOST_ROWS:
        return []
    shown = table[[name for name in names if name in table.colnames]]
    for column in shown.itercols():
        if column.dtype.kind == "f":
            has_scale = str(column.unit or "") or column.name in DIMENSIONAL
            column.format = {"rhat": ".3f", "ess": ".0f"}.get(column.name, ".4g" if has_scale else ".2f")
    return ["", *shown.pformat(max_lines=-1, max_width=-1)]
