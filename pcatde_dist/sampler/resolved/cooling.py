"""The resolved sources' part in a chain's start, whose steps need not be exact."""

from dataclasses import replace
from functools import partial

import numpy as np

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State
from pcatde_dist.sampler.resolved import absorb, find, gather, reshape, swell
from pcatde_dist.sampler.resolved.decide import play
from pcatde_dist.sampler.resolved.marginal import marginals
from pcatde_dist.sampler.resolved.offer import Move, Round
from pcatde_dist.sampler.start import Cooling
from pcatde_dist.sampler.workspace import Workspace

MOST_SEARCHES = 4


def cool(
    problem: Problem, state: State, workspace: Workspace, rng: np.random.Generator, cooling: Cooling
) -> None:
    residual, is_raised = workspace.residual, cooling.error_scale > 1
    levels = marginals(residual, cooling.error_scale) if is_raised else workspace.derived(marginals)
    for marginal in levels:
        marginal.forget()
    # A point looks wide while its fainter neighbours are missing, so its floor rises with theirs.
    swelling = partial(swell.offer, floors=cooling.min_flux / problem.sources.knots[0])
    # The points have the counts that their own moves give them now.
    problem = replace(
        problem, sources=replace(problem.sources, min_flux=cooling.min_flux, breaks=(), confusion_flux=None)
    )
    counts = {"slope": np.full(1, 2.0), "mean_count": np.exp(cooling.log_density) * problem.domain.area}

    def changes(move: Move) -> bool:
        before = state["field"]
        for marginal in levels:
            outcome = play(Round(problem, state | counts, marginal, 1, rng), move, residual, is_exact=False)
            state.update(outcome if isinstance(outcome, dict) else {})
        return state["field"] is not before

    for _ in range(MOST_SEARCHES):
        if not changes(find.offer):
            break
    for move in (swelling, absorb.offer, gather.offer, reshape.offer):
        changes(move)
