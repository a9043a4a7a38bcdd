"""`pcatde report`."""

from pathlib import Path
from typing import Annotated

import typer

from pcatde_dist.cli.options import Overwrite


def report(
    store: Annotated[str, typer.Argument(help="The run's store.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="An .html file.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a run's verdict, maps and plots as one HTML file."""
    from pcatde_dist.api import report as api

    verdict = api.report(store, output, overwrite=overwrite)
    print(f"{output}:", *(finding.headline for finding in verdict if finding.status != "next"))
