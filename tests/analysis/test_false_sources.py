from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pcatde_dist.analysis.false_sources import signs_of_false_sources
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.render import render_points

BLANK = Band("a", np.zeros((70, 70)), np.ones((70, 70)), GaussianBeam.circular(3))


def objections(seed, where=lambda cloud: 1 + 0 * cloud, sunken=False, count=300):
    """`where` gives the sources' density from the cloud."""
    rng = np.random.default_rng(seed)
    cloud = gaussian_filter(rng.normal(size=(70, 70)), 3)
    density = where(cloud / cloud.std()).ravel()
    y, x = np.divmod(rng.choice(density.size, count, p=density / density.sum()), 70) + rng.uniform(
        -0.5, 0.5, (2, count)
    )
    flux = 3 * (1 + rng.pareto(2, count))
    sources = render_points(BLANK, x, y, flux)
    image = sources + 30 * cloud + rng.normal(size=(70, 70)) - sunken * gaussian_filter(sources, 2)
    signs = signs_of_false_sources(replace(BLANK, image=image), [Catalog(x, y, flux[:, None])])
    return signs and " ".join(signs.objections())


def test_sources_that_lie_at_random_pass():
    assert not any(objections(seed) for seed in range(12))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"where": lambda cloud: np.exp(1.5 * cloud)}, ["cluster", "ridges"]),
        ({"sunken": True}, ["sinks"]),
        ({"where": lambda cloud: 1.0 * (cloud > -1), "count": 2000}, ["troughs"]),
    ],
)
def test_what_false_sources_disturb_is_named(changes, words):
    assert all(word in objections(0, **changes) for word in words)


def test_a_few_sources_say_nothing():
    assert objections(0, count=5) is None


def test_an_even_carpet_of_sources_is_named():
    rng = np.random.default_rng(0)
    y, x = 2.0 * np.indices((35, 35)).reshape(2, -1) + rng.normal(0, 0.3, (2, 35**2))
    flux = rng.uniform(2, 3, len(x))
    signs = signs_of_false_sources(
        replace(BLANK, image=render_points(BLANK, x, y, flux)), [Catalog(x, y, flux[:, None])]
    )
    assert any("carpet" in line for line in signs.objections())
