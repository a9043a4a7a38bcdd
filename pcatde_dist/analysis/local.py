"""Convergence on the sky: totals can agree while the chains disagree about one blend."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.diagnostics.mixing import disagreement_limit, mixing
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem

MOST_VALUES = 2e7  # nodes times draws, past which the nodes move apart


class Place(NamedTuple):
    x: float
    y: float
    rhat: float
    quantity: str  # "flux" or "source count"


class LocalRhat(NamedTuple):
    """R-hat at the nodes of a grid, as (y, x) maps; NaN where no draw differs from another."""

    x: Floats  # of the grid's columns, in reference pixels
    y: Floats
    flux: Floats
    sources: Floats
    limit: float  # values under this are to be expected by chance

    def worst_places(self, most: int = 3) -> list[Place]:
        """The highest values over the limit, one for each neighbourhood."""
        left = np.nan_to_num(np.fmax(self.flux, self.sources))
        places: list[Place] = []
        while len(places) < most and left.max() > self.limit:
            row, column = (int(i) for i in np.unravel_index(left.argmax(), left.shape))
            quantity = "source count" if self.sources[row, column] > self.flux[row, column] else "flux"
            places.append(Place(float(self.x[column]), float(self.y[row]), float(left.max()), quantity))
            left[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = 0
        return places


def local_rhat(problem: Problem, chains: Sequence[Sequence[Catalog]]) -> LocalRhat:
    """Of the brightness and the number of sources around nodes one FWHM apart.

    A source is shared among its four nearest nodes, so that crossing a line changes nothing abruptly.
    """
    draws = [draw for chain in chains for draw in chain]
    domain = problem.domain
    spacing = max(problem.fwhm, (domain.mask.size * len(draws) / MOST_VALUES) ** 0.5)
    rows, columns = (int(side / spacing) + 2 for side in domain.mask.shape)
    origin = -domain.border - 0.5
    sums = np.zeros((2, len(draws), rows * columns), np.float32)
    for d, draw in enumerate(draws):
        column, right = np.divmod(((draw.x - origin) / spacing).clip(0, columns - 1.001), 1)
        row, up = np.divmod(((draw.y - origin) / spacing).clip(0, rows - 1.001), 1)
        nodes = (
            row.astype(int) * columns + column.astype(int) + np.array([[0], [1], [columns], [columns + 1]])
        )
        shares = np.array([(1 - up) * (1 - right), (1 - up) * right, up * (1 - right), up * right])
        for total, weights in zip(
            sums, (shares * problem.sources.brightness(draw.flux), shares), strict=True
        ):
            total[d] = np.bincount(nodes.ravel(), weights.ravel(), rows * columns)
    by_node = sums.transpose(0, 2, 1).reshape(2, rows, columns, len(chains), len(chains[0]))
    flux, sources = mixing(by_node).rhat
    x, y = (origin + spacing * np.arange(nodes) for nodes in (columns, rows))
    return LocalRhat(x, y, flux, sources, disagreement_limit(len(chains[0])))
