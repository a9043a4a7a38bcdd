"""A small problem and made-up draws, for tests of the store and the coordinator."""

import numpy as np

from pcatde_dist.model.band import Band, PixelMapping
from pcatde_dist.model.beam import GaussianBeam, ImageBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Domain, FourierPrior, Problem, SourcePrior, Template
from pcatde_dist.sampler.registry import variables


def small_problem(names=("PSW", "PLW")):
    rng = np.random.default_rng(0)
    fine, coarse = rng.normal(size=(8, 12)), rng.normal(size=(4, 6))
    fine[2, 3] = np.nan
    beam = ImageBeam(np.outer([0.3, 1, 0.3], [0.2, 1, 0.4]), 1.0)
    bands = (
        Band(names[0], fine, 1 + 0 * fine, GaussianBeam.circular(3), wcs="NAXIS = 2", pixel_size=6.0),
        Band(names[1], coarse, 2 + 0 * coarse, beam, PixelMapping.scaling(0.5), PixelMapping.scaling(2)),
    )
    return Problem(
        bands,
        Domain.around(bands[0].usable, 1),
        SourcePrior(3.0, 2.5, 1.0, np.array([-0.9]), np.array([[0.1]])),
        FourierPrior(1, 1.0, -2.6, np.array([1, 1.03])),
        (Template(f"sz_{names[1]}", {names[1]: rng.random((4, 6))}),),
    )


def random_values(problem, rng, *leading):
    return {
        name: (5 * rng.random((*leading, *v.shape))).astype(v.dtype) for name, v in variables(problem).items()
    }


def random_catalog(problem, rng, count):
    shapes = (count, count, (count, len(problem.bands)))
    return Catalog(*(rng.random(shape, np.float32) for shape in shapes))


def append_draws(writer, problem, first, draws, chains=2):
    """Append draws from number `first` on, with a catalogue for each, and return both."""
    rng = np.random.default_rng(first)
    values = random_values(problem, rng, chains, draws)
    catalogs = [[random_catalog(problem, rng, n) for n in counts] for counts in values["n_sources"]]
    writer.append(values)
    for chain in range(chains):
        writer.append_catalogs(chain, range(first, first + draws), catalogs[chain])
    return values, catalogs
