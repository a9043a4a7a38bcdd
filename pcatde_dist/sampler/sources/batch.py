"""The working memory of sixteen tiles, one to a lane, that take their proposals in step."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.arrays import Ints
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load, store
from pcatde_dist.kernels.lanes import Lanes, Mask, spread, where
from pcatde_dist.kernels.records import by_lane
from pcatde_dist.render.scratch import MAX_TERMS
from pcatde_dist.sampler.sources.domain import DomainTables

FAR_AWAY = 1e9  # the position of an empty slot

SOURCE = np.dtype(
    [
        *((name, by_lane("f4")) for name in ("x", "y")),  # from the tile's centre
        ("running_weight", by_lane("f4")),  # for choosing a neighbour
        ("identity", by_lane("f4")),  # 0, or the number of a known source
        ("flux", by_lane("f4", MAX_BANDS)),
    ]
)

TILES = np.dtype(
    [
        ("stream", by_lane("i4", 4)),
        *((name, by_lane("f8")) for name in ("center_x", "center_y")),
        *((name, by_lane("f4")) for name in ("half_width", "half_height", "count", "places")),
        ("relative_noise", by_lane("f4")),  # over the map's median
        ("replaced", by_lane("f4", MAX_TERMS)),  # the slots of the sources that a proposal takes away
        # The last decision. `log_ratio` holds the prior and the proposal, and so all but the likelihood.
        *((name, by_lane("f4")) for name in ("direction", "log_ratio", "log_uniform")),
        *((name, by_lane("f4")) for name in ("log_proposal_ratio", "log_likelihood_ratio")),
        # For the prior: one known source's in each lane, and a source's colours less their mean.
        *((f"known_{name}", by_lane("f4")) for name in ("x", "y", "position_sd", "mean", "sd")),
        ("color_offsets", by_lane("f4", MAX_BANDS)),
        # For `color_proposal`.
        *((name, by_lane("f4", MAX_BANDS)) for name in ("data_precision", "data_gradient", "colors")),
        ("cholesky", by_lane("f4", MAX_BANDS * MAX_BANDS)),
        ("gathered", by_lane("f4")),  # for any number that is found lane by lane
        ("fullest", "i8"),  # no lane holds more sources
    ]
)


class Batch(NamedTuple):
    tiles: Any  # a TILES record
    slots: NDArray[Any]  # SOURCE: each lane's catalogue
    terms: NDArray[Any]  # SOURCE: those of the proposal, and then spare ones
    prior: Any  # a PRIOR record
    known: NDArray[Any]  # KNOWN, by identity
    places: Ints  # (lane, place): the identities of the rows that each tile may fill or empty
    scales: Any  # a SCALES record
    domain: DomainTables


@inline
def position(source: Any) -> tuple[Lanes, Lanes]:
    return load(source.x), load(source.y)


@inline
def place(source: Any, x: Lanes, y: Lanes) -> None:
    store(source.x, x)
    store(source.y, y)


@inline
def copy_where(batch: Batch, mask: Mask, source: Any, to: Any) -> None:
    place(to, where(mask, load(source.x), load(to.x)), where(mask, load(source.y), load(to.y)))
    store(to.identity, where(mask, load(source.identity), load(to.identity)))
    for b in range(batch.prior.bands):
        store(to.flux, where(mask, load(source.flux, b), load(to.flux, b)), b)


@inline
def copy(batch: Batch, source: Any, to: Any) -> None:
    copy_where(batch, spread(1.0) > 0, source, to)


@inline
def clear(batch: Batch, slot: Any) -> None:
    place(slot, spread(FAR_AWAY), spread(0.0))
    make_blind(slot)
    for b in range(batch.prior.bands):
        store(slot.flux, spread(1.0), b)


@inline
def is_known(source: Any) -> Mask:
    return load(source.identity) > 0


@inline
def make_blind(source: Any) -> None:
    store(source.identity, spread(0.0))


@inline
def inherit(source: Any, heir: Any) -> None:
    store(heir.identity, load(source.identity))
