"""For what a config leaves out: plain defaults, and the centres of the hyperpriors."""

from collections.abc import Sequence

import numpy as np
from astropy import units as u

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_FOURIER_ORDER, require_plausible
from pcatde_dist.config.priors import ColorSettings, FourierSettings, SourceSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.maps.noise import beam_scatter
from pcatde_dist.model.band import Band
from pcatde_dist.model.images import cells
from pcatde_dist.model.problem import FieldPrior

MIN_FLUX_SIGMAS, MIN_FLUX_CONFUSIONS = (2.0, 3.0), 0.3
SLOPE = 2.0
BREAK_RATIO, DEFAULT_BREAKS = 2.0, 7
UNKNOWN_COLOR_DEX = 0.5
DIFFUSE_CELLS = 6  # a side
FOURIER_INDEX = -2.6  # of cirrus
BEAMS_PER_HALF_WAVE = 2  # at the least, so that the series cannot mimic a source
PAPER_ORDER, PAPER_BEAMS = 15, 33  # a side; wider maps keep that resolution


def fill_sources(
    given: SourceSettings, bands: Sequence[Band], margin: u.Quantity, floors: Floats
) -> SourceSettings:
    """With the plain defaults. What is still left out is inferred."""
    band, unit = bands[0], u.Unit(bands[0].flux_unit)
    min_flux = float(floors[0]) * unit if given.min_flux is None else given.min_flux
    if not min_flux.unit.is_equivalent(unit):
        raise InputError(f"sources.min_flux: fluxes in these maps are in {unit}, not {min_flux.unit}")
    require_plausible(float(min_flux.to_value(unit)) / band.flux_noise, "sources.min_flux")
    defaults = {"min_flux": min_flux, "parsimony": 0.0, "margin": margin}
    if given.slope is None:
        brightest = max(
            _highest(each) * (floors[0] / floor) for each, floor in zip(bands, floors, strict=False)
        )
        defaults["breaks"] = tuple(flux * unit for flux in _breaks(float(min_flux.to_value(unit)), brightest))
    return given.model_copy(
        update={key: value for key, value in defaults.items() if getattr(given, key) is None}
    )


def fill_fourier(given: FourierSettings, band: Band) -> FourierSettings:
    if given.order is not None:
        return given
    beams = min(band.image.shape) / band.beam.fwhm
    resolved = int(
        min(beams / BEAMS_PER_HALF_WAVE, PAPER_ORDER * max(beams / PAPER_BEAMS, 1), MAX_FOURIER_ORDER)
    )
    # Fine modes cost time, and matter only where the diffuse field stands out from the sources and the noise.
    strength = diffuse_rms(band) / max(
        beam_scatter(band.image, band.beam.fwhm), float(np.nanmedian(band.error))
    )
    return given.model_copy(update={"order": round(resolved * float(np.clip(np.sqrt(strength), 0.5, 1)))})


def depths(given: SourceSettings, bands: Sequence[Band], fields: FieldPrior | None) -> Floats:
    """The default flux floor of each band that has one: the first, or with rare colours all."""
    if fields:
        lone = np.minimum([band.flux_noise for band in bands], fields.flux_noise)
        floors = np.array(
            [_rounded(floor) for floor in np.maximum(fields.flux_noise, MIN_FLUX_SIGMAS[0] * lone)]
        )
        return floors[:1] if given.rare_colors is False else floors
    band = bands[0]
    # Where the noise hides a source; a little higher where the sources hide each other too.
    confusion = beam_scatter(band.image, band.beam.fwhm) / band.beam.peak
    sigmas = np.clip(MIN_FLUX_CONFUSIONS * confusion / band.flux_noise, *MIN_FLUX_SIGMAS)
    return np.array([_rounded(band.flux_noise * sigmas)])


def _highest(band: Band) -> float:
    return float(np.nanmax(band.image) - np.nanmedian(band.image)) / band.beam.peak


def _breaks(min_flux: float, brightest: float) -> list[float]:
    """Evenly in ln flux, up to about the brightest source."""
    span = max(brightest / min_flux, 1)
    ratio = max(BREAK_RATIO, span ** (1 / (DEFAULT_BREAKS + 1)))
    count = min(int(np.log(span) / np.log(ratio) - 0.5), DEFAULT_BREAKS)
    return [_rounded(min_flux * ratio**n) for n in range(1, count + 1)]


def source_color(first: LoadedBand, other: LoadedBand) -> ColorSettings:
    if first.colors and other.colors and first.colors != other.colors:
        ratio = other.colors.galaxy_ratio / first.colors.galaxy_ratio
        dex = abs(other.colors.galaxy_dex - first.colors.galaxy_dex)
        # Wider than one model's galaxies, since real fields hold stars and distant galaxies too.
        return ColorSettings(ratio=_rounded(ratio), dex=_rounded(float(np.hypot(dex, 0.1))))
    return ColorSettings(ratio=_rounded(_contrast(other.band) / _contrast(first.band)), dex=UNKNOWN_COLOR_DEX)


def diffuse_color(first: LoadedBand, other: LoadedBand) -> float:
    if first.colors and other.colors:
        return _rounded(other.colors.cirrus / first.colors.cirrus)
    return _rounded(diffuse_rms(other.band) / diffuse_rms(first.band))


def _contrast(band: Band) -> float:
    """The flux of a source as bright as the map's highest pixels."""
    middle, high = np.nanpercentile(band.image, [50, 99.5])
    return max(float(high - middle) / band.beam.peak, band.flux_noise)


def diffuse_rms(band: Band) -> float:
    """The scatter of the medians of wide cells, which sources barely move."""
    medians = [np.median(cell) for cell in cells(band.image, DIFFUSE_CELLS, DIFFUSE_CELLS) if cell.size]
    return max(float(np.std(medians)), 0.1 * float(np.nanmedian(band.error)))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
