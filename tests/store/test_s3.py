"""Against a server on loopback that speaks the S3 protocol."""

import numpy as np
import pytest

from pcatde_dist.errors import InputError
from pcatde_dist.store import lease
from pcatde_dist.store.bucket import Bucket
from pcatde_dist.store.files import files_at
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from tests.ensemble import toy
from tests.store.test_lease import stall_and_take_over
from verification.faults.compare import draws_of
from verification.faults.freezes import run_with_freezes
from verification.faults.s3 import s3_server


@pytest.fixture(scope="module", autouse=True)
def bucket():
    with s3_server() as address:
        yield address


def test_a_run_stops_and_resumes_with_the_draws_of_a_folder(tmp_path, monkeypatch):
    toy.tune_with_toy(monkeypatch)
    settings = {"chains": 2, "burn_in": 10, "draws": 30}
    toy.work(
        toy.coordinator("s3://runs/a/run.zarr", **settings), until=lambda run: run.monitor.draws > 5
    ).stop("halt")
    for place in ("s3://runs/a/run.zarr", tmp_path):
        toy.work(toy.coordinator(place, **settings))
    remote = open_store("s3://runs/a/run.zarr/")
    np.testing.assert_equal(draws_of(remote), draws_of(open_store(tmp_path)))
    assert remote.tree["posterior"].sizes["draw"] == 30
    remote.files.delete("posterior/n_sources/c.0.0")
    with pytest.raises(InputError, match="is missing"):
        open_store(remote.location)


def test_one_writer_at_a_time(monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY", 0.1)
    with StoreWriter("s3://runs/b"), pytest.raises(InputError, match="another run"):
        StoreWriter("s3://runs/b")
    StoreWriter("s3://runs/b").close()
    files = files_at("s3://runs/b")
    assert [files.create("key", content) for content in (b"first", b"second")] == [True, False]


def test_a_frozen_writer_damages_nothing(bucket):
    tally, faults = run_with_freezes(bucket, 2, seed=0)
    assert (tally["freezes"], faults) == (2, [])


@pytest.mark.parametrize("key", ["posterior/n_sources/c.0.0", "zarr.json"])
def test_a_write_that_was_about_to_land_is_fenced_off(key, monkeypatch):
    monkeypatch.setattr(Bucket, "move_lag", 0)
    stall_and_take_over(f"s3://runs/stalled/{key}.zarr", Bucket, key, monkeypatch)


def test_other_objects_are_left_alone():
    files_at("s3://runs/c").write("paper/draft.tex", b"mine")
    with pytest.raises(InputError, match="not a pcatde store"):
        StoreWriter("s3://runs/c")


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(InputError, match="no store at s3://runs/typo"):
        open_store("s3://runs/typo")
    with pytest.raises(InputError, match=r"cannot write s3://absent/run.*NoSuchBucket"):
        StoreWriter("s3://absent/run")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(InputError, match="set AWS_ACCESS_KEY_ID and"):
        files_at("s3://runs/d")
