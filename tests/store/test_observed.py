import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from pcatde_dist.errors import InputError
from pcatde_dist.model.problem import KnownSources
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store import schema
from pcatde_dist.store.observed import differences, fingerprint
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from tests.store.examples import small_problem


def stored(path, problem):
    with StoreWriter(path) as writer:
        writer.create(problem, variables(problem), {}, 1)
    return open_store(path)


@pytest.mark.parametrize("names", [("PSW", "PLW"), ("g", "G"), ("../up", "__x"), ("draw", "250")])
def test_the_problem_comes_back_bit_for_bit(tmp_path, names):
    problem = small_problem(names)
    assert fingerprint(stored(tmp_path / "run", problem).problem) == fingerprint(problem)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    xr.open_datatree(tmp_path / "run", engine="zarr").load()


def test_known_sources_and_inferred_priors_come_back(tmp_path):
    base, pair = small_problem(), np.array([1.0, np.nan])
    problem = dataclasses.replace(
        base,
        sources=dataclasses.replace(base.sources, breaks=(np.float64(10),), later_slopes=(3.0,)),
        known=KnownSources(("M 31/core", "β And"), pair, pair, pair, pair, pair),
        inferred={"slope": (), "color_dex": ("PLW",)},
    )
    store = stored(tmp_path, problem)
    assert fingerprint(store.problem) == fingerprint(problem) and store.problem.inferred == problem.inferred
    assert store.tree["observed_data/sources"].attrs["breaks"] == [10]


def test_differences_are_named_but_rounding_is_not():
    problem = small_problem()
    first, second = problem.bands

    def changed(factor):
        return dataclasses.replace(
            problem, bands=(first, dataclasses.replace(second, image=second.image * factor))
        )

    assert differences(problem, changed(1 + 1e-13)) == []
    assert differences(problem, changed(1 + 1e-6)) == ["bands.PLW.image"]
    other = dataclasses.replace(problem, fourier=None, background_sd=2.0, bands=(first,))
    assert differences(problem, other) == ["bands", "fourier", "background_sd (inf in the store, 2 now)"]
    assert differences(problem, dataclasses.replace(problem, inferred={"slope": ()})) == ["inferred.slope"]


def records_in(kind):
    if isinstance(kind, schema.Record):
        yield kind
    parts = [
        *getattr(kind, "fields", {}).values(),
        *getattr(kind, "records", ()),
        getattr(kind, "kind", None),
    ]
    for part in filter(None, parts):
        yield from records_in(part)


def test_every_field_is_stored_and_no_class_is_named(tmp_path):
    stored(tmp_path, small_problem())
    metadata = (tmp_path / "zarr.json").read_text()
    for record in records_in(schema.PROBLEM):
        assert set(record.attributes.values()) == {field.name for field in dataclasses.fields(record.cls)}
        assert f'"{record.cls.__name__}' not in metadata


def test_a_class_may_rename_a_field_that_stores_hold():
    record = schema.Record(SimpleNamespace, {"old": "new"}, old=schema.PLAIN)
    assert record.document(SimpleNamespace(new=1)) == {"old": 1} and record.build({"old": 1}).new == 1


def rewrite_recipe(path, change):
    root = json.loads((path / "zarr.json").read_text())
    attributes = root["consolidated_metadata"]["metadata"]["observed_data"]["attributes"]
    change(recipe := json.loads(attributes["recipe"]))
    attributes["recipe"] = json.dumps(recipe)
    (path / "zarr.json").write_text(json.dumps(root))


def test_a_field_that_an_older_store_lacks_takes_its_default(tmp_path):
    stored(tmp_path, dataclasses.replace(small_problem(), background_sd=2.0))
    rewrite_recipe(tmp_path, lambda recipe: recipe.pop("background_sd"))
    assert open_store(tmp_path).problem.background_sd == np.inf


@pytest.mark.parametrize(
    "change", [lambda r: r.update(lensing=1), lambda r: r["bands"][0]["beam"].update(wings=1)]
)
def test_an_unknown_part_of_the_model_is_refused(tmp_path, change):
    stored(tmp_path, small_problem())
    rewrite_recipe(tmp_path, change)
    with pytest.raises(InputError, match="newer version"):
        _ = open_store(tmp_path).problem
