"""Changes a resolved source's place, shape and fluxes together.

A centre is drawn about the source, and the other options about that centre (Calderhead 2014). Both steps are
Gaussian, with a precision that is a multiple of the information where they start.
"""

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model import colors
from pcatde_dist.model.response import band_factors
from pcatde_dist.model.source_prior import ELLIPTICITY_SD
from pcatde_dist.model.state import Shaped
from pcatde_dist.sampler.resolved.offer import Offer, Round

OPTIONS = 16
LEAST_STEP, STEP_RANGE = 1.4, 2.2  # in standard deviations, over the root of the number of parameters
LOG_SIZE_SD, LOG_FLUX_SD = 0.4, 0.8  # the most that the steps allow for
USUAL_COLORS = 0.75  # the share of the rounds whose steps keep to them
BRIGHT = 12.0  # times the resolved floor. Such sources take every round, since the total flux waits for them


def _interest(at: Round, sources: Shaped) -> Floats:
    assert at.problem.resolved
    share = np.minimum(at.problem.sources.brightness(sources.flux) / (BRIGHT * at.problem.resolved.floor), 1)
    return np.asarray(sources.is_resolved * share * np.maximum(share, at.eagerness))


def offer(at: Round, present: Shaped) -> Offer | None:
    if not (count := len(picked := at.pick(present, _interest(at, present)))):
        return None
    active = present.take(picked)
    held = np.column_stack([active.x, active.y, active.shape, np.log(active.flux)])[:, None]
    of_prior, rng = _prior_precision(at, active)[:, None], at.rng
    step = LEAST_STEP * STEP_RANGE ** rng.random((count, 1, 1, 1)) / held.shape[-1] ** 0.5

    def sources(values: Floats) -> Shaped:
        rows, identity = values.reshape(-1, values.shape[-1]), active.identity.repeat(values.shape[1])
        return Shaped(rows[:, 0], rows[:, 1], np.exp(rows[:, 5:]), identity, rows[:, 2:5])

    def roots(values: Floats) -> Floats:
        of_data = at.marginal.curvature.information(sources(values), band_factors(at.state).weight)
        of_data *= 1 + 1e-4 * np.eye(values.shape[-1])  # against its rounding
        return np.asarray(
            np.linalg.cholesky(of_data.reshape(*values.shape, -1) + of_prior, upper=True) / step
        )

    def drawn(root: Floats, draws: int) -> Floats:
        normals = rng.standard_normal((count, held.shape[-1], draws))
        return np.asarray(np.linalg.solve(root[:, 0], normals).swapaxes(1, 2))

    center = held + drawn(roots(held), 1)
    of_center = roots(center)
    options = np.concatenate([held, center + drawn(of_center, OPTIONS - 1)], 1)
    of_options, apart = roots(options), (options - center)[..., None]
    to_center = np.log(of_options.diagonal(0, 2, 3)).sum(2) - np.square(of_options @ apart).sum((2, 3)) / 2
    from_center, offered = -np.square(of_center @ apart).sum((2, 3)) / 2, sources(options)
    of_picking = np.log(_interest(at, offered) * at.chance(offered.x, offered.y)).reshape(count, -1)
    return Offer(offered, np.arange(count * OPTIONS), of_picking + to_center - from_center, picked)


def _prior_precision(at: Round, active: Shaped) -> Floats:
    problem, state, bands = at.problem, at.state, len(at.problem.bands)
    widths = [problem.fwhm] * 2 + [LOG_SIZE_SD] + [ELLIPTICITY_SD] * 2 + [LOG_FLUX_SD * bands**0.5] * bands
    precision = np.diag(np.power(widths, -2.0))
    if at.rng.random() < USUAL_COLORS:
        root, to_colors = (
            colors.covariance_root(state["color_log_width"], state["color_partial"]),
            np.eye(bands)[1:] - np.eye(bands)[0],
        )
        precision[5:, 5:] += to_colors.T @ colors.precision(root) @ to_colors
    of_list = (
        np.append(0, problem.known.position_sd**-2.0)[active.identity] if problem.known else 0 * active.x
    )
    return np.asarray(precision + np.multiply.outer(of_list, np.diag(np.arange(len(widths)) < 2)))
