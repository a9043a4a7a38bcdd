"""The usual colours keep their width in a field that holds many rare ones."""

import numpy as np
from astropy.table import Table

from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.sampler.chain import Sampler


def test_sixteen_red_galaxies_are_rare_and_leave_the_usual_colours_narrow(tmp_path):
    rng = np.random.default_rng(4)
    x, y = 20 * (np.indices((4, 4)).reshape(2, -1) + rng.uniform(0.3, 0.7, (2, 16)))
    flux = rng.uniform(40, 70, 16)
    fluxes = {"flux_PSW": flux * rng.uniform(0.02, 0.15, 16), "flux_PMW": flux / 2, "flux_PLW": flux}
    Table({"x": x, "y": y} | fluxes).write(listed := tmp_path / "red.ecsv")
    galaxies = {"catalog": listed, "flux_unit": "mJy", "counts": "bethermin2012"}
    recipe = {"seed": 4, "size": "8 arcmin", "noise": "2 mJy/beam", "galaxies": galaxies}
    sampler = Sampler(build_problem(make_mock(load_settings({"mock": recipe})).settings).problem)
    _, (values, _) = sampler.advance(sampler.start(1, 0), 80)
    # Usual colours that reached the red galaxies would scatter by 0.4 dex at 500 um.
    assert values["color_dex"][40:, 1].mean() < 0.3
    assert values["rare_share"][40:].mean() > 0.25
