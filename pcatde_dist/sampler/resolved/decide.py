"""One round of a move: many actors choose at once, and one exact test takes or refuses all their choices.

Each actor chooses by the posterior of its options, as the exact gradient and the rough curvature give it. The
test holds the true change in the posterior, and the chance that from there every actor would choose what it
held.
"""

import numpy as np

from pcatde_dist.arrays import Floats, Ints
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.source_prior import log_intensity
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.residual import Residual
from pcatde_dist.sampler.resolved.abundance import Tries
from pcatde_dist.sampler.resolved.offer import Move, Offer, Round

APART = 1.2  # widths after the beam. In the start, only the better of two closer choices stays


class Options:
    """An offer, weighed by all but the maps."""

    def __init__(self, at: Round, offer: Offer) -> None:
        self._marginal, self.offer = at.marginal, offer
        each = log_intensity(at.problem, at.state, offer.sources)
        self.log_weights = offer.log_density + self._summed(each)
        # An actor stays if this offer could not lead back to what it holds.
        is_held = np.arange(offer.log_density.shape[1]) == 0
        self.log_weights[np.isinf(self.log_weights[:, 0])] = np.where(is_held, 0, -np.inf)
        is_possible = np.isfinite(self.log_weights.ravel()[offer.option])
        self._possible = offer.sources.take(is_possible).catalog, offer.option[is_possible]

    def log_posteriors(self, state: State, held: Ints) -> Floats:
        """(actor, option), from a state in which the actors hold those options. Each actor's best is 0."""
        logs = self.log_weights + self._marginal.gains(
            state, *self._possible, held, self.log_weights.shape[1]
        )
        return np.asarray(logs - logs.max(1, keepdims=True))

    def log_chances(self, log_posteriors: Floats, held: Ints) -> Floats:
        logs = log_posteriors.copy()
        if (alike := self.offer.alike) > 1:
            is_alike = np.arange(logs.shape[1]) // alike == held[:, None] // alike
            staying = np.logaddexp.reduce(logs, 1, where=is_alike, initial=-np.inf)
            logs[is_alike] = -np.inf
            logs[np.arange(len(held)), held] = staying
        return np.asarray(logs - np.log(np.exp(logs).sum(1, keepdims=True)))

    def signs(self, chosen: Ints) -> Ints:
        """For each source of the offer: 1 if those choices add it, and -1 if they remove it."""
        actor, option = np.divmod(self.offer.option, self.log_weights.shape[1])
        return np.asarray((option == chosen[actor]).astype(int) - (option == 0))

    def _summed(self, values: Floats) -> Floats:
        shape = self.offer.log_density.shape
        return np.bincount(self.offer.option, values, shape[0] * shape[1]).astype(float).reshape(shape)


def play(at: Round, move: Move, residual: Residual, is_exact: bool = True) -> State | bool:
    """The entries of the state that change; else whether every actor chose to stay."""
    sources, rng = Shaped.of(at.state), at.rng
    if not (offer := move(at, sources)):
        return True
    options, actors = Options(at, offer), np.arange(len(offer.log_density))
    before, tries = options.log_posteriors(at.state, 0 * actors), Tries(at, offer, sources)
    of_tries = tries.log_chances(before)
    tried = (of_tries + rng.gumbel(size=offer.tries)).argmax()
    forward = options.log_chances(before + tries.of_options[tried], 0 * actors)
    chosen = (forward + rng.gumbel(size=forward.shape)).argmax(1)
    if not is_exact:
        chosen = _far_apart(offer, chosen, forward[actors, chosen] - forward[:, 0], at.problem.fwhm)
    if not chosen.any():
        return True

    signs, moved, kept = options.signs(chosen), dict(at.state), residual.flat.weighted_residual.copy()
    change = offer.sources.take(signs != 0).catalog
    log_ratio = at.marginal.add(
        moved, Catalog(change.x, change.y, change.flux * signs[signs != 0, None], change.spread)
    )
    log_ratio += np.sum(options.log_weights[actors, chosen] - options.log_weights[:, 0])
    log_ratio += tries.log_weights[tried] + tries.of_options[tried, actors, chosen].sum()
    if is_exact:
        after = options.log_posteriors(moved, chosen)
        log_ratio += np.sum(options.log_chances(after, chosen)[:, 0] - forward[actors, chosen])
        log_ratio += tries.log_chances(after)[0] - of_tries[tried]
    if not metropolis.accepts(log_ratio, rng):
        residual.flat.weighted_residual[:] = kept
        return False
    stays = np.ones(len(sources.x), bool)
    stays[offer.rows] = signs[offer.option % forward.shape[1] == 0] == 0
    return Shaped.joined(sources.take(stays), offer.sources.take(signs > 0)).as_state() | {
        "field": moved["field"],
        "resolved_counts": tries.means[tried],
    }


def _far_apart(offer: Offer, chosen: Ints, gain: Floats, fwhm: float) -> Ints:
    """Early on, many actors would each take up the same light."""
    first = np.searchsorted(offer.option, np.arange(len(chosen)) * offer.log_density.shape[1])
    x, y, kept = offer.sources.x[first], offer.sources.y[first], np.zeros(len(chosen), bool)
    width = np.hypot(fwhm, np.exp(np.maximum.reduceat(offer.sources.shape[:, 0], first)))
    for n in sorted(np.flatnonzero(chosen), key=lambda n: -gain[n]):
        kept[n] = not (kept & (np.hypot(x - x[n], y - y[n]) < APART * np.hypot(width, width[n]))).any()
    return np.asarray(chosen * kept)
