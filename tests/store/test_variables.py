"""A store that meets a sampler with other moves and more variables."""

from dataclasses import replace

import numpy as np
import xarray as xr

from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from pcatde_dist.variables import Variable
from tests.store.examples import append_draws, random_values, small_problem


def test_labels_are_matched_and_new_variables_are_added(tmp_path):
    problem = small_problem()
    with StoreWriter(tmp_path) as writer:
        writer.create(problem, declared := variables(problem), {}, 2)
        append_draws(writer, problem, 0, 3)
        writer.commit()
    later = declared | {
        "acceptance": replace(declared["acceptance"], labels={"move": ["jump", "pair", "single"]}),
        "jumps": Variable("headline", "1", "Jumps", {"band": problem.band_names, "way": ["up"]}, "int32"),
    }
    values = random_values(problem, np.random.default_rng(0), 2, 1)
    values |= {"acceptance": np.tile([0.125, 0.25, 0.5], (2, 1, 1)), "jumps": np.full((2, 1, 2, 1), 7)}
    with StoreWriter(tmp_path) as writer:
        writer.expect(later)
        assert "jumps" not in open_store(tmp_path).variables
        writer.append(values)
        writer.commit()
    assert open_store(tmp_path).variables["jumps"] == replace(
        later["jumps"], role="detail", is_monitored=False
    )
    tree = xr.open_datatree(tmp_path, engine="zarr")
    assert tree["posterior/jumps"].sel(chain=1, band="PLW", way="up").values.tolist() == [-1, -1, -1, 7]
    assert tree["warmup_posterior/jumps"].shape == (2, 0, 2, 1)
    assert tree["sample_stats/acceptance"][0, -1].to_series().dropna().to_dict() == {
        "single": 0.5,
        "pair": 0.25,
    }
