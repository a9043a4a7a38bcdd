"""What a run tells its user as it goes, each thing once."""

from collections.abc import Callable

import numpy as np

from pcatde_dist.arrays import Floats

LAG_FACTOR, LAG_SECONDS = 3.0, 30.0


class Notices:
    def __init__(self, tell: Callable[[str], None], kept: dict[str, str]) -> None:
        self._tell, self._told = tell, set[str]()
        self.kept = kept  # for the summary
        self._lost_seconds: Floats | float = 0.0  # by chain

    def tell_once(self, key: str, line: str) -> None:
        if key not in self._told:
            self._told.add(key)
            self._tell(line)

    def keep(self, key: str, line: str) -> None:
        self.kept[key] = line
        self.tell_once(key, line)

    def watch_for_lag(self, seconds: Floats) -> None:
        """`seconds` is what each chain took over the same draws."""
        usual = np.sort(seconds)[(len(seconds) - 1) // 2]
        self._lost_seconds = np.where(seconds > LAG_FACTOR * usual, self._lost_seconds + seconds - usual, 0)
        for chain in np.flatnonzero(self._lost_seconds > LAG_SECONDS):
            slower = seconds[chain] / usual
            self.keep(f"lag {chain}", f"chain {chain} lags: its draws take {slower:.0f} times as long")
