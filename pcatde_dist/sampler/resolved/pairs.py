"""For the moves of a parent and a child: the tiles that pick them, and the whole that has their moments."""

from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model import ellipses
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Round

TILE_FWHMS = 3.0  # at the least. Most sides are near that, and a few hold the largest source


class Tiles(NamedTuple):
    side: float
    shift: Floats

    @classmethod
    def drawn(cls, at: Round) -> "Tiles":
        assert at.problem.resolved
        least = TILE_FWHMS * at.problem.fwhm
        side = least * (1 + 2 * at.problem.resolved.sizes[-1] / least) ** at.rng.random() ** 2
        return cls(side, at.rng.random(2))

    def of(self, sources: Shaped) -> Ints:
        column, row = (
            np.floor(at / self.side + shift) for at, shift in zip(sources[:2], self.shift, strict=True)
        )
        return np.asarray(np.fmin(np.fmax(row * 2**20 + column, -(2**50)), 2**50).astype(int))  # even of NaN

    def center(self, sources: Shaped) -> list[Floats]:
        each = zip(sources[:2], self.shift, strict=True)
        return [(np.floor(at / self.side + shift) + 0.5 - shift) * self.side for at, shift in each]


def one_of_each(tile: Ints, weight: Floats, rng: np.random.Generator) -> Ints:
    """A row from each tile that has any weight."""
    rows = np.flatnonzero(weight)
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / weight[rows])]
    return np.asarray(rows[np.unique(tile[rows], return_index=True)[1]])


def put(sources: Shaped, where: np.ndarray, others: Shaped) -> None:
    for column, values in zip(sources, others, strict=True):
        column[where] = values


def with_child(at: Round, source: Shaped, child: Shaped, sign: int) -> tuple[Shaped, Floats]:
    """The source with the child added or taken away, and ln of the Jacobian of that by the source."""
    flux, band = source.flux + sign * child.flux, at.problem.sources.leading_band
    dx, dy = child.x - source.x, child.y - source.y
    with np.errstate(divide="ignore", invalid="ignore"):  # the child may be too large
        share = sign * child.flux[:, band] / flux[:, band]
        spread = ellipses.spread_of(source.shape) + share[:, None] * ellipses.of_offsets(dx, dy)
        spread += share[:, None] * (ellipses.spread_of(child.shape) - spread)
        shape = ellipses.shape_of(spread)
        log_jacobian = 5 * np.log(1 - share) + np.log(source.flux / flux).sum(1)
        log_jacobian += ellipses.log_volume(source.shape) - ellipses.log_volume(shape)
        x, y = source.x + share * dx, source.y + share * dy
    return Shaped(x, y, flux, source.identity, shape), log_jacobian
