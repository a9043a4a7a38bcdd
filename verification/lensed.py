"""Small problems with a lens and a template of inferred shape, and draws that use none of the moves."""

from dataclasses import replace
from functools import cache

import numpy as np

from pcatde_dist.maps.profiles import gaussian
from pcatde_dist.model.adjustable import AdjustableTerms, amplitude_prior
from pcatde_dist.model.lens import Lens
from pcatde_dist.model.problem import Template, TemplateShape
from pcatde_dist.model.state import Sources
from pcatde_dist.sampler.chain import Sampler
from verification.gaussian_fields import draw_maps, strong_fields, with_fields
from verification.problems import blank_problem, observe, prior_sources


def with_lens(problem, light=0.1):
    """Its tables are random, so that every entry matters. It has three radii and two profiles."""
    rng, mask = np.random.default_rng(0), problem.domain.mask
    cells = np.indices(mask.shape)[1] * 4 // mask.shape[1]
    area = np.bincount(cells[mask]) / mask.sum()
    crowding = np.exp(rng.normal(0, 1, (6, 4, 1)) + rng.normal(0, 0.3, (6, 4, 3)))
    crowding /= (area @ crowding)[:, None]
    faintest = float(problem.sources.knots[0])
    return replace(
        problem,
        lens=Lens(np.array([0.0, 10, 40]), 2, cells, crowding, faintest, rng.normal(0, light, (6, 2, 4))),
    )


def with_shape(problem, amplitude=20.0):
    """One more template, in the first band."""
    radii, (rows, columns) = np.linspace(0, 5, 200), problem.bands[0].image.shape
    stated = np.array([columns / 2, rows / 2, np.log(4), 0.1, 0])
    shape = TemplateShape("halo", radii, gaussian(radii), stated, np.array([0.7, 0.7, 0.2, 0, 0.1]))
    y, x = np.indices((rows, columns))
    images = {problem.bands[0].name: gaussian(np.hypot(x - stated[0], y - stated[1]) / 5)}
    factors = (1.0,) + (0.0,) * (len(problem.bands) - 1)
    halo = Template("halo", images, prior_mean=amplitude, prior_sd=amplitude / 4, shape=0, factors=factors)
    return replace(problem, templates=(halo, *problem.templates), shapes=(shape,))


def lensed_sources(problem, place, count, rng):
    """By thinning, which keeps their mean number."""
    lens, most = problem.lens, problem.lens.crowding.max()
    sources = prior_sources(problem, rng.poisson(count * most), rng)
    crowding = lens.shares(place) @ lens.crowding_at(
        problem.domain.pixel(sources.x, sources.y), sources.flux[:, 0]
    )
    return sources.take(rng.random(len(crowding)) * most < crowding)


@cache
def blank(bands):
    problem = blank_problem(bands, (7, 8))
    ramp = Template("ramp", {"a": np.indices((7, 8))[1] / 4}, prior_mean=0.5, prior_sd=3.0)
    problem = with_fields(replace(problem, fourier=None, templates=(ramp,)))
    sampler = Sampler(with_lens(with_shape(problem), light=0.5))
    return sampler, sampler.first_state(strong_fields(sampler.problem))


def exact_draw(rng, bands=1):
    """A state from the prior, and the problem with its data."""
    sampler, first = blank(bands)
    problem, state, (shape,) = sampler.problem, sampler.completed(first), sampler.problem.shapes
    mean, precision = amplitude_prior(problem)
    state["adjustable"], state["lens"] = rng.normal(mean, precision**-0.5), rng.uniform(0, problem.lens.last)
    state["template_shape"] = rng.normal(shape.stated, shape.sd)[None]
    state["linear"] = rng.normal([0] * bands + [0.5], [2] * bands + [3])
    sources = lensed_sources(problem, state["lens"], 15, rng)
    state |= Sources(*sources[:3], np.zeros(len(sources.x), np.int32))._asdict()
    fields, terms = sampler.workspace.residual.field_maps.fields, sampler.workspace.residual.terms
    values, images, noisy = draw_maps(problem, fields.settled, rng)
    state["field"], adjustable = values.astype(np.float32), AdjustableTerms(fields)
    images = [
        image + adjustable.render(b, state) + terms.render(b, state["linear"], 1)
        for b, image in enumerate(images)
    ]
    seen = observe(noisy, sources, rng, images).bands
    bands = tuple(replace(band, image=each.image) for band, each in zip(problem.bands, seen, strict=True))
    return replace(problem, bands=bands), state
