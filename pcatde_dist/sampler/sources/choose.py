"""Choosing sources of a tile, and their neighbours."""

from typing import Any

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import load, maximum, store
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import WIDTH, Lanes, floor, spread, where
from pcatde_dist.sampler.sources.batch import Batch, place, position

NOBODY = -1.0  # a slot that holds no source


@inline
def any_source(batch: Batch) -> Lanes:
    """A slot, uniformly. In an empty tile it is an empty one, which no move accepts."""
    return floor(uniform(batch.tiles.stream) * load(batch.tiles.count))


@inline
def any_place(batch: Batch, term: Any) -> Lanes:
    """Gives a term the identity of any of the tile's listed places, or 0. Returns the slot of its source."""
    tiles = batch.tiles
    store(tiles.gathered, uniform(tiles.stream) * load(tiles.places))
    for lane in range(WIDTH):
        term.identity[lane] = batch.places[lane, int(tiles.gathered[lane])] if tiles.places[lane] else 0
    slot, identity = spread(NOBODY), load(term.identity)
    for s in range(tiles.fullest):
        slot = where((load(batch.slots[s].identity) == identity) & (load(tiles.count) > s), float(s), slot)
    return slot


@inline
def fetch(batch: Batch, slot: Lanes, term: Any) -> None:
    """Copies each lane's source to a term, and leaves the lanes that name nobody."""
    (x, y), flux = position(term), load(term.flux)
    for s in range(batch.tiles.fullest):
        source, chosen = batch.slots[s], slot == s
        x, y = where(chosen, load(source.x), x), where(chosen, load(source.y), y)
        flux = where(chosen, load(source.flux), flux)
    place(term, x, y)
    store(term.flux, flux)
    for b in range(1, batch.prior.bands):
        flux = load(term.flux, b)
        for s in range(batch.tiles.fullest):
            flux = where(slot == s, load(batch.slots[s].flux, b), flux)
        store(term.flux, flux, b)
    if batch.prior.has_known:
        identity = load(term.identity)
        for s in range(batch.tiles.fullest):
            identity = where(slot == s, load(batch.slots[s].identity), identity)
        store(term.identity, identity)


@inline
def fetch_any(batch: Batch) -> Any:
    """Any source, as term 0, for the proposal to replace."""
    slot = any_source(batch)
    fetch(batch, slot, batch.terms[0])
    store(batch.tiles.replaced, slot)
    return batch.terms[0]


@inline
def closeness(batch: Batch, x: Lanes, y: Lanes, other: Any) -> Lanes:
    """The weight with which `other` is chosen as a neighbour of a point."""
    dx, dy = load(other.x) - x, load(other.y) - y
    near = maximum(1 - (dx * dx + dy * dy) * batch.scales.inverse_reach_squared, 0.0)
    return near * near


@inline
def total_closeness(batch: Batch, x: Lanes, y: Lanes, but: Lanes, and_but: Lanes) -> Lanes:
    """Summed over the tile's sources but two. `neighbor` then draws from those weights."""
    total = spread(0.0)
    for s in range(batch.tiles.fullest):
        total += where((but != s) & (and_but != s), closeness(batch, x, y, batch.slots[s]), 0.0)
        store(batch.slots[s].running_weight, total)
    return total


@inline
def neighbor(batch: Batch, total: Lanes) -> Lanes:
    """A slot, by the weights that `total_closeness` last summed; nobody where they are all zero."""
    target, slot = uniform(batch.tiles.stream) * total, spread(0.0)
    for s in range(batch.tiles.fullest):
        slot += where(load(batch.slots[s].running_weight) < target, 1.0, 0.0)
    return where(total > 0, slot, NOBODY)
