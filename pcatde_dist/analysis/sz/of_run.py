"""A stored run's SZ result, and what its reader must know of the run."""

from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.sz.cluster import SzResult
from pcatde_dist.analysis.sz.spectrum import Spectrum
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.errors import InputError

NOT_LENSED = "A fit with no lens leaves out a cluster's lensing, so any SZ amplitude from it is too low."


def lacks_lens(run: Run) -> bool:
    """Whether it has templates and no lens, and does not say that they need none."""
    stated = run.store.settings.lens
    return bool(run.problem.templates) and not (run.problem.lens or (stated and stated.is_off))


def sz_result(run: Run, settings: SzSettings | None = None) -> SzResult:
    spectrum = Spectrum.of(run.store, settings)
    caveats = ["The run has not converged, so do not quote these numbers yet."] * (not run.converged)
    return SzResult(spectrum, (*caveats, *[NOT_LENSED] * lacks_lens(run)))


def sz_result_if_any(run: Run) -> SzResult | str | None:
    """None where nothing is a cluster. Where the settings say that something is, what stands in the way."""
    if not run.problem.templates:
        return None
    try:
        return sz_result(run)
    except InputError as error:
        return None if run.store.settings.sz == SzSettings() else str(error)
