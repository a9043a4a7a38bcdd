"""Moves one source and scales its fluxes together, or now and then changes its reference flux alone.

A lone source of flux S has the error `noise` in flux, and sqrt(2) sigma noise / S along each axis. In units
of those, the step has a uniform direction in three dimensions, for which its flux part is uniform. S there is
the geometric mean of the fluxes before and after, so the step is symmetric in position and flux. Counted by
ln S, the ratio is then S before over S after.
"""

import math

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, minimum, store, unit_vector
from pcatde_dist.kernels.lane_random import uniform
from pcatde_dist.kernels.lanes import spread, sqrt, where
from pcatde_dist.sampler.sources.batch import Batch, inherit, is_known, place, position
from pcatde_dist.sampler.sources.choose import fetch_any
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place
from pcatde_dist.sampler.sources.prior import gather_known, usual_floor
from pcatde_dist.sampler.sources.scales import effective_flux, effective_noise

ALONE = 0.12  # without these steps, a deeper band would pin the reference flux


@inline
def propose(batch: Batch, step: float) -> Proposal:
    stream, old, new = batch.tiles.stream, fetch_any(batch), batch.terms[1]
    alone = uniform(stream) < (ALONE if batch.prior.bands > 1 else 0.0)
    before = where(alone, load(old.flux), effective_flux(batch, old))
    reference_noise = batch.scales.flux_noise[0] * load(batch.tiles.relative_noise)
    noise = where(alone, reference_noise, effective_noise(batch))

    # A step of nearly fixed length mixes best. Its long tail serves sources that the data barely hold.
    # Where the noise is over the floor, faint sources need the one size and bright ones the other.
    scale = where(uniform(stream) < 0.5, noise, minimum(noise, usual_floor(batch)))
    length = step * scale / sqrt(sqrt(uniform(stream)))
    widest = spread(math.inf)
    if batch.prior.has_known:
        known = is_known(old)
        gather_known(batch, old)
        length *= where(known, exp(-2 * uniform(stream)), 1.0)
        widest = where(known, 1.5 * load(batch.tiles.known_position_sd), widest)
    along_flux = 2 * uniform(stream) - 1
    growth = 1 + length * along_flux / before
    store(new.flux, load(old.flux) * growth)
    for b in range(1, batch.prior.bands):
        store(new.flux, load(old.flux, b) * where(alone, 1.0, growth), b)
    inherit(old, new)
    shift = minimum(length * math.sqrt(2) * batch.scales.effective_sigma / (before * sqrt(growth)), widest)
    shift = where(alone, 0.0, shift * sqrt(1 - along_flux * along_flux))
    (x, y), (cosine, sine) = position(old), unit_vector(uniform(stream) - 0.5)
    place(new, x + shift * cosine, y + shift * sine)
    return in_place(1, -log(growth), 0)


MOVE = Move(propose, lambda problem: 10, first_step=1.6, target_acceptance=0.3)
