"""Points or resolved sources, anywhere on the reference band's usable pixels."""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.config.added import MAX_RESOLVED, AddedSources
from pcatde_dist.config.fields import require_names
from pcatde_dist.config.limits import require_plausible
from pcatde_dist.errors import InputError
from pcatde_dist.maps.loading import LoadedBand
from pcatde_dist.mocks.survey import band_names
from pcatde_dist.model import ellipses
from pcatde_dist.model.catalog import Catalog

BEAMS_A_SOURCE = 40  # squares of one FWHM: few enough sources that they barely add to the crowding


class Addition:
    """`usual` holds each band's flux ratio and `fluxes` a range, for what the settings at `key` leave out."""

    def __init__(
        self,
        given: AddedSources,
        key: str,
        survey: list[LoadedBand],
        usual: Floats,
        fluxes: tuple[float, ...] = (),
    ) -> None:
        first, names = survey[0], band_names(survey)
        self._band, self._axis_ratio = first.band, given.axis_ratio
        if not all(flux.unit.is_equivalent(first.band.flux_unit) for flux in given.flux or ()):
            raise InputError(f"{key}.flux: fluxes in these maps are in {first.band.flux_unit}")
        self._fluxes = [float(flux.to_value(first.band.flux_unit)) for flux in given.flux or ()] or list(
            fluxes
        )
        for flux in self._fluxes:
            require_plausible(flux / first.band.flux_noise, f"{key}.flux")
        require_names(given.colors, names, f"{key}.colors")
        if given.colors.get(names[0], 1) != 1:
            raise InputError(f"{key}.colors.{names[0]}: colours are relative to this band, the first")
        self._ratios = np.array(
            [given.colors.get(name, ratio) for name, ratio in zip(names, usual, strict=True)]
        )
        if np.isnan(self._ratios).any():
            raise InputError(f"{key}.colors: give the flux ratio of {names[np.isnan(self._ratios).argmax()]}")
        self._sizes = [first.grid.pixels(size, f"{key}.size") for size in given.size or ()]
        if not all(0 < size <= max(first.band.image.shape) for size in self._sizes):
            raise InputError(f"{key}.size: must be over zero, and no larger than the map")
        area = first.band.beam.fwhm**2 + max(self._sizes, default=0) ** 2
        usual_count = max(1, round(first.band.usable.sum() / area / BEAMS_A_SOURCE))
        self._count = usual_count if given.sources is None else given.sources
        if self._sizes and self._count > MAX_RESOLVED:
            raise InputError(f"{key}.sources: the limit is {MAX_RESOLVED:,} where they have a size")

    def draw(self, rng: np.random.Generator) -> Catalog:
        (rows, columns), count = np.nonzero(self._band.usable), self._count
        pixel = rng.integers(len(rows), size=count)
        x, y = np.array([columns[pixel], rows[pixel]]) + rng.uniform(-0.5, 0.5, (2, count))
        flux = np.outer(_log_uniform(self._fluxes, count, rng), self._ratios)
        if not self._sizes:
            return Catalog(x, y, flux)
        size, stretch = _log_uniform(self._sizes, count, rng), rng.uniform(self._axis_ratio, 1, count) ** -0.5
        return Catalog(
            x, y, flux, ellipses.from_axes(size * stretch, size / stretch, rng.uniform(0, np.pi, count))
        )


def _log_uniform(ends: list[float], count: int, rng: np.random.Generator) -> Floats:
    return np.exp(rng.uniform(np.log(min(ends)), np.log(max(ends)), count))
