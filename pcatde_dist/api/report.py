"""`pcatde report`."""

from pathlib import Path

from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.analysis.report.verdict import Finding
from pcatde_dist.analysis.run import Run, open_run
from pcatde_dist.errors import InputError
from pcatde_dist.outputs import require_replaceable
from pcatde_dist.store.files import Location


def report(store: Location, output: Location, *, overwrite: bool = False) -> list[Finding]:
    """Writes a store's report as one self-contained HTML file.

    Parameters
    ----------
    store : path
        A run's folder or s3:// address.
    output : path
        Its name ends in .html.
    overwrite : bool
        Whether to replace an input, or a file that is not pcatde's own.

    Returns
    -------
    list of Finding
        The verdict that opens it: on convergence, on the fit, and on what to do next.

    Examples
    --------
    >>> convergence, fit, advice = pcatde_dist.report("field.zarr", "report.html")
    """
    return write_report(open_run(store), output, overwrite)


def write_report(run: Run, output: Location, overwrite: bool) -> list[Finding]:
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a report's name must end in .html")
    require_replaceable(Path(output), overwrite)
    page = run_report(run)
    page.write(Path(output), overwrite)
    return page.verdict
