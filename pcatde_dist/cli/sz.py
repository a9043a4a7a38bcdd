"""`pcatde sz`."""

from pathlib import Path
from typing import Annotated

import typer

from pcatde_dist.cli.options import Overwrite


def sz(
    store: Annotated[str, typer.Argument(help="The run's store.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An .ecsv file for the table.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="sz.KEY=VALUE", help="Change a setting; may repeat.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a cluster's amplitudes into Compton y and a temperature."""
    from pcatde_dist.api import sz as api

    print(api.sz(store, output, overrides or (), overwrite=overwrite))
