"""The schedule of burn-in, in draws a chain, and the test for its end."""

from dataclasses import dataclass

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.diagnostics.mixing import mixing

MARGINALIZATIONS = range(0, 16, 4)
FIRST_TUNING = 4  # and at every doubling
SHORTEST, LONGEST = 48, 16_384
PATIENCE = 1024  # after this, chains that have stopped drifting need not agree
ROUGH_RHAT, DRIFT = 1.2, 0.5


@dataclass(frozen=True)
class BurnIn:
    length: int | None = None  # None: until the chains settle

    def marginalizes(self, draw: int) -> bool:
        return draw in MARGINALIZATIONS and 2 * draw < (self.length or SHORTEST)

    def tunes(self, draw: int) -> bool:
        """Asked only while burn-in goes on. At least its last fifth runs with the final tuning."""
        in_time = self.length is None or 5 * draw <= 4 * self.length
        return draw >= FIRST_TUNING and draw.bit_count() == 1 and in_time

    def may_end(self, draw: int) -> bool:
        if self.length is not None:
            return draw >= self.length
        return draw >= SHORTEST and draw % _step(draw - 1) == 0

    def ends(self, draw: int, values: Floats) -> bool:
        """Asked where it may. `values` is (label, chain, draw), evenly spread over all of burn-in."""
        if self.length is not None or draw >= LONGEST:
            return True
        late = values[..., values.shape[-1] // 2 :]
        if not np.isfinite(late).all():
            return False
        late = late[np.ptp(late, axis=(1, 2)) > 0]
        earlier, later = np.array_split(late, 2, -1)
        width = np.sqrt((earlier.var(-1) + later.var(-1)).mean(-1) / 2)
        drifts = np.abs(later.mean((1, 2)) - earlier.mean((1, 2))) > DRIFT * width
        return not drifts.any() and (draw >= PATIENCE or bool((mixing(late).rhat < ROUGH_RHAT).all()))

    def pauses(self, draw: int) -> bool:
        """Whether all chains must be here before any goes on."""
        return self.tunes(draw) or self.may_end(draw)

    def next_event(self, draw: int) -> int:
        step = max(FIRST_TUNING, _step(draw))
        return min(draw - draw % step + step, self.length or LONGEST)


def _step(draw: int) -> int:
    """A quarter of the last power of two."""
    return 1 << max(0, draw.bit_length() - 3)
