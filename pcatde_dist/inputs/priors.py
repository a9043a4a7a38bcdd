"""From settings to priors. A value that the config gives is fixed; one that it leaves out is inferred."""

from typing import Any

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.limits import ORDER_ON_ANY_MAP, require_plausible
from pcatde_dist.config.priors import ColorSettings, FourierSettings, SourceSettings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs import defaults
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.problem import FourierPrior, Problem, ResolvedPrior, SourcePrior

FEW_BANDS = 5
NEAR_DEPTH = 1.2  # a min_flux within this factor of the map's depth leaves no confusion to model
SMALLEST_FWHMS = 0.3  # of a resolved source. That widens the beam by 4%, about as well as a beam is known
LARGEST_FWHMS, LARGEST_OF_MAP = 20, 0.5
RESOLVED_A_BEAM = 0.001  # of all sizes, for each square FWHM
SIZE_SLOPE = 3  # N(> size) goes as size to minus this, as for any objects that fill space evenly
RESOLVED_FLOOR = 4.0  # over that of the points. No map shows the size of a fainter source


def source_prior(settings: SourceSettings, loaded: list[LoadedBand], depths: Floats) -> SourcePrior:
    assert settings.min_flux is not None
    depth = float(depths[0])
    _check_colors(settings.colors, loaded, "sources")
    first, unit = loaded[0], u.Unit(loaded[0].band.flux_unit)
    if not all(flux.unit.is_equivalent(unit) for flux in settings.breaks or ()):
        raise InputError(f"sources.breaks: fluxes in these maps are in {unit}")
    min_flux, *breaks = (float(flux.to_value(unit)) for flux in (settings.min_flux, *(settings.breaks or ())))
    if (np.diff(np.log([min_flux, *breaks])) < 1e-3).any():
        raise InputError(f"sources.breaks: must rise from min_flux, which is {min_flux:g} {unit}")
    slope, *later_slopes = settings.slopes or (defaults.SLOPE,) * (len(breaks) + 1)

    colors = [
        defaults.source_color(first, each).model_dump()
        | settings.colors.get(each.band.name, ColorSettings()).model_dump(exclude_none=True)
        for each in loaded[1:]
    ]
    widths = np.log(10) * np.array([color["dex"] for color in colors], float)
    correlation = np.where(np.eye(len(colors)), 1.0, settings.color_correlation or 0.0)
    if colors and np.linalg.eigvalsh(correlation)[0] <= 1e-9:
        raise InputError(f"sources.color_correlation: must be above {-1 / (len(colors) - 1):.3g} and under 1")
    return SourcePrior(
        min_flux=min_flux,
        slope=slope,
        penalty=(settings.parsimony or 0.0) * (2 + len(loaded)) / 2,
        color_mean=np.log(np.array([color["ratio"] for color in colors], float)),
        color_covariance=correlation * np.outer(widths, widths),
        breaks=tuple(breaks),
        later_slopes=tuple(later_slopes),
        confusion_flux=depth if settings.confusion is not False and NEAR_DEPTH * depth < min_flux else None,
        tapers_correlations=len(loaded) > FEW_BANDS,
        band_weights=depth / depths if len(depths) > 1 else None,
    )


def resolved_prior(problem: Problem) -> ResolvedPrior:
    domain = problem.domain.without_margin(problem.bands[0].usable)
    smallest = SMALLEST_FWHMS * problem.fwhm
    largest = min(LARGEST_FWHMS * problem.fwhm, LARGEST_OF_MAP * domain.area**0.5)
    octaves = max(round(np.log2(largest / smallest)), 1)
    sizes = np.geomspace(smallest, max(largest, 2 * smallest), octaves + 1)
    counts = -np.diff(RESOLVED_A_BEAM * domain.area / problem.fwhm**2 * (sizes / smallest) ** -SIZE_SLOPE)
    return ResolvedPrior(
        domain, sizes, counts, RESOLVED_FLOOR * problem.sources.knots[0] * _error_growth(problem, sizes)
    )


def _error_growth(problem: Problem, sizes: Floats) -> Floats:
    """The flux error at each size over a point's, in white noise. A map-maker's filter hides wide sources."""
    band, k = problem.bands[problem.sources.leading_band], np.geomspace(1e-4, 2, 400) / problem.fwhm
    sigmas = np.hypot(problem.fwhm, np.append(0, sizes)) / FWHM_PER_SIGMA
    seen = (
        k
        * band.transmission(k * band.reference_pixel, 0 * k)
        * np.exp(-2 * (np.pi * np.outer(sigmas, k)) ** 2)
    )
    information = np.square(seen).sum(1) + 1e-100
    return np.asarray(np.sqrt(information[0] / information[1:]))


def fourier_prior(settings: FourierSettings, loaded: list[LoadedBand]) -> FourierPrior | None:
    _check_colors(settings.colors, loaded, "fourier")
    if not settings.order:
        return None
    first, given = loaded[0], settings.colors
    if settings.order > (limit := max(ORDER_ON_ANY_MAP, *first.band.image.shape)):
        raise InputError(
            f"fourier.order: {settings.order} is finer than this map's pixels; its limit is {limit}"
        )
    colors = [
        given[each.band.name] if each.band.name in given else defaults.diffuse_color(first, each)
        for each in loaded
    ]
    rms = (
        defaults.diffuse_rms(first.band)
        if settings.rms is None
        else first.calibration.level(settings.rms, "fourier.rms")
    )
    require_plausible(rms / float(np.nanmedian(first.band.error)), "fourier.rms")
    index = defaults.FOURIER_INDEX if settings.index is None else settings.index
    return FourierPrior(settings.order, rms, index, np.array(colors, float))


def left_out(
    sources: SourceSettings, fourier: FourierSettings, loaded: list[LoadedBand], is_ideal: bool
) -> dict[str, tuple[str, ...]]:
    colors = {each.band.name: sources.colors.get(each.band.name, ColorSettings()) for each in loaded[1:]}
    diffuse = bool(fourier.order)
    whole = {
        "slope": sources.slope is None,
        "color_correlation": sources.color_correlation is None and len(colors) > 1,
        "fourier_rms": diffuse and fourier.rms is None,
        "fourier_index": diffuse and fourier.index is None,
    }
    ratios = [name for name, color in colors.items() if color.ratio is None]
    by_band = {
        "color_ratio": ratios,
        "color_drift": [] if is_ideal or sources.color_drift is False else ratios,
        "color_dex": [name for name, color in colors.items() if color.dex is None],
        "fourier_color": [name for name in colors if diffuse and name not in fourier.colors],
        "error_scale": [each.band.name for each in loaded if each.settings.infer_error_scale],
    }
    return {name: () for name, is_left in whole.items() if is_left} | {
        name: tuple(bands) for name, bands in by_band.items() if bands
    }


def _check_colors(colors: dict[str, Any], loaded: list[LoadedBand], section: str) -> None:
    names = [each.band.name for each in loaded]
    require_names(colors, names, f"{section}.colors")
    if colors.get(names[0], 1) != 1:
        raise InputError(f"{section}.colors.{names[0]}: colours are relative to this band, the first")
