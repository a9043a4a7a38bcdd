"""The local noise is the error that the whole covariance of a band would give."""

import numpy as np
import pytest

from pcatde_dist.analysis.surroundings import FittedMaps, Surroundings
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.render import render_band
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.maps import FieldMaps
from tests.analysis.examples import plain_problem
from verification.gaussian_fields import strong_fields, with_fields
from verification.problems import blank_problem


def lone(band, x, y):
    return render_band(band, Catalog(np.array([x]), np.array([y]), np.ones((1, 1))), np.ones(1))


@pytest.mark.parametrize("place", [(20.0, 10.0), (20.0, 30.0), (0.0, 30.0), (-2.0, 5.0)])
def test_in_white_noise_of_two_depths(place):
    (band,) = (problem := plain_problem()).bands
    band.error[20:] = 3
    (noise,) = Surroundings.of(problem, 0, None, *np.reshape(place, (2, 1))).noise
    assert noise == pytest.approx(np.sum(lone(band, *place) ** 2 * band.weight) ** -0.5, rel=0.01)


def test_amid_fields():
    problem = with_fields(blank_problem(1, (44, 48), noise=0.5))
    fields = Fields(problem, strong_fields(problem))
    conditional, source = Conditional(FieldMaps(fields)), lone(problem.bands[0], 24.0, 20.0)
    gradient = conditional.gradient([conditional.weights[0] * source], 0.0)
    (weighted,) = conditional.weighted([source], conditional.solve(gradient, 1e-3 * float(gradient.std())))
    white, noise = (
        Surroundings.of(fields.problem, 0, maps, np.array([24.0]), np.array([20.0])).noise[0]
        for maps in (None, FittedMaps([source], [source], fields))
    )
    assert noise == pytest.approx(np.sum(source * weighted) ** -0.5, rel=0.1) and noise > 1.3 * white
