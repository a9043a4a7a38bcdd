"""`pcatde pool` and `pcatde inject`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pcatde_dist.cli.options import Address, Overwrite
from pcatde_dist.errors import InputError

if TYPE_CHECKING:
    from pcatde_dist.analysis.pooling.pooled import Pooled

FluxBins = Annotated[
    str | None, typer.Option(metavar="EDGES", help="In mJy (or adu), as in 5,8,12,16,25,50.")
]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="DIR", help="By default the campaign's own folder.")
]


def pool(
    store: Annotated[str, typer.Argument(metavar="DIR", help="A campaign.")],
    flux_bins: FluxBins = None,
    output: Output = None,
    overwrite: Overwrite = False,
) -> None:
    """Tabulate a campaign's members, pool its realizations, and write a report."""
    from pcatde_dist.api import pool as api

    _show(api.pool(store, _edges(flux_bins), output, overwrite=overwrite), output)


def inject(
    inputs: Annotated[list[str], typer.Argument(metavar="CONFIG | MAP.fits...", help="What to test.")],
    store: Annotated[
        str | None, typer.Option(metavar="DIR", help="By default the input's name + .injection.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may repeat.")
    ] = None,
    flux_bins: FluxBins = None,
    output: Output = None,
    address: Address = None,
    overwrite: Overwrite = False,
) -> None:
    """Add known sources or templates to your maps, and measure how well they are recovered."""
    from pcatde_dist.api import pool as api

    edges = _edges(flux_bins)
    summary, pooled = api.inject(
        inputs, store, overrides or (), flux_bins=edges, output=output, address=address, overwrite=overwrite
    )
    if summary.exit_status:
        print(summary)
    if pooled:
        _show(pooled, output)
    raise typer.Exit(summary.exit_status)


def _edges(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.strip("[]").replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--flux-bins {text!r}: give plain numbers, as in 5,8,12,16") from None


def _show(pooled: "Pooled", output: str | None) -> None:
    from pcatde_dist.analysis.pooling.text import describe
    from pcatde_dist.api.pool import REPORT, output_folder

    report = output_folder(pooled.folder.location, output) / REPORT
    print(f"{describe(pooled)}\n\nThe report is {report}, and the tables are beside it.")
