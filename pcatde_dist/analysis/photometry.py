"""A condensed catalogue's columns on the rows' fluxes."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from astropy.table import Column

from pcatde_dist.analysis.counts import INTERVALS
from pcatde_dist.analysis.matching import close_pairs, stack
from pcatde_dist.analysis.surroundings import Surroundings
from pcatde_dist.analysis.tables import column
from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.band import Band
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem

DETECTION_SIGMAS = 3.0
MOST_FLUX_DRAWS = 400
COINCIDENT_FWHMS, COINCIDENT_DRAWS = 0.25, 200


class Spread:
    """Of (row, draw) values, over the draws that count for each row. NaN where none does."""

    def __init__(self, values: Floats, counts: Bools) -> None:
        self._ranked, self._last = np.sort(np.where(counts, values, np.nan), 1), counts.sum(1) - 1
        self.median = self.percentile(50)
        self.ends = {end: self.percentile(q) for end, q in INTERVALS.items()}

    @property
    def error(self) -> Floats:
        return (self.ends["hi"] - self.ends["lo"]) / 2

    def percentile(self, q: float) -> Floats:
        at, rows = q / 100 * self._last, np.arange(len(self._last))
        below, above = (self._ranked[rows, whole(at).astype(int)] for whole in (np.floor, np.ceil))
        return np.asarray(below + at % 1 * (above - below))


def coincident_fluxes(
    problem: Problem, draws: Sequence[Catalog], x: Floats, y: Floats, is_empty: Bools
) -> Floats:
    """(band, row): how bright the blind sources on each empty place may be. One could yet be its source."""
    draws, listed = (
        draws[:: -(-len(draws) // COINCIDENT_DRAWS)],
        len(problem.known.names) if problem.known else 0,
    )
    highest = np.zeros((len(problem.bands), len(x)))
    if is_empty.any():
        blind, draw = stack([each.take(slice(listed, None)) for each in draws])
        place, source, _ = close_pairs(
            Catalog(x, y, x).take(is_empty), blind, COINCIDENT_FWHMS * problem.fwhm
        )
        sums = np.zeros((np.count_nonzero(is_empty), len(draws), len(problem.bands)), np.float32)
        np.add.at(sums, (place, draw[source]), blind.flux[source])
        highest[:, is_empty] = np.percentile(sums, INTERVALS["hi95"], 1).T
    return highest


class Photometry:
    """Of each row, over the draws that hold it. `flux` is (band, row, draw), and 0 in the others.

    Where a listed place `is_empty` in most draws, the rest would only repeat the prior. So its flux is the
    mean of them all, and its intervals run from 0 to the flux that a source there could have. Its upper
    limits are no less than `coincident`, which is (band, row).
    """

    def __init__(
        self,
        bands: Sequence[Band],
        flux: Floats,
        holds: Bools,
        is_empty: Bools,
        coincident: Floats,
        around: Sequence[Surroundings],
    ) -> None:
        self._bands, self._flux, self._around, self._counts = bands, flux, around, holds | is_empty[:, None]
        self.spreads, self._limits = [Spread(values, holds) for values in flux], []
        for values, spread, local, least in zip(flux, self.spreads, around, coincident, strict=True):
            highest = spread.ends["hi95"].copy()
            highest[is_empty] = np.percentile(values[is_empty], INTERVALS["hi95"], 1)
            self._limits.append(limit := np.max([highest, least, DETECTION_SIGMAS * local.noise], 0))
            spread.median[is_empty] = values[is_empty].mean(1)
            for low, high, sigmas in (("lo", "hi", 1), ("lo95", "hi95", 2)):
                if_there = np.fmax(spread.percentile(INTERVALS[high] - INTERVALS[low]), sigmas * local.noise)
                spread.ends[low][is_empty] = 0
                spread.ends[high][is_empty] = np.maximum(np.minimum(if_there, limit), spread.median)[is_empty]

    @cached_property
    def significance(self) -> Floats:
        """(band, row). The noise keeps a prior from making a flux look better known than the map has it."""
        pairs = zip(self.spreads, self._around, strict=True)
        return np.array([spread.median / np.maximum(spread.error, local.noise) for spread, local in pairs])

    def flux_columns(self) -> list[Column]:
        columns = []
        for band, spread in zip(self._bands, self.spreads, strict=True):
            name, unit = f"flux_{band.name}", band.flux_unit
            columns += [
                column(
                    name, spread.median, unit, f"Flux in {band.name}; the median, unless it is mostly empty"
                ),
                column(f"{name}_err", spread.error, unit, f"Half the width of the 68% interval of {name}"),
                *(
                    column(f"{name}_{end}", spread.ends[end], unit, f"Percentile {q:.3g} of {name}")
                    for end, q in INTERVALS.items()
                ),
            ]
        return columns

    def band_columns(self, is_likely: Bools) -> list[Column]:
        """Only a row that `is_likely` to be there can be detected."""
        columns = []
        for b, (band, spread, local) in enumerate(zip(self._bands, self.spreads, self._around, strict=True)):
            name, unit, limit = band.name, band.flux_unit, self._limits[b]
            is_detected = is_likely & (self.significance[b] >= DETECTION_SIGMAS)
            is_by_prior = spread.error < local.noise / 2**0.5
            columns += [
                column(f"detected_{name}", is_detected, "", f"Whether {name} shows it at three sigma"),
                column(f"limit_{name}", limit, unit, "Upper limit on its flux, for where it is not detected"),
                column(
                    f"by_prior_{name}", is_by_prior, "", f"Whether priors set its flux more than {name} does"
                ),
                column(f"noise_{name}", local.noise, unit, f"Error of a lone point there, from {name} alone"),
                column(f"background_{name}", local.background, band.level_unit, "With the diffuse emission"),
                column(f"chi2_{name}", local.reduced_chi2, "", "Chi-squared a pixel, within a beam of it"),
            ]
        return columns

    def color_columns(self) -> list[Column]:
        """Ratios of neighbouring bands, and covariances of all pairs that agree with the fluxes' errors."""
        columns, numbered = [], list(enumerate(self._bands))
        for (a, first), (b, second) in pairwise(numbered):
            is_lit, name = self._flux[a] > 0, f"ratio_{second.name}_{first.name}"
            ratio = Spread(self._flux[b] / np.where(is_lit, self._flux[a], 1), is_lit)
            columns += [
                column(
                    name, ratio.median, "", f"Median of its flux in {second.name} over that in {first.name}"
                ),
                column(f"{name}_err", ratio.error, "", f"Half the width of the 68% interval of {name}"),
            ]
        offsets = (self._flux - self._flux.mean(2, where=self._counts, keepdims=True)) * self._counts
        norms = np.linalg.norm(offsets, axis=2)
        scales = np.array([spread.error for spread in self.spreads]) / np.where(norms > 0, norms, np.inf)
        for (a, first), (b, second) in combinations(numbered, 2):
            covariance = np.einsum("rd,rd->r", offsets[a], offsets[b]) * scales[a] * scales[b]
            name, unit = f"cov_{first.name}_{second.name}", f"({first.flux_unit}) ({second.flux_unit})"
            columns.append(column(name, covariance, unit, "Covariance of those two fluxes"))
        return columns

    def draw_columns(self) -> list[Column]:
        picked = slice(None, None, -(-self._counts.shape[1] // MOST_FLUX_DRAWS))
        return [
            column(
                f"draws_{band.name}",
                np.where(self._counts[:, picked], values[:, picked], np.nan),
                band.flux_unit,
                f"Draws of its flux in {band.name}; NaN in those that lack a blind source",
            )
            for band, values in zip(self._bands, self._flux, strict=True)
        ]
