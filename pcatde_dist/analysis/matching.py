"""One-to-one matching of sources."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.ellipses import axes_of

OF_SIZE = 1 / 3  # of a true source's longer FWHM, which adds to the match radius in quadrature


def stack(draws: Sequence[Catalog]) -> tuple[Catalog, Ints]:
    """The sources of all the draws as one catalogue, and the draw that each came from."""
    return Catalog.joined(draws), np.arange(len(draws)).repeat([len(draw.x) for draw in draws])


def close_pairs(first: Catalog, second: Catalog, radius: float) -> tuple[Ints, Ints, Floats]:
    """Every pair within `radius`: its index in each catalogue, and its separation."""
    one, other = (KDTree(np.c_[c.x, c.y], balanced_tree=False, compact_nodes=False) for c in (first, second))
    pairs = one.sparse_distance_matrix(other, radius, output_type="ndarray")
    return pairs["i"].copy(), pairs["j"].copy(), pairs["v"].copy()


def pair_off(left: Ints, right: Ints, cost: Floats) -> Ints:
    """Which candidate pairs are taken, if the cheapest go first and nothing on either side is used twice."""
    taken = [np.zeros(0, int)]
    open_pairs = np.arange(len(cost))
    while len(open_pairs):
        # A pair that is the cheapest for both its ends is taken whatever happens to the others.
        best = _cheapest(left, cost) & _cheapest(right, cost)
        for side in (left, right):  # of equally cheap pairs, the first
            tied = np.flatnonzero(best)
            best[tied] = _cheapest(side[tied], tied.astype(float))
        taken.append(open_pairs[best])
        free = ~np.isin(left, left[best], kind="table") & ~np.isin(right, right[best], kind="table")
        open_pairs, left, right, cost = open_pairs[free], left[free], right[free], cost[free]
    return np.concatenate(taken)


def _cheapest(owner: Ints, cost: Floats) -> np.ndarray:
    lowest = np.full(owner.max() + 1, np.inf, cost.dtype)
    np.minimum.at(lowest, owner, cost)
    return np.asarray(cost == lowest[owner])


def match(truth: Catalog, found: Catalog, radius: float, max_dex: float = np.inf) -> tuple[Ints, Ints]:
    """Indices into `truth` and `found`: each true source, brightest first, takes the nearest one left.

    `radius` is in pixels, and grows for a true source that is resolved. `max_dex` also limits how far
    the reference band's fluxes may differ.
    """
    radii = np.hypot(radius, OF_SIZE * axes_of(truth.spreads)[0])
    true, other, separation = close_pairs(truth, found, radii.max(initial=radius))
    separation = separation * radius / radii[true]
    true, other, separation = (each[separation <= radius] for each in (true, other, separation))
    if np.isfinite(max_dex):
        alike = np.abs(np.log10(truth.flux[true, 0] / found.flux[other, 0])) <= max_dex
        true, other, separation = true[alike], other[alike], separation[alike]
    rank = np.argsort(np.argsort(-truth.flux[:, 0], kind="stable"))
    taken = pair_off(true, other, rank[true] + separation / (2 * radius))
    return true[taken], other[taken]
