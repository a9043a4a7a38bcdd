import re

import numpy as np
from astropy.table import Table

from pcatde_dist.inputs.cost import describe_cost
from tests.maps.skies import array_band, prepare


def cost(**sections):
    """The sources, the seconds and the draws."""
    prepared = prepare(array_band(), **sections)
    text = describe_cost(prepared.problem, prepared.settings.run).replace(",", "")
    sources, time, unit, draws = re.search(r"(\d+) sources; (\d+) (\w+) .* for (\d+) draws", text).groups()
    return int(sources), int(time) * {"s": 1, "min": 60, "h": 3600}[unit], int(draws)


def test_the_cost_follows_the_draws_that_are_asked_for():
    short, long = (cost(run={"draws": draws, "burn_in": 0}) for draws in (20_000, 200_000))
    assert (short[2], long[2]) == (20_000, 200_000) and 8 < long[1] / short[1] < 12


def test_the_cost_counts_known_sources():
    table = Table(dict(zip("xy", np.mgrid[:20, :20].reshape(2, -1), strict=True)))
    run = {"draws": 20_000}
    blind, listed = cost(run=run), cost(run=run, known={"table": table})
    assert listed[0] >= 400 > blind[0] and listed[1] > 2 * blind[1]
