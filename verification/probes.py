"""A sampler whose sweeps take one move, rightly or wrongly."""

import numpy as np

from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.registry import MOVES
from pcatde_dist.sampler.sources.update import SourceSweep


class Probe(Sampler):
    """Most moves cannot reach every catalogue alone, so a sweep of the moves `beside` goes first.

    `wrong` multiplies the move's Jacobian by the product of the fluxes, to that power. `wrong_for_known`
    gives it other priors for the known sources. `proposal_shift` moves the Gaussian that colours are proposed
    from.
    """

    def __init__(
        self, problem, move, wrong=0, beside=("birth_death",), wrong_for_known=False, proposal_shift=0
    ):
        super().__init__(problem)
        (self.sources,) = (update for update in self.updates if isinstance(update, SourceSweep))
        sweeper, colors = self.sources.sweeper, len(problem.bands) - 1
        right_tables, sweep = sweeper.tables, sweeper.sweep
        others = np.array([MOVES.index(each) for each in beside if each != move])

        def others_tables(*given):
            return right_tables(*given)._replace(cycle=others)

        def own_tables(*given):
            tables = right_tables(*given)
            prior, scales, known = tables.prior.copy(), tables.scales.copy(), tables.known.copy()
            prior["bend"][0, 0] += wrong * len(problem.bands)
            shift = (wrong or -3 * wrong_for_known) * problem.sources.color_covariance.sum(1)
            prior["colors"]["mean"][0, :colors] += shift
            scales["colors"]["mean"][0, :colors] += shift + proposal_shift
            if wrong_for_known:
                known["log_flux_mean"][1:] += [1.5, -1.5, 1.5]
            return tables._replace(
                cycle=np.array([MOVES.index(move)]), prior=prior, scales=scales, known=known
            )

        def both_sweeps(state, *given):
            if len(others):
                sweeper.tables = others_tables
                state = state | sweep(state, *given)._asdict()
            sweeper.tables = own_tables
            return sweep(state, *given)

        sweeper.sweep = both_sweeps
