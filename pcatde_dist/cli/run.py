"""`pcatde run`, `resume` and `status`."""

from typing import Annotated

import typer

from pcatde_dist.api import run as api
from pcatde_dist.cli.options import Address

Store = Annotated[str, typer.Argument(metavar="STORE", help="A run's folder or s3:// address.")]


def run(
    inputs: Annotated[list[str], typer.Argument(metavar="CONFIG | MAP.fits...", help="What to fit.")],
    store: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A folder or s3:// address; by default the input's name + .zarr."),
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may repeat.")
    ] = None,
    address: Address = None,
) -> None:
    """Sample until the chains agree. A store that holds the same run is resumed."""
    summary = api.run(inputs, store, overrides or (), address=address)
    print(summary)
    raise typer.Exit(summary.exit_status)


def resume(
    store: Store,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="run.KEY=VALUE", help="Change a target or a limit.")
    ] = None,
    address: Address = None,
) -> None:
    """Go on from a store's last commit, or extend a finished run."""
    summary = api.resume(store, overrides or (), address=address)
    print(summary)
    raise typer.Exit(summary.exit_status)


def status(store: Store) -> None:
    """Show the progress of a live or stopped run."""
    print(api.status(store))
