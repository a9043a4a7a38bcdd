"""`pcatde check`."""

from pathlib import Path
from typing import Annotated

import typer

from pcatde_dist.cli.options import Overwrite


def check(
    inputs: Annotated[
        list[str], typer.Argument(metavar="CONFIG | MAP.fits...", help="A config, or FITS maps.")
    ],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The picture: a .png, .pdf or .svg file.")
    ] = Path("pcatde-check.png"),
    picture: Annotated[bool, typer.Option(help="Draw the maps, masks, beams and templates.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Validate the inputs, and show them as they were understood."""
    from pcatde_dist.api import check as api

    for note in api.check(inputs, overrides or (), output if picture else None, overwrite=overwrite).notes:
        print(note)
    if picture:
        print(f"picture: {output}")
