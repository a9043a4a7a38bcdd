"""What pooling keeps of one member. R-hat and ESS are taken here, and so never across different data."""

from typing import NamedTuple

import numpy as np
from astropy.table import Table
from xarray import Dataset

from pcatde_dist.analysis.amplitudes import ONE_SIGMA, brightness_scale
from pcatde_dist.analysis.checks import after_run_warnings
from pcatde_dist.analysis.pooling.sources import SourceTally
from pcatde_dist.analysis.run import Run
from pcatde_dist.analysis.sz.cluster import Estimate, SzResult
from pcatde_dist.analysis.sz.of_run import lacks_lens, sz_result_if_any
from pcatde_dist.analysis.sz.spectrum import Spectrum
from pcatde_dist.arrays import Floats
from pcatde_dist.diagnostics.convergence import Verdict
from pcatde_dist.store.campaign import Entry, Known

KEPT_DRAWS = 500  # a chain
LEVELS = (ONE_SIGMA, 0.95)  # of the central intervals whose coverage is counted


class Amplitude(NamedTuple):
    """Of one template, in MJy/sr where it converts."""

    unit: str
    scale: float  # from the store's unit
    mean: float
    sd: float
    true: float  # NaN where it is not known
    covered: tuple[bool, ...]  # at each of LEVELS
    samples: Floats  # thinned


class ClusterFit(NamedTuple):
    spectrum: Spectrum
    y: Estimate
    temperature: Estimate
    true_temperature: float  # NaN where it is not known


class Measured(NamedTuple):
    entry: Entry
    verdict: Verdict
    draws: int  # a chain
    processor_seconds: float
    summary: Table  # one row a monitored quantity
    hyperparameters: Table  # the same for the inferred priors
    amplitudes: dict[str, Amplitude]
    covariance: Floats  # of those
    posterior: Dataset  # thinned
    sources: SourceTally | None
    warnings: list[str]
    sz: ClusterFit | None
    lacks_lens: bool


def measure(entry: Entry, run: Run, known: Known | None, sources: SourceTally | None) -> Measured:
    store, templates = run.store, run.problem.templates
    kept = spread(store.draws, KEPT_DRAWS)
    amplitudes, covariance = {}, np.zeros((0, 0))
    if templates:
        scales = [brightness_scale(run.problem, template) for template in templates]
        values = store.array("posterior/template_amplitude")[:] * [scale for scale, _ in scales]
        covariance = np.atleast_2d(np.cov(values.reshape(-1, len(templates)).T, bias=True))
        for template, (scale, unit), own in zip(templates, scales, np.moveaxis(values, -1, 0), strict=True):
            true = scale * (known.amplitudes if known else {}).get(template.label, np.nan)
            covered = tuple(bool(abs(np.mean(own < true) - 0.5) <= level / 2) for level in LEVELS)
            moments = float(own.mean()), float(own.std())
            amplitudes[template.label] = Amplitude(unit, scale, *moments, true, covered, own[:, kept].ravel())
    times = (store.array(f"{phase}sample_stats/time")[:].sum(dtype=float) for phase in ("warmup_", ""))
    warnings, cluster = after_run_warnings(store, by_place=entry.kind == "real"), None
    if isinstance(result := sz_result_if_any(run), SzResult):
        estimates = Estimate.of(result.y), Estimate.of(result.temperature)
        cluster = ClusterFit(result.spectrum, *estimates, known.temperature if known else np.nan)
        warnings += result.misfits
    elif result:
        warnings.append(result)
    return Measured(
        entry,
        run.verdict,
        store.draws,
        float(sum(times)),
        run.summary,
        run.hyperparameters,
        amplitudes,
        covariance,
        _posterior(run, kept),
        sources,
        warnings,
        cluster,
        lacks_lens(run),
    )


def spread(length: int, most: int) -> np.ndarray:
    """Evenly spaced indices, none of them twice."""
    return np.arange(count := min(length, most)) * length // count


def _posterior(run: Run, kept: np.ndarray) -> Dataset:
    """Without known sources and Fourier terms, which are large and mean something else in each member."""
    arrays, labels = {}, dict[str, np.ndarray]()
    for name, variable in run.store.variables.items():
        if variable.group == "posterior" and variable.role != "detail":
            values = run.store.array(f"posterior/{name}")[:][:, kept].astype(float)
            arrays[name] = ("chain", "draw", *variable.dims), values, variable.attributes
            labels |= {dim: np.array(names, object) for dim, names in variable.labels.items()}
    return Dataset(arrays, labels)
