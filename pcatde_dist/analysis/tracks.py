"""Follows each source through the draws, although they list sources in no order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pcatde_dist.analysis.anchors import find_anchors
from pcatde_dist.analysis.matching import close_pairs, pair_off
from pcatde_dist.arrays import Bools, Floats, Ints
from pcatde_dist.model.catalog import Catalog

MATCH_RADIUS = 1 / 2  # FWHM
POSITION_SCALE = 1 / 6  # FWHM: an offset that costs a match as much as FLUX_SCALE does
FLUX_SCALE = 0.7  # in ln(flux)
BY_CHANCE = 0.03  # a spare source is a piece of its row if one so bright lies so close more rarely than this
MINORITY = 0.6  # the prevalence under which a row may be only a piece of its neighbour
BLEND_REACH = 1.25  # FWHM
BLEND_CORRELATION = -0.4
BLOCK = 2**16  # sources at a time


class Tracks(NamedTuple):
    """Sums over the sources that each draw gives to each row; zero where it gives none."""

    pieces: NDArray[np.int16]  # (row, draw)
    light: Floats  # their brightness
    flux: Floats  # (band, row, draw)
    moment: Floats  # (2, row, draw): x and y times the brightness
    # (4, row, draw): 1 and the spread, times the brightness of the resolved ones. Empty if all are points
    shape: Floats

    @classmethod
    def of(cls, sources: Catalog, light: Floats, row: Ints, draw: Ints, size: tuple[int, int]) -> "Tracks":
        slot, light = row * size[1] + draw, light.astype(np.float32)

        def summed(*columns: Floats) -> Floats:
            sums = np.zeros((len(columns), *size), np.float32)
            for total, values in zip(sums, columns, strict=True):
                np.add.at(total.reshape(-1), slot, values.astype(np.float32, copy=False))
            return sums

        shape = [] if sources.spread is None else [sources.is_resolved, *sources.spread.T]
        return cls(
            summed(sources.is_lit.astype(np.float32))[0].astype(np.int16),
            summed(light)[0],
            summed(*sources.flux.T),
            summed(sources.x * light, sources.y * light),
            summed(*(values * light for values in shape)),
        )

    @classmethod
    def joined(cls, parts: Sequence["Tracks"]) -> "Tracks":
        filled = [part for part in parts if len(part.pieces)] or parts[:1]
        return (
            filled[0]
            if len(filled) == 1
            else cls(*(np.concatenate(sums, -2) for sums in zip(*filled, strict=True)))
        )

    def take(self, rows: np.ndarray) -> "Tracks":
        return Tracks(self.pieces[rows], *(sums[..., rows, :] for sums in self[1:]))

    @property
    def prevalence(self) -> Floats:
        return np.asarray(np.count_nonzero(self.pieces, axis=1) / self.pieces.shape[1])

    def centres(self) -> Catalog:
        """Positions weighted by the brightness, and the mean of that over all draws."""
        total = self.light.sum(1, dtype=float)
        x, y = self.moment.sum(2, dtype=float) / total
        return Catalog(x, y, total[:, None] / self.pieces.shape[1])


class Abundance:
    """How many sources a draw has in each pixel, above a given brightness."""

    def __init__(self, brightness: Floats, draw: Ints, draws: int, area: float) -> None:
        stride = max(1, draws // 50)
        self._fluxes, self._pixels = np.sort(brightness[draw % stride == 0]), area * -(-draws // stride)

    def within(self, radius: Floats | float, flux: Floats) -> Floats:
        """The number that are as bright as `flux` in a circle placed at random."""
        brighter = len(self._fluxes) - np.searchsorted(self._fluxes, flux)
        return np.asarray(np.pi * radius**2 * brighter / self._pixels)

    def chance(self, distance: Floats, flux: Floats, reach: float) -> Floats:
        """How many coincidences as striking a search out to `reach` finds at random (Downes et al. 1986)."""
        raw, searched = self.within(distance, flux) + 1e-30, self.within(reach, np.zeros(1)) + 1e-30
        return np.asarray(raw * (1 + np.log(searched / raw)))


def follow(
    sources: Catalog,
    brightness: Floats,
    draw: Ints,
    draws: int,
    fwhm: float,
    abundance: Abundance,
    min_prevalence: float,
) -> Tracks:
    """The rows that at least `min_prevalence` of the draws hold. No source is in two rows."""
    ranked = Catalog(sources.x, sources.y, brightness[:, None])
    anchors = find_anchors(ranked, draws, fwhm)
    row, held = np.full(len(draw), -1), np.zeros(len(anchors.x), int)
    if len(anchors.x):
        tree = KDTree(np.c_[anchors.x, anchors.y])
        starts = np.unique(np.searchsorted(draw, draw[::BLOCK]))  # a block holds whole draws
        for block in map(slice, starts, [*starts[1:], None]):
            row[block], matched = _assign(ranked.take(block), draw[block], anchors, tree, fwhm, abundance)
            held += np.bincount(matched, minlength=len(held))
    common = np.append(held >= min_prevalence * draws, False)  # the last stands for "no row"
    kept, size = common[row], (int(common.sum()), draws)
    return _rejoin(
        Tracks.of(sources.take(kept), brightness[kept], (np.cumsum(common) - 1)[row[kept]], draw[kept], size),
        fwhm,
    )


def _assign(
    sources: Catalog, draw: Ints, anchors: Catalog, tree: KDTree, fwhm: float, abundance: Abundance
) -> tuple[Ints, Ints]:
    """Each source's anchor or -1, and the anchors of the one-to-one matches alone."""
    distance, anchor = tree.query(np.c_[sources.x, sources.y], 2, distance_upper_bound=MATCH_RADIUS * fwhm)
    near = np.isfinite(distance)
    anchor[~near] = 0
    excess = np.log(sources.flux[:, :1] / anchors.flux[anchor, 0])
    cost = (distance / (POSITION_SCALE * fwhm)) ** 2 + (excess / FLUX_SCALE) ** 2
    # A faint row must not walk off with a piece of its bright neighbour.
    near &= (excess < 2 * FLUX_SCALE) | (cost <= cost[:, ::-1])
    source, choice = np.nonzero(near)
    candidate = anchor[source, choice]
    taken = pair_off(source, (draw[source] - draw[0]) * len(anchors.x) + candidate, cost[source, choice])
    row = np.full(len(draw), -1)
    row[source[taken]] = candidate[taken]
    spare = np.flatnonzero((row < 0) & near.any(1))
    best = cost[spare].argmin(1)
    piece = abundance.chance(distance[spare, best], sources.flux[spare, 0], MATCH_RADIUS * fwhm) < BY_CHANCE
    row[spare[piece]] = anchor[spare, best][piece]
    return row, candidate[taken]


def _rejoin(tracks: Tracks, fwhm: float) -> Tracks:
    """Gives back to a row what a minority of the draws split off it, too far away to match."""
    centres, prevalence = tracks.centres(), tracks.prevalence
    whole, part, _ = close_pairs(centres, centres, fwhm)
    likely = (prevalence[part] < MINORITY) & (prevalence[whole] > 0.9)
    kept = np.ones(len(prevalence), bool)
    order = np.argsort(-centres.flux[whole[likely], 0], kind="stable")
    for main, piece in zip(whole[likely][order], part[likely][order], strict=True):
        present = tracks.pieces[piece] > 0
        drop = np.median(tracks.light[main, ~present]) - np.median(tracks.light[main, present])
        if kept[piece] and drop > 0.75 * np.median(tracks.light[piece, present]):
            kept[piece] = False
            for sums in tracks:
                sums[..., main, :] += sums[..., piece, :]
    return tracks.take(kept)


def blend_groups(tracks: Tracks, fwhm: float, may_blend: Bools) -> Ints:
    """A label for each row, shared by neighbours that trade flux from draw to draw."""
    centres, flux = tracks.centres(), tracks.light
    first, second, _ = close_pairs(centres, centres, BLEND_REACH * fwhm)
    kept = (first < second) & may_blend[first] & may_blend[second]
    first, second = first[kept], second[kept]
    deviation = flux - flux.mean(1, keepdims=True)
    norm = np.linalg.norm(deviation, axis=1)
    products = np.array([deviation[i] @ deviation[j] for i, j in zip(first, second, strict=True)])
    linked = products < BLEND_CORRELATION * norm[first] * norm[second]
    links = coo_array((np.ones(linked.sum()), (first[linked], second[linked])), shape=(len(flux),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
