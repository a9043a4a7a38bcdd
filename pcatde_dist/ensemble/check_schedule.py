"""The draw counts at which convergence is checked."""

import math

from pcatde_dist.diagnostics.convergence import Verdict

FIRST_CHECK, CHECK_RATIO = 50, 1.1


def check_after(draws: float) -> int:
    """The next of the fixed draw counts at which a run may be found converged."""
    count = FIRST_CHECK
    while count <= draws:
        count = math.ceil(count * CHECK_RATIO)
    return count


def next_check(draws: int, verdict: Verdict) -> int:
    """Checks that cannot succeed yet are passed over."""
    factor = verdict.shortfall / 3 if verdict.targets.draws is None else math.inf
    return check_after(draws * (1.5 if math.isnan(factor) else min(1.5, max(1, factor))))
