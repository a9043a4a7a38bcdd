"""`pcatde report`."""

from pathlib import Path

from pcatde_dist.analysis.report.page import Finding
from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.analysis.run import open_run
from pcatde_dist.errors import InputError
from pcatde_dist.outputs import require_replaceable
from pcatde_dist.store.files import Location


def report(store: Location, output: Location, *, overwrite: bool = False) -> list[Finding]:
    """Writes a store's report as one self-contained HTML file, and returns the verdict that opens it.

    Only `overwrite` replaces a file that is not pcatde's own.
    """
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a report's name must end in .html")
    require_replaceable(Path(output), overwrite)
    page = run_report(open_run(store))
    page.write(Path(output), overwrite)
    return page.verdict
