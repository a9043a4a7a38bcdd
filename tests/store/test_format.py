"""Format 1 is released: its stores must open for ever, and programs that read them must keep working.

format_1.zip is such a store, made from `examples.small_problem` and `append_draws`. Never make it again.
It has a measured beam, but made-up states and WCS; test_released.py has real runs.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pcatde_dist.sampler.registry import variables
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from tests.store.examples import append_draws, small_problem

KEPT = ("node_type", "dimension_names", "data_type", "codecs", "chunk_key_encoding", "fill_value")


@pytest.fixture
def released(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        archive.extractall(tmp_path / "released")
    return tmp_path / "released"


def root_of(path):
    return json.loads((path / "zarr.json").read_text())


def test_a_released_store_opens(released):
    store = open_store(released)
    assert (store.chains, store.draws, store.warmup_draws, store.progress) == (2, 3, 0, {"outcome": "done"})
    assert store.tree["posterior/n_sources"].values.tolist() == [[3, 1, 0], [0, 4, 4]]
    assert [len(each.catalog.x) for each in store.catalogs()] == store.tree[
        "posterior/n_sources"
    ].values.ravel().tolist()
    problem = store.problem
    assert [band.name for band in problem.bands] == ["PSW", "PLW"] and np.isnan(problem.bands[0].image[2, 3])
    assert problem.bands[0].beam.fwhm == pytest.approx(3) and problem.bands[1].beam.samples[1, 2] == 0.4
    assert (problem.sources.min_flux, problem.sources.slope, problem.fourier.order) == (3, 2.5, 1)
    assert problem.templates[0].images["PLW"].shape == (4, 6) and problem.templates[0].prior_sd == np.inf


def test_a_new_store_holds_all_that_the_released_one_does(released, tmp_path):
    with StoreWriter(tmp_path / "new") as writer:
        writer.create(small_problem(), variables(small_problem()), {}, 2)
        append_draws(writer, small_problem(), 0, 3)
        writer.commit()
    old, new = root_of(released), root_of(tmp_path / "new")
    assert new["attributes"]["format_version"] == 2 and old["attributes"].keys() <= new["attributes"].keys()
    for path, before in old["consolidated_metadata"]["metadata"].items():
        if path == "observed_data/inferred":  # which is left out where it is empty
            continue
        after = new["consolidated_metadata"]["metadata"][path]
        assert {key: after.get(key) for key in KEPT} == {key: before.get(key) for key in KEPT}, path
        assert before["attributes"].keys() <= after["attributes"].keys(), path
        assert before["attributes"].get("units") == after["attributes"].get("units"), path
