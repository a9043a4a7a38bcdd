"""The beam-sized patch that a few sources change in a band, and what it does to the likelihood."""

import math
from typing import Any

from pcatde_dist.arrays import Floats
from pcatde_dist.config.limits import MAX_BANDS
from pcatde_dist.kernels.accelerate import inline, routine
from pcatde_dist.kernels.lane_math import load, maximum, minimum, store
from pcatde_dist.kernels.lanes import (
    WIDTH,
    Lanes,
    Mask,
    floor,
    item,
    load_at,
    opaque,
    packed,
    prefetch,
    registers,
    spread,
    spread_word,
    store_at,
    total,
    truncate,
    where,
)
from pcatde_dist.render.flat_maps import BLOCK_ROWS, MAX_TIERS, FlatMaps


@inline
def _polynomial(coefficients: Floats, x: float, y: float) -> float:
    value = 0.0
    for i in range(coefficients.shape[0] - 1, -1, -1):
        inner = 0.0
        for j in range(coefficients.shape[1] - 1, -1, -1):
            inner = inner * y + coefficients[i, j]
        value = value * x + inner
    return value


@routine
def anchor(patch: Any, mapping: Floats, lane: int, x: float, y: float) -> None:
    """Expands a band's pixel mapping to second order about a lane's centre."""
    for axis in range(2):
        to = mapping[axis]
        here, diagonal = _polynomial(to, x, y), _polynomial(to, x + 1, y + 1)
        right, left = _polynomial(to, x + 1, y), _polynomial(to, x - 1, y)
        up, down = _polynomial(to, x, y + 1), _polynomial(to, x, y - 1)
        pixel = math.floor(here)
        (patch.anchor_y if axis else patch.anchor_x)[lane] = pixel
        linear = here - pixel, (right - left) / 2, (up - down) / 2
        quadratic = (right + left) / 2 - here, diagonal - right - up + here, (up + down) / 2 - here
        for n in range(3):
            patch.mapping[6 * axis + n, lane] = linear[n]
            patch.mapping[6 * axis + 3 + n, lane] = quadratic[n]


@routine
def prefetch_tile(maps: FlatMaps, patch: Any, layout: Any, lane: int, half_side: float) -> None:
    """Brings a tile's pixels into the cache all at once, which is quicker than a patch at a time."""
    reach = int(half_side * (abs(patch.mapping[1, lane]) + abs(patch.mapping[2, lane])) + layout.width[0] / 2)
    corner = layout.start + (patch.anchor_y[lane] - reach) * layout.stride + patch.anchor_x[lane] - reach
    for row in range(2 * reach + 2):
        for column in range(0, 2 * reach + WIDTH + 4, WIDTH):
            prefetch(maps.weighted_residual, corner + row * layout.stride + column)
            prefetch(maps.half_weight, corner + row * layout.stride + column)


@inline
def _mapped(mapping: Floats, axis: int, x: Lanes, y: Lanes) -> Lanes:
    n = 6 * axis
    by_x = load(mapping, n + 1) + x * load(mapping, n + 3) + y * load(mapping, n + 4)
    return load(mapping, n) + x * by_x + y * (load(mapping, n + 2) + y * load(mapping, n + 5))


@inline
def _first_pixel(center: Lanes, width: Lanes, phases: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The first pixel that a source reaches, the phase there, and the way to the next phase."""
    edge = center - 0.5 * width
    first = -floor(-edge)
    phase = (first - edge) * phases
    return first, floor(phase), phase - floor(phase)


@inline
def _mixed_flux(patch: Any, term: Any, beam: int, bands: int) -> Lanes:
    flux = spread(0.0)
    for b in range(bands):
        flux += load(patch.mixing, beam * MAX_BANDS + b) * load(term.flux, b)
    return flux


@inline
def locate(
    patch: Any, layout: Any, terms: Any, plane: int, bands: int, removed: int, count: int, direction: Lanes
) -> Mask:
    """Finds every lane's window and profiles in one plane. False where the terms share no window.

    With no `bands` to mix, it takes only the band's own beam.
    """
    left, top, right, bottom = spread(math.inf), spread(math.inf), spread(-math.inf), spread(-math.inf)
    beams = layout.beams if bands else 1
    for t in range(count):
        x, y = load(terms[t].x), load(terms[t].y)
        x, y = _mapped(patch.mapping, 0, x, y), _mapped(patch.mapping, 1, x, y)
        for beam in range(beams):
            flux = (
                load(terms[t].flux, plane)
                if beam < layout.own_beams
                else _mixed_flux(patch, terms[t], beam, bands)
            )
            first, size = beam * MAX_TIERS, maximum(flux, -flux)
            width, phases, rank = (
                spread(layout.width[first]),
                spread(layout.phases[first]),
                spread(layout.rank[first]),
            )
            x_table, y_table = spread_word(layout.x_table[first]), spread_word(layout.y_table[first])
            for tier in range(first + 1, first + layout.tiers[beam]):
                above = size > layout.max_flux[tier - 1]
                if tier > first + 2 and not packed(above):
                    break
                width, rank = where(above, layout.width[tier], width), where(above, layout.rank[tier], rank)
                phases = where(above, layout.phases[tier], phases)
                x_table = where(above, layout.x_table[tier], x_table)
                y_table = where(above, layout.y_table[tier], y_table)
            column, x_phase, x_between = _first_pixel(x, width, phases)
            row, y_phase, y_between = _first_pixel(y, width, phases)
            left, right = minimum(left, column), maximum(right, column + width)
            top, bottom = minimum(top, row), maximum(bottom, row + width)
            per_phase, n = truncate(rank) * (2 * layout.profile_stride), t * beams + beam
            store(patch.x_profile, x_table + truncate(x_phase) * per_phase - truncate(column), n)
            store(patch.y_profile, y_table + truncate(y_phase) * per_phase - truncate(row), n)
            store(patch.x_between, x_between, n)
            store(patch.y_between, y_between, n)
            store(patch.rank, truncate(rank), n)
            store(patch.amplitude, flux * (-direction if t < removed else direction), n)
    store(patch.left, truncate(left))
    store(patch.top, truncate(top))
    store(patch.columns, truncate(right - left))
    store(patch.rows, truncate(bottom - top))
    return (right - left <= layout.max_window) & (bottom - top <= layout.max_window)


@inline
def expand(maps: FlatMaps, patch: Any, layout: Any, products: Floats, lane: int, count: int) -> int:
    """Writes one lane's change to the model as products of profiles, and returns the room that they fill."""
    left, top, columns, rows = patch.left[lane], patch.top[lane], patch.columns[lane], patch.rows[lane]
    x, y = patch.anchor_x[lane] + left, patch.anchor_y[lane] + top
    if (x >= layout.columns) | (y >= layout.rows) | (x + columns <= 0) | (y + rows <= 0):
        return 0
    stride, length = layout.profile_stride, products.shape[2]
    extent = max(columns, rows if rows <= 2 * BLOCK_ROWS else rows + BLOCK_ROWS - 1)
    offset = filled = 0
    while offset < extent:
        filled, term = 0, lane
        while term < count * WIDTH:
            at_x = item(patch.x_profile, term) + left + offset
            at_y = item(patch.y_profile, term) + top + offset
            end = filled + 2 * length * item(patch.rank, term)
            while filled < end:
                along_x = _profile(maps, at_x, stride, item(patch.x_between, term))
                along_y = _profile(maps, at_y, stride, item(patch.y_between, term))
                store_at(products, filled + offset, along_x * item(patch.amplitude, term))
                store_at(products, filled + length + offset, along_y)
                at_x, at_y, filled = at_x + 2 * stride, at_y + 2 * stride, opaque(filled + 2 * length)
            term = opaque(term + WIDTH)
        offset = opaque(offset + WIDTH)
    return filled


@inline
def _profile(maps: FlatMaps, at: int, stride: int, between: float) -> Lanes:
    return load_at(maps.profiles, at) + between * load_at(maps.profiles, at + stride)


@inline
def log_likelihood_change(maps: FlatMaps, patch: Any, layout: Any, products: Floats, lane: int) -> float:
    """If the products joined the model: the sum of weight * change * (residual - change / 2)."""
    return _over_pixels(maps, patch, layout, products, lane, False)


@inline
def subtract_patch(maps: FlatMaps, patch: Any, layout: Any, products: Floats, lane: int) -> None:
    """Takes the expanded products off the residual."""
    _over_pixels(maps, patch, layout, products, lane, True)


@inline
def _over_pixels(maps: FlatMaps, patch: Any, layout: Any, products: Floats, lane: int, apply: bool) -> float:
    filled, columns, rows, stride = patch.filled, patch.columns[lane], patch.rows[lane], layout.stride
    if filled == 0:
        return 0.0
    x, y = patch.anchor_x[lane] + patch.left[lane], patch.anchor_y[lane] + patch.top[lane]
    length, corner = products.shape[2], layout.start + y * stride + x
    change, gains = registers(BLOCK_ROWS), registers(3)
    for j in range(3):
        store(gains, spread(0.0), j)
    column = 0
    while column < columns:
        at, row = corner + column, 0
        while row < rows:
            for j in range(BLOCK_ROWS):
                store(change, spread(0.0), j)
            product = 0
            while product < filled:
                along_x = load_at(products, product + column)
                for j in range(BLOCK_ROWS):
                    store(change, load(change, j) + item(products, product + length + row + j) * along_x, j)
                product = opaque(product + 2 * length)
            for j in range(BLOCK_ROWS):
                residual = load_at(maps.weighted_residual, at)
                weighted = load_at(maps.half_weight, at) * load(change, j)
                if apply:
                    store_at(maps.weighted_residual, at, residual - 2 * weighted)
                else:
                    store(gains, load(gains, j % 3) + load(change, j) * (residual - weighted), j % 3)
                at += stride
            row = opaque(row + BLOCK_ROWS)
        column = opaque(column + WIDTH)
    return float(total(load(gains, 0) + load(gains, 1) + load(gains, 2)) * layout.weight_scale)
