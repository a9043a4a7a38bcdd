"""`pcatde condense`."""

from pathlib import Path
from typing import Annotated

import typer

from pcatde_dist.cli.options import Overwrite


def condense(
    store: Annotated[str, typer.Argument(help="The run's store.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .fits, .ecsv, .vot, .csv or DS9 .reg file.")
    ],
    min_prevalence: Annotated[
        float, typer.Option(help="Keep the sources that at least this share of the draws hold.")
    ] = 0.1,
    maps: Annotated[
        Path | None, typer.Option(help="Also write the component maps to this FITS file.")
    ] = None,
    flux_draws: Annotated[
        bool, typer.Option("--flux-draws", help="Add each row's draws of its flux in each band.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Turn all the chains' draws into one catalogue."""
    from pcatde_dist.api import condense as api

    table = api.condense(
        store, output, min_prevalence=min_prevalence, maps=maps, flux_draws=flux_draws, overwrite=overwrite
    )
    secure, draws = int(table["secure"].sum()), table.meta["draws"]
    print(f"{output}: {len(table):,} rows from {draws:,} draws, of which {secure:,} are secure")
    if maps:
        print(f"{maps}: the data, and the mean, median and standard deviation of each component")
    if not table.meta["converged"]:
        typer.echo("warning: the run has not converged, so do not quote these numbers yet", err=True)
