"""Small problems with every kind of Gaussian field, and their covariance as a plain matrix."""

from dataclasses import replace

import numpy as np

from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.shapes import NOISE_SHAPES
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.problem import FieldPrior
from pcatde_dist.sampler.fields.strengths import first_settled


def with_fields(problem, **switches):
    bands, names = problem.bands, tuple(problem.band_names)
    everything = {"faint": True, "cloud_colors": np.linspace(1, 1.3, len(bands))}
    everything |= {"correlated": names, "rescaled": names}
    noise = 2 * np.array([band.flux_noise for band in bands])
    prior = FieldPrior(Lattice.covering(bands, problem.domain.border), noise, **everything | switches)
    return replace(problem, fields=prior)


def strong_fields(problem, contrast=5.0):
    """Strengths at which each kind of field matters to a source, with a cloud that varies by `contrast`."""
    first, (rows, columns) = first_settled(problem), problem.fields.lattice.shape
    y, x = np.indices((rows, columns))
    wave = np.cos(2 * np.pi * x / columns) * np.cos(2 * np.pi * y / rows)
    noise = np.zeros_like(first.noise)
    noise[0, [NOISE_SHAPES.index("smooth"), NOISE_SHAPES.index("stripes")]] = 5, 3
    noise[-1, NOISE_SHAPES.index("beam")] = 30
    noise[len(noise) // 2, NOISE_SHAPES.index("pixel")] = 4
    return first._replace(
        noise=noise,
        cloud=8 * first.cloud,
        floor_density=np.array(0.5),
        tint=np.array(0.05),
        rough=np.full(len(noise), 0.02),
        envelope=contrast ** (wave / 2),
    )


def draw_maps(problem, settled, rng):
    """The fields from their prior: their values, their maps, and the problem with its settled errors."""
    fields = Fields(problem, settled)
    values = fields.sd * rng.standard_normal(fields.sd.shape)
    return values, [fields.render(b, values) for b in range(len(problem.bands))], fields.problem


def design(fields):
    """(usable pixel, site of a layer)"""
    units = np.eye(fields.sd.size).reshape(-1, *fields.sd.shape)
    bands = list(enumerate(fields.problem.bands))
    return np.array(
        [np.concatenate([fields.render(b, u)[band.usable] for b, band in bands]) for u in units]
    ).T
