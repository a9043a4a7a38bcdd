"""The fields as if they were the same everywhere, at a few levels of the cloud's envelope.

Each mode then stands alone. Proposals and the pilot take their scales from this; the posterior does not.
"""

from typing import NamedTuple

import numpy as np

from pcatde_dist.arrays import Floats
from pcatde_dist.model.fields.layers import Fields

LEVEL_RATIO = 3.0
MOST_LEVELS = 6


class Level(NamedTuple):
    share: Floats  # of each site; the levels' shares sum to 1
    area: float  # of its sites that have data, over the whole lattice
    weights: Floats  # (band,): the white noise's inverse variance, for each site

    def typical(self, values: Floats, coverage: Floats) -> float:
        """Of a positive map."""
        return float(np.exp(np.average(np.log(values), weights=self.share * (coverage + 1e-6))))


def levels_of(fields: Fields) -> list[Level]:
    height, coverage = np.log(fields.settled.envelope), fields.views[0].coverage
    count = min(int(np.ptp(height) / np.log(LEVEL_RATIO) + 1.5), MOST_LEVELS)
    nodes = np.linspace(height.min(), height.max(), count)
    densities = [
        view.density(band.weight) for view, band in zip(fields.views, fields.problem.bands, strict=True)
    ]
    levels = []
    for unit in np.eye(count):
        share = np.interp(height, nodes, unit) + 1e-9
        weights = [
            np.sum(share * density) / np.sum(share * view.coverage)
            for view, density in zip(fields.views, densities, strict=True)
        ]
        levels.append(Level(share, float(np.mean(share * coverage)), np.array(weights)))
    return levels
