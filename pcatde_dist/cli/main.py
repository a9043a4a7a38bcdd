"""The `pcatde` command."""

import io
import sys

import typer

from pcatde_dist.cli import check, condense, mock, node, pool, report, run, sz
from pcatde_dist.errors import PcatdeError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run.run)
app.command()(run.resume)
app.command()(run.status)
app.command()(node.node)
app.command()(check.check)
app.command()(condense.condense)
app.command()(report.report)
app.command()(sz.sz)
app.command()(mock.mock)
app.command()(pool.pool)
app.command()(pool.inject)


@app.callback()
def pcatde() -> None:
    """Fit maps with an unknown number of point sources over diffuse emission."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text must print under any locale
    try:
        app()
    except PcatdeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
