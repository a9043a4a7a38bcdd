"""The steps of the lens and of a template's shape weigh the posterior."""

from types import SimpleNamespace

import numpy as np

from pcatde_dist.model.adjustable import amplitude_prior, log_adjustable_prior
from pcatde_dist.model.posterior import log_posterior
from pcatde_dist.model.source_prior import lens_crowding
from pcatde_dist.model.state import Sources
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.templates import lines
from verification.lensed import exact_draw

ROUNDING = 0.02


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
