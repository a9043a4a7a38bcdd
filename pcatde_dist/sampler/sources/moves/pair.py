"""Divides two neighbours anew, keeping the one source that best stands for them.

With u the first one's share of the flux, the data hold the pair's second moment, which goes as the square of
q = separation * sqrt(u (1 - u)). So q and the log odds take a Gaussian step, whose widths depend on where it
starts. The ratio is the product of

- the Jacobian of the separation by q, which is u (1 - u) before over the same after;
- the chance of choosing this neighbour after, over that before;
- the Gaussian density of the step back, over that of the step taken.
"""

from pcatde_dist.kernels.accelerate import inline
from pcatde_dist.kernels.lane_math import exp, load, log, store
from pcatde_dist.kernels.lane_random import normal_pair
from pcatde_dist.kernels.lanes import Lanes, sqrt
from pcatde_dist.sampler.sources.batch import Batch, inherit, position
from pcatde_dist.sampler.sources.choose import closeness, total_closeness
from pcatde_dist.sampler.sources.merging import combine, divide, fetch_pair, separation, variance_of
from pcatde_dist.sampler.sources.move import Move, Proposal, in_place
from pcatde_dist.sampler.sources.scales import effective_flux, effective_noise


@inline
def _precisions(signal: Lanes, variance: Lanes, q_squared: Lanes) -> tuple[Lanes, Lanes]:
    """Roughly the posterior's, on q in beam sigmas and on the log odds.

    At a signal to noise s, the quadrupole goes as s q^2, so the precision on q goes as (s q)^2 until the pair
    is resolved. The third moment goes as s q^3 / sqrt(u (1 - u)), and holds the odds. The last terms are the
    prior's.
    """
    on_q = signal * (0.5 * signal * q_squared / (q_squared + 2 / 3) + 1) + 1
    return on_q, 0.003 * signal * signal * q_squared * q_squared * q_squared / variance + 0.3


@inline
def propose(batch: Batch, step: float) -> Proposal:
    terms, stream, sigma = batch.terms, batch.tiles.stream, batch.scales.effective_sigma
    a, b, new_a, new_b, parent = terms[0], terms[1], terms[2], terms[3], terms[4]
    first, second, chance = fetch_pair(batch)
    combine(batch, a, b, parent)
    signal = effective_flux(batch, parent) / effective_noise(batch)
    odds = load(a.flux) / load(b.flux)
    variance, (dx, dy) = variance_of(odds), separation(a, b)
    q_x, q_y = dx * sqrt(variance) / sigma, dy * sqrt(variance) / sigma
    on_q, on_odds = _precisions(signal, variance, q_x * q_x + q_y * q_y)

    (z_x, z_y), (z_odds, _) = normal_pair(stream), normal_pair(stream)
    q_x, q_y = q_x + step * z_x / sqrt(on_q), q_y + step * z_y / sqrt(on_q)
    shift = exp(step * z_odds / sqrt(on_odds))
    for band in range(batch.prior.bands):
        store(new_a.flux, shift * load(a.flux, band) / load(b.flux, band), band)
    new_variance = variance_of(odds * shift)
    stretch = sigma / sqrt(new_variance)
    inherit(a, new_a)
    divide(batch, parent, new_a, new_b, q_x * stretch, q_y * stretch)

    back_q, back_odds = _precisions(signal, new_variance, q_x * q_x + q_y * q_y)
    back_q, back_odds = back_q / on_q, back_odds / on_odds
    x, y = position(new_a)
    weight = closeness(batch, x, y, new_b)
    new_chance = weight / (weight + total_closeness(batch, x, y, first, second))
    jacobian = variance / new_variance
    exponent = 0.5 * ((z_x * z_x + z_y * z_y) * (1 - back_q) + z_odds * z_odds * (1 - back_odds))
    ratio = jacobian * new_chance / chance * back_q * sqrt(back_odds)
    return in_place(2, log(ratio) + exponent, 0)


MOVE = Move(propose, lambda problem: 4, first_step=1.3, target_acceptance=0.3)
