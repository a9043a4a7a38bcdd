"""Two sources as the one source that best stands for them, and a division of it.

In each band, (ln S_a, ln S_b) and (ln S_parent, ln(S_a / S_b)) have the Jacobian 1, since the parent's
flux is S_a + S_b times a factor that depends on the odds and the separation alone. So do the two
positions and the parent's position and their separation.
"""

import math
from typing import Any

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, store
from pcatde_dist.kernels.lanes import Lanes, spread, where
from pcatde_dist.sampler.sources import color_proposal
from pcatde_dist.sampler.sources.batch import Batch, inherit, is_known, place, position
from pcatde_dist.sampler.sources.choose import NOBODY, any_source, closeness, fetch, neighbor, total_closeness
from pcatde_dist.sampler.sources.scales import effective_flux


@inline
def fetch_pair(batch: Batch) -> tuple[Lanes, Lanes, Lanes]:
    """Any source and a neighbour, as terms 0 and 1: their slots, and the chance of that neighbour."""
    a, b = batch.terms[0], batch.terms[1]
    first = any_source(batch)
    fetch(batch, first, a)
    x, y = position(a)
    total = total_closeness(batch, x, y, first, spread(NOBODY))
    second = neighbor(batch, total)
    fetch(batch, second, b)
    store(batch.tiles.replaced, first, 0)
    store(batch.tiles.replaced, second, 1)
    return first, second, where(second >= 0, closeness(batch, x, y, b) / total, math.nan)


@inline
def separation(a: Any, b: Any) -> tuple[Lanes, Lanes]:
    return load(a.x) - load(b.x), load(a.y) - load(b.y)


@inline
def _lean(batch: Batch, b: Any, odds: Lanes, distance_squared: Lanes) -> Lanes:
    """The factor on the odds by which the best single fit leans to the brighter. A known `b` pins it."""
    lean = exp((odds - 1) / (odds + 1) * distance_squared * (0.25 / batch.scales.effective_sigma**2))
    return where(is_known(b), 0.0, lean)


@inline
def _overlaps(batch: Batch, band: int, odds: Lanes, distance_squared: Lanes) -> tuple[Lanes, Lanes]:
    """Of each child's beam with the parent's, which lies where `odds` puts it."""
    exponent = distance_squared / ((1 + odds) * (1 + odds)) * (-0.25 / batch.scales.sigma[band] ** 2)
    return exp(exponent), exp(exponent * odds * odds)


@inline
def combine(batch: Batch, a: Any, b: Any, parent: Any) -> None:
    odds, (dx, dy) = load(a.flux) / load(b.flux), separation(a, b)
    distance_squared = dx * dx + dy * dy
    lean = _lean(batch, b, odds, distance_squared)
    for band in range(batch.prior.bands):
        with_a, with_b = _overlaps(batch, band, odds * lean, distance_squared)
        store(parent.flux, with_a * load(a.flux, band) + with_b * load(b.flux, band), band)
    share = 1 / (1 + effective_flux(batch, b) / (lean * effective_flux(batch, a)))
    inherit(b, parent)
    place(parent, load(b.x) + share * dx, load(b.y) + share * dy)


@inline
def divide(batch: Batch, parent: Any, a: Any, b: Any, dx: Lanes, dy: Lanes) -> None:
    """The inverse of `combine`. On entry `a.flux` holds each band's odds, S_a / S_b."""
    odds, distance_squared = load(a.flux), dx * dx + dy * dy
    inherit(parent, b)
    lean = _lean(batch, b, odds, distance_squared)
    for band in range(batch.prior.bands):
        with_a, with_b = _overlaps(batch, band, odds * lean, distance_squared)
        flux = load(parent.flux, band) / (with_a * load(a.flux, band) + with_b)
        store(a.flux, flux * load(a.flux, band), band)
        store(b.flux, flux, band)
    share, (x, y) = 1 / (1 + effective_flux(batch, b) / (lean * effective_flux(batch, a))), position(parent)
    place(a, x + (1 - share) * dx, y + (1 - share) * dy)
    place(b, x - share * dx, y - share * dy)


@inline
def pass_flux(batch: Batch, band: int, factor: Lanes) -> None:
    """Gives terms 2 and 3 the summed flux of terms 0 and 1 in a band, at `factor` times their odds."""
    first, second = load(batch.terms[0].flux, band), load(batch.terms[1].flux, band)
    scale = (first + second) / (factor * first + second)
    store(batch.terms[2].flux, scale * factor * first, band)
    store(batch.terms[3].flux, scale * second, band)


@inline
def variance_of(odds: Lanes) -> Lanes:
    """u (1 - u), for the share u that has these odds."""
    return odds / ((1 + odds) * (1 + odds))


@inline
def factor_color_difference(batch: Batch, parent: Any, odds: Lanes, distance_squared: Lanes) -> None:
    """Readies `color_proposal` for the difference between a pair's colours, which the data see as a dipole.

    A difference of two colours has twice their prior variance.
    """
    for b in range(1, batch.prior.bands):
        noise = batch.scales.flux_noise[b] * load(batch.tiles.relative_noise)
        signal = load(parent.flux, b) * variance_of(odds) / noise
        resolved = distance_squared / (2 * batch.scales.sigma[b] ** 2 + 0.5 * distance_squared)
        store(batch.tiles.data_precision, signal * signal * resolved, b - 1)
    color_proposal.factor(batch, spread(0.5))
