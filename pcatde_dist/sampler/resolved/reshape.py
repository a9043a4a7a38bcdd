"""Changes a resolved source's place, shape and fluxes together.

A centre is drawn about the source, and the other options about that centre (Calderhead 2014). Both steps are
Gaussian, with a precision that is a multiple of the information where they start.
"""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round
from pcatde_dist.sampler.resolved.widths import Widths, log_normal

OPTIONS = 16
LEAST_STEP, STEP_RANGE = 1.4, 2.2  # in standard deviations, over the root of the number of parameters
BRIGHT = 6.0  # times the resolved floor. Such sources take every round, since the total flux waits for them


def _interest(at: Round, sources: Shaped) -> Floats:
    assert at.problem.resolved
    share = np.minimum(at.problem.sources.brightness(sources.flux) / (BRIGHT * at.problem.resolved.floor), 1)
    return np.asarray(sources.is_resolved * share * np.maximum(share, 0.5))


def offer(at: Round, present: Shaped) -> Offer | None:
    if not (count := len(picked := at.pick(present, _interest(at, present)))):
        return None
    active = present.take(picked)
    held, widths, rng = active.vectors()[:, None], Widths(at), at.rng
    step = LEAST_STEP * STEP_RANGE ** rng.random((count, 1, 1, 1)) / held.shape[-1] ** 0.5

    def sources(values: Floats) -> Shaped:
        return Shaped.of_vectors(
            values.reshape(-1, values.shape[-1]), active.identity.repeat(values.shape[1])
        )

    def roots(values: Floats) -> Floats:
        return np.asarray(widths.roots(sources(values)).reshape(*values.shape, -1) / step)

    def drawn(root: Floats, draws: int) -> Floats:
        normals = rng.standard_normal((count, held.shape[-1], draws))
        return np.asarray(np.linalg.solve(root[:, 0], normals).swapaxes(1, 2))

    center = held + drawn(roots(held), 1)
    of_center = roots(center)
    options = np.concatenate([held, center + drawn(of_center, OPTIONS - 1)], 1)
    to_center, from_center = (log_normal(root, options - center) for root in (roots(options), of_center))
    offered = sources(options)
    of_picking = np.log(_interest(at, offered) * at.chance(offered.x, offered.y)).reshape(count, -1)
    return Offer(offered, np.arange(count * OPTIONS), of_picking + to_center - from_center, picked)
