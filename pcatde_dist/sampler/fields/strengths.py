"""Newton's step on the settled numbers, within their bounds and under their weak priors."""

import numpy as np
from scipy.optimize import lsq_linear

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.fields import shapes
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.fields.views import views_of
from pcatde_dist.model.problem import Problem, SourcePrior
from pcatde_dist.sampler.fields.parts import Key

OPTIONAL = ("noise", "rough", "tint")  # zero, unless the data ask for them
# A term's own power widens its error, most where it fills few modes.
SIGMAS_TO_ENTER, SIGMAS_TO_STAY = 5.0, 1.5
SURE_SIGMAS = 4.0
LEAST_GAIN_TO_CHOOSE = 0.6  # shorter steps only average, and keep the same terms
MOST_FACTOR, MOST_COLOR_FACTOR = 5.0, 1.3  # on the others, in one step
MOST_TINT = 4.0  # it multiplies the cloud's power, so where that is small it could run away
MOST_VARIANCE = 30.0  # of an octave of the cloud, over the map's
WIDEST_COLOR = 1.2  # in its logarithm. The moments of a wider one rest on sources too rare to be there
SMALLEST_WHITE = 1e-4  # over the stated variance

# Standard deviations of the priors: of logarithms about the first values, and of the cloud's index.
LOG_SDS = {"white": 3.0, "faint": 0.15, "cloud_colors": 0.5}
LOG_CLOUD_SD, INDEX, INDEX_SD, BEND_SD = 4.0, -2.8, 1.0, 0.7
FIRST_CLOUD = 0.03


def first_settled(problem: Problem) -> Settled:
    prior, views = problem.fields, views_of(problem)
    assert prior
    bands, nodes, first = len(views), shapes.cloud_nodes(views), views[0]
    # About what would make the flux errors that the map's scatter suggests.
    faint = prior.flux_noise[0] ** 2 / views[problem.sources.leading_band].beam_area
    cloud = FIRST_CLOUD * prior.flux_noise[0] ** 2 * first.beam_area * (nodes / nodes[-1]) ** INDEX
    has_cloud = prior.cloud_colors is not None
    settled = Settled(
        white=np.ones(bands),
        rough=np.zeros(bands),
        noise=np.zeros((bands, len(shapes.NOISE_SHAPES))),
        stripe_angle=np.tile([0, np.pi / 2], (bands, 1)),
        faint=np.array(faint * prior.faint),
        faint_colors=faint_colors(
            problem.sources, problem.sources.color_mean, problem.sources.color_covariance
        ),
        floor_density=np.array(0.0),
        cloud=cloud * has_cloud,
        cloud_colors=np.ones(bands) if prior.cloud_colors is None else np.array(prior.cloud_colors),
        tint=np.array(0.0),
        envelope=np.ones(prior.lattice.shape),
        cloud_error=np.zeros(0),
    )
    return with_cloud_error(problem, settled)


def with_cloud_error(problem: Problem, settled: Settled) -> Settled:
    """That of a matched filter, if the cloud had at every scale the power that it has at the source's own."""
    if not problem.resolved:
        return settled
    views = views_of(problem)
    sigma = np.hypot(problem.resolved.sizes, problem.fwhm) / FWHM_PER_SIGMA / views[0].lattice.spacing
    log_power = np.interp(
        -np.log(2 * np.pi * sigma), np.log(shapes.cloud_nodes(views)), np.log(settled.cloud + 1e-300)
    )
    brightness = problem.sources.brightness(np.abs(settled.cloud_colors) / [view.beam_area for view in views])
    return settled._replace(cloud_error=brightness * sigma * np.sqrt(4 * np.pi * np.exp(log_power)))


def faint_colors(prior: SourcePrior, mean: Floats, covariance: Floats) -> Floats:
    """The mean fluxes of usual sources at a brightness of 1, and the principal axis of their scatter."""
    leading, each = prior.leading_band, np.eye(len(mean) + 1)
    from_leading = np.delete(each - each[leading], leading, 0)[:, 1:]
    mean, covariance = from_leading @ mean, from_leading @ covariance @ from_leading.T
    narrowing = np.minimum(WIDEST_COLOR / np.sqrt(covariance.diagonal()), 1)
    covariance = covariance * np.outer(narrowing, narrowing)
    ratios = np.exp(mean + covariance.diagonal() / 2)
    variances, axes = np.linalg.eigh(np.outer(ratios, ratios) * np.expm1(covariance))
    scatter = (axes * np.sqrt(variances.clip(0)))[:, -1:].ravel()
    over_leading = np.insert([ratios, scatter * np.sign(scatter.sum())], leading, [1, 0], 1)
    return np.asarray(over_leading / prior.brightness(each[leading]))


def stepped(
    fields: Fields, keys: list[Key], score: Floats, information: Floats, gain: float, faint: float | None
) -> Settled:
    """`faint` is the faint galaxies' variance as the counts suggest it, once they are known."""
    present = _picked(fields.settled, keys)
    rows, off = _prior(fields, keys, present, faint)
    precision, gradient = information + rows.T @ rows, score - rows.T @ off
    optional = np.array([name in OPTIONAL for name, _ in keys])
    most = np.array([MOST_COLOR_FACTOR if name == "cloud_colors" else MOST_FACTOR for name, _ in keys])
    low = np.where(optional, 0, present / most)
    low = np.maximum(low, [SMALLEST_WHITE * (name == "white") for name, _ in keys])
    high = np.where(optional, np.inf, most * present)
    high[[name == "tint" for name, _ in keys]] = MOST_TINT
    if (is_cloud := np.array([name == "cloud" for name, _ in keys])).any():
        high[is_cloud] = np.clip(_most_cloud(fields), 2 * low[is_cloud], high[is_cloud])

    free, needed = precision.diagonal() > 0, np.where(present > 0, SIGMAS_TO_STAY, SIGMAS_TO_ENTER)
    # One step on a term that fills few modes is mostly chance, so it may only halve it.
    is_unsure = optional & (present < SURE_SIGMAS * _errors(precision, free & (present > 0)))
    low[is_unsure] = present[is_unsure] / 2
    if gain < LEAST_GAIN_TO_CHOOSE:
        free, needed = free & (~optional | (present > 0)), np.full(len(keys), 1e-9)
    while True:
        best = _best(precision, gradient + precision @ present, low, high, free)
        free &= ~optional | (best > 0)
        evidence = np.maximum(best, present * is_unsure) / _errors(precision, free) / needed
        evidence[~(optional & free)] = np.inf
        if evidence.min() >= 1:
            break
        free[evidence.argmin()] = False

    if gain >= LEAST_GAIN_TO_CHOOSE and ((present > 0) != free).any():
        gain = 1  # the others must make up for it at once
    entries = {name: value.copy() for name, value in fields.settled._asdict().items()}
    for (name, place), value in zip(keys, (present + gain * (best - present)).clip(0), strict=True):
        entries[name][place] = value
    return Settled(**entries)


def _most_cloud(fields: Fields) -> Floats:
    """Under a steep envelope the solver's errors could drive the long waves far past what the map shows."""
    view = fields.views[0]
    by_node = (
        2 * np.pi * shapes.cloud_nodes(fields.views) ** 2 * np.mean(fields.settled.envelope[view.seen] ** 2)
    )
    return np.asarray(MOST_VARIANCE * np.nanvar(view.band.image) / by_node)


def _picked(settled: Settled, keys: list[Key]) -> Floats:
    return np.array([getattr(settled, name)[place] for name, place in keys])


def _prior(fields: Fields, keys: list[Key], present: Floats, faint: float | None) -> tuple[Floats, Floats]:
    """Standard normals, as `off` + `rows` @ change."""
    centers = first_settled(fields.stated)
    first, each = _picked(centers._replace(faint=np.array(faint or centers.faint)), keys), np.eye(len(keys))
    sds = LOG_SDS if faint else LOG_SDS | {"faint": 2.0}
    rows = [each[n] / sds[name] for n, (name, _) in enumerate(keys) if name in sds]
    if len(cloud := each[[name == "cloud" for name, _ in keys]]):
        indices = np.diff(cloud, axis=0) / np.diff(np.log(shapes.cloud_nodes(fields.views)))[:, None]
        rows += [cloud[0] / LOG_CLOUD_SD, *indices / INDEX_SD, *np.diff(indices, axis=0) / BEND_SD]
    by_logarithm = np.reshape(rows, (-1, len(keys)))
    present, first = (np.where(first > 0, values, 1) for values in (present, first))
    return by_logarithm / present, by_logarithm @ np.log(present / first)


def _scaled(precision: Floats, free: Bools) -> tuple[Floats, Floats]:
    """The free numbers' precision with a unit diagonal, and the unit of each."""
    unit = precision.diagonal()[free] ** -0.5
    return precision[np.ix_(free, free)] * np.outer(unit, unit) + 1e-6 * np.eye(len(unit)), unit


def _errors(precision: Floats, free: Bools) -> Floats:
    (scaled, unit), errors = _scaled(precision, free), np.ones(len(free))
    errors[free] = unit * np.sqrt(np.linalg.inv(scaled).diagonal())
    return errors


def _best(precision: Floats, gradient_at_zero: Floats, low: Floats, high: Floats, free: Bools) -> Floats:
    (scaled, unit), best = _scaled(precision, free), np.zeros(len(free))
    if free.any():
        root = np.linalg.cholesky(scaled)
        target = np.linalg.solve(root, unit * gradient_at_zero[free])
        best[free] = unit * lsq_linear(root.T, target, (low[free] / unit, high[free] / unit), "bvls").x
    return best
