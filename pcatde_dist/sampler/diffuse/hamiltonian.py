"""One Hamiltonian trajectory over a Gaussian, with its Metropolis test.

The integrator is the symmetrically processed one of Blanes, Calvo, Casas and Sanz-Serna (2021). Its mean
energy error is under 5e-7 a dimension, so millions of terms can move at once.
"""

from collections.abc import Callable

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.sampler import metropolis

STEP = 3.5  # the longest, at a frequency of 1. It takes three forces
_B, _C, _D = 0.346660, -0.079510, 0.070171
_A = _B / (6 * _B - 1)


def _stages(steps: int) -> tuple[list[float], list[float]]:
    """The kicks, and the drifts between them. Each list reads the same backwards."""
    kicks = [_D, -_D, 0.5 - _B, *[_B, _B, 1 - 2 * _B] * (steps - 1), _B, _B, 0.5 - _B, -_D, _D]
    return kicks, [_C, -_C, *[_A, 1 - 2 * _A, _A] * steps, -_C, _C]


def trajectory(
    precision_times: Callable[[Floats], Floats], gradient: Floats, steps: int, rng: np.random.Generator
) -> Floats | None:
    """The change from a point with this gradient, or None if it is rejected.

    The precision's eigenvalues should be about 1 at most.
    """
    length = STEP * rng.uniform(0.7, 1)  # so that no frequency always comes back to its start
    first_momentum = rng.standard_normal(len(gradient), np.float32)
    force: Floats = gradient.astype(np.float32)
    first_force = force
    momentum, change = first_momentum.copy(), np.zeros_like(force)
    kicks, drifts = _stages(steps)
    for kick, drift in zip(kicks, drifts, strict=False):
        momentum += length * kick * force
        change += length * drift * momentum
        force = first_force - precision_times(change)
    momentum += length * kicks[-1] * force
    gains = change * (first_force + force) + (first_momentum - momentum) * (first_momentum + momentum)
    return change if metropolis.accepts(gains.sum(dtype=float) / 2, rng) else None
