"""Small problems whose posteriors are integrated, and how far a chain strays from them."""

from dataclasses import replace
from functools import cache

import numpy as np

from pcatde_dist.diagnostics.mixing import mixing
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import KnownSources
from pcatde_dist.sampler.registry import MOVES
from verification.integration import catalog_statistics, integrate, known_statistics
from verification.problems import blank_problem, observe


def is_of_colors(move):
    return "color" in move or move == "one_band"


OF_LISTS = ("fill_empty", "claim")  # these need a list that may have empty rows
OTHER_MOVES = [move for move in MOVES if move not in OF_LISTS]
CASES = [(move, bands) for move in OTHER_MOVES for bands in (1, 3) if bands == 3 or not is_of_colors(move)]
LIMIT = 4.5  # standard errors, over about 1,500 comparisons


@cache
def small_case(bands, data, known=False):
    """A problem and its integrated posterior. Without data that is the prior."""
    rng = np.random.default_rng(bands)
    problem = blank_problem(bands, (5, 6), (1.0 if bands == 1 else 1.6) if data else 1e6, penalty=0.25)
    if known:  # a close pair, and one beyond the data
        x, y, widths = np.array([[2.0, 3.0, 5.7], [2.4, 2.8, 1.0], [0.3, 0.5, 0.5]])
        listed = KnownSources(tuple("pqr"), x, y, widths, np.zeros(3), np.full(3, 0.6))
        problem = replace(problem, known=listed, sources=replace(problem.sources, penalty=0.6))
    if data:
        truth = Catalog(
            np.array([1.8, 3.1]), np.array([2.2, 3.0]), np.outer([1.6, 1.3], [1, 0.8, 0.5][:bands])
        )
        problem = observe(problem, truth, rng)
    return problem, integrate(problem, 400_000, rng)


def deviations(sampler, expected, draws):
    """Of a chain's means from the integrated ones, in combined standard errors."""
    state = sampler.start(1, 0)
    state["proposal_density"] *= 8
    state["tile_side"] *= 4  # so that few sweeps cut the small domain
    values, catalogs = sampler.advance(sampler.advance(state, 10)[0], draws)[1]
    found = catalog_statistics(values["n_sources"], *Catalog.joined(catalogs)[:3])
    if sampler.problem.known:
        found |= known_statistics(*(values[f"known_{name}"] for name in ("x", "y", "flux")))
    names = ("background", "template_amplitude", "fourier_coefficient")
    terms = np.hstack([values[name].reshape(draws, -1) for name in names if name in values])
    for n, column in enumerate(terms.T):
        found |= {f"linear_{n}": column, f"linear_{n}_squared": column**2}
    scores = {}
    for name, (mean, error) in expected.items():
        trace = found[name].astype(float)
        ess = min(float(np.nan_to_num(mixing(trace[None]).ess, nan=draws)), draws)
        scores[name] = (trace.mean() - mean) / np.hypot(error, trace.std() / np.sqrt(ess))
    return scores


def worst(scores):
    return max(map(abs, scores.values()))
