"""The steps of the lens and of a template's shape keep the posterior."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from pcatde_dist.model.adjustable import AdjustableTerms, amplitude_prior, log_adjustable_prior
from pcatde_dist.model.posterior import log_likelihood, log_posterior
from pcatde_dist.model.problem import Template
from pcatde_dist.model.source_prior import lens_crowding
from pcatde_dist.model.state import Sources
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.residual import _laid_out
from pcatde_dist.sampler.templates import lines, update
from pcatde_dist.sampler.update import Turn
from verification.gaussian_fields import draw_maps, strong_fields, with_fields
from verification.lensed import lensed_sources, with_lens, with_shape
from verification.problems import blank_problem, observe

ROUNDING = 0.02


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


def test_the_evidence_is_the_posterior_with_the_amplitudes_integrated_out():
    rng = np.random.default_rng(0)
    problem, first = exact_draw(rng, bands=3)
    workspace, at_mean = Sampler(problem).workspace, SimpleNamespace(standard_normal=np.zeros)
    evidences, integrals = [], []
    for _ in range(5):
        workspace.rebuild(state := {name: value.copy() for name, value in first.items()})
        amplitudes, other = lines.Amplitudes(workspace.derived(lines.Lines), state), exact_draw(rng, 3)[1]
        state |= {name: other[name] for name in ("lens", "template_shape")}
        evidences.append(amplitudes.log_evidence(state))
        amplitudes.draw(state, at_mean)
        kept = [image.copy() for image in workspace.residual.weighted]
        workspace.rebuild(state)
        np.testing.assert_allclose(
            np.concatenate(kept, None), np.concatenate(workspace.residual.weighted, None), atol=1e-3
        )

        of_places = np.log(
            problem.lens.shares(state["lens"]) @ lens_crowding(problem, Sources.of(state))
        ).sum()
        of_shape = log_adjustable_prior(problem, state | {"adjustable": amplitude_prior(problem)[0]})
        precision = amplitudes._gaussian(workspace.derived(lines.Lines).adjustable(state))[0]
        integrals.append(
            log_posterior(problem, state) - of_places - of_shape - np.linalg.slogdet(precision)[1] / 2
        )
    assert np.ptp(np.subtract(evidences, integrals)) < ROUNDING < np.ptp(evidences) / 20


def changes_after_steps(count):
    """In each of some statistics of exact draws: the z of its mean change, and that change's rms."""
    rng, changes, workspace = np.random.default_rng(1), [], blank(1)[0].workspace
    (shape,) = blank(1)[0].problem.shapes
    for _ in range(count):
        problem, state = exact_draw(rng)

        def statistics(state, problem=problem):
            crowding = problem.lens.shares(state["lens"]) @ lens_crowding(problem, Sources.of(state))
            normals = (state["template_shape"][0] - shape.stated)[shape.sd > 0] / shape.sd[shape.sd > 0]
            fit = log_likelihood(problem, state) + workspace.residual.field_maps.fields.log_prior(
                state["field"]
            )
            return [
                fit,
                np.log(crowding).sum(),
                *state["lens"],
                *state["adjustable"],
                *normals,
                normals @ normals,
            ]

        before = statistics(state)
        workspace.residual._images[0][:] = as_data(workspace.residual, problem.bands[0].image)
        workspace.rebuild(state)
        for _ in range(2):
            update.TemplatesAndLens(problem).step(state, workspace, rng, Turn(0))
        changes.append(np.subtract(statistics(state), before))
    return np.abs(np.mean(changes, 0) / np.std(changes, 0)) * count**0.5, np.std(changes, 0)


def as_data(residual, image):
    """New data for a workspace, whose tables do not depend on them."""
    return _laid_out(image[None], residual.flat.layouts[0]["stride"], len(residual._images[0]))[0]


def test_the_steps_keep_exact_draws():
    z, distance = changes_after_steps(250)
    assert z.max() < 3.5 and distance[2:4].min() > 0.2 and distance[6:].min() > 0.3


@pytest.mark.parametrize("blind_to", ["the maps", "the sources"])
def test_steps_that_ignore_some_of_the_data_do_not(blind_to, monkeypatch):
    if blind_to == "the maps":
        monkeypatch.setattr(lines.Amplitudes, "log_evidence", lambda *_: 0.0)
    else:
        monkeypatch.setattr(update, "lens_crowding", lambda *_: np.ones((6, 1)))
    assert changes_after_steps(120)[0].max() > 3.5
