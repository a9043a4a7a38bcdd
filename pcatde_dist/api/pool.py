"""`pcatde pool` and `pcatde inject`."""

import shutil
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from pcatde_dist.analysis.export import CREATOR, write_ecsv
from pcatde_dist.analysis.pooling.pooled import Pooled, checked_edges
from pcatde_dist.analysis.pooling.report import pooled_report
from pcatde_dist.config.load import Source
from pcatde_dist.config.overrides import Overrides, as_overrides
from pcatde_dist.errors import InputError
from pcatde_dist.outputs import OVERWRITE_ADVICE, plain_write_errors, replacing, require_replaceable
from pcatde_dist.store.files import Location

if TYPE_CHECKING:
    from pcatde_dist.api.campaign.summary import CampaignSummary

TREE, REPORT = "pooled.zarr", "report.html"
TABLES = ("pooled.ecsv", "amplitudes.ecsv", "clusters.ecsv", "sources.ecsv")


class Injection(NamedTuple):
    """How the campaign of an injection went, and its pooled results."""

    summary: "CampaignSummary"
    pooled: Pooled | None  # None if no member has draws yet


def pool(
    store: Location,
    flux_bins: Sequence[float] | None = None,
    output: Location | None = None,
    *,
    overwrite: bool = False,
) -> Pooled:
    """Tabulates a campaign, pools each case's realizations, and writes the tables, a tree and a report.

    Parameters
    ----------
    store : path
        The campaign's folder.
    flux_bins : list of float, optional
        The edges of the bins, in the first band's unit of flux.
    output : path, optional
        A folder for the pooled files. By default it is the campaign's own.
    overwrite : bool
        Whether to replace an input, or a file that is not pcatde's own.

    Returns
    -------
    Pooled
        Its tables are `members`, `amplitudes`, `clusters` and `sources`.

    Examples
    --------
    >>> members = pcatde_dist.pool("mocks.campaign").members
    """
    folder = output_folder(store, output)
    _protect_foreign_files(folder, overwrite)
    pooled = Pooled(store, flux_bins)
    _write_tree(pooled, folder / TREE)
    for name, table in zip(
        TABLES, (pooled.members, pooled.amplitudes, pooled.clusters, pooled.sources), strict=True
    ):
        if len(table):
            with replacing(folder / name, overwrite) as scratch:
                write_ecsv(table, scratch)
    pooled_report(pooled).write(folder / REPORT, overwrite)
    return pooled


def inject(
    source: Source,
    store: Location | None = None,
    overrides: Overrides = (),
    *,
    flux_bins: Sequence[float] | None = None,
    output: Location | None = None,
    address: str | None = None,
    quiet: bool = False,
    overwrite: bool = False,
    **sections: Any,
) -> Injection:
    """Fits real maps as they are, and many times with known signals added, and pools the results.

    The config's [inject] section, which may be left out, says what is added.

    Parameters
    ----------
    source : path, list of paths, or mapping
        A TOML config, the FITS maps alone, or a mapping like a config, which may hold arrays.
    store : path, optional
        The campaign's folder. By default it is the input's name, with the ending .injection.
    overrides : mapping, or list of str
        Changes to the settings, as ``{"run.chains": 8}`` or ``["run.chains=8"]``.
    flux_bins : list of float, optional
        The edges of the bins, in the first band's unit of flux.
    output : path, optional
        A folder for the pooled files. By default it is the campaign's own.
    address : str, optional
        A Ray cluster. Without it, the chains run on this machine.
    quiet : bool
        Whether to show no progress.
    overwrite : bool
        Whether to replace an input, or a file that is not pcatde's own.
    **sections
        More changes, by section of the config, as ``region={"center": "17.43 35.62", "size": "8 arcmin"}``.

    Returns
    -------
    Injection

    Examples
    --------
    >>> summary, pooled = pcatde_dist.inject(["PSW.fits"], "field.injection")
    """
    started = time.monotonic()
    from pcatde_dist.api.campaign import commands
    from pcatde_dist.api.opening import default_store

    store = store or default_store(source).with_suffix(".injection")
    _protect_foreign_files(output_folder(store, output), overwrite)
    if flux_bins is not None:
        checked_edges(flux_bins)
    overrides = as_overrides(overrides, sections)
    summary = commands.run(source, store, overrides, started, address, quiet, inject=True)
    has_results = any(member.finished for member in summary.members)
    return Injection(summary, pool(store, flux_bins, output, overwrite=overwrite) if has_results else None)


def output_folder(store: Location, output: Location | None) -> Path:
    if "://" in str(output or store):
        raise InputError(
            f"{output or store}: the pooled files go into a local folder; give one with --output"
        )
    return Path(output or store).expanduser()


def _protect_foreign_files(folder: Path, overwrite: bool) -> None:
    for name in (REPORT, *TABLES):
        require_replaceable(folder / name, overwrite)
    root = folder / TREE / "zarr.json"
    is_ours = root.is_file() and f'"pooled_by": "{CREATOR}"'.encode() in root.read_bytes()
    if root.parent.exists() and not (is_ours or overwrite):
        raise InputError(f"{root.parent} was not written by `pcatde pool`. {OVERWRITE_ADVICE}")


def _write_tree(pooled: Pooled, path: Path) -> None:
    pooled.tree.attrs["pooled_by"] = CREATOR
    with plain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=path.parent) as staging, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")  # which xarray asks for
            pooled.tree.to_zarr(Path(staging, TREE))
            if path.exists():
                path.rename(Path(staging, "old"))
            shutil.move(Path(staging, TREE), path)
