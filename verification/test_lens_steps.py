"""The steps of the lens and of a template's shape keep exact draws of the posterior."""

import numpy as np
import pytest

from pcatde_dist.model.posterior import log_likelihood
from pcatde_dist.model.source_prior import lens_crowding
from pcatde_dist.model.state import Sources
from pcatde_dist.sampler.residual import _laid_out
from pcatde_dist.sampler.templates import lines, update
from pcatde_dist.sampler.update import Turn
from verification.lensed import blank, exact_draw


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
