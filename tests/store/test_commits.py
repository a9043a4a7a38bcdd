"""What a reader sees, whatever happens to the writer or the files."""

import errno
import itertools
import json
import shutil
import threading

import numpy as np
import pytest
import xarray as xr

from pcatde_dist.errors import InputError, PcatdeError
from pcatde_dist.sampler.registry import variables
from pcatde_dist.store import layout
from pcatde_dist.store.files import Folder
from pcatde_dist.store.reader import open_store
from pcatde_dist.store.writer import StoreWriter
from tests.store.examples import append_draws, small_problem

PROBLEM = small_problem()


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setitem(layout.CHUNK_ROWS, "draw", 8)
    monkeypatch.setitem(layout.CHUNK_ROWS, "source", 16)


def commit(writer, first, draws=5):
    appended = append_draws(writer, PROBLEM, first, draws)
    writer.commit([{"draw": np.array(first + draws), "x": np.ones((first, 2))}] * 2, {"at": first + draws})
    return appended


@pytest.fixture
def path(tmp_path):
    with StoreWriter(tmp_path / "run.zarr") as writer:
        writer.create(PROBLEM, variables(PROBLEM), {}, 2)
        commit(writer, 0)
    return tmp_path / "run.zarr"


def test_draws_catalogues_and_states_come_back(tmp_path):
    with StoreWriter(tmp_path) as writer:
        writer.create(PROBLEM, variables(PROBLEM), {}, 2)
        parts = [commit(writer, first) for first in (0, 5, 10)]
    store = open_store(tmp_path)
    flux = np.concatenate([values["total_flux"] for values, _ in parts], 1)
    np.testing.assert_array_equal(store.tree["posterior/total_flux"], flux)
    found = list(store.catalogs(chain=1))
    assert [each.draw for each in found] == list(range(15))
    for each, written in zip(found, (c for _, catalogs in parts for c in catalogs[1]), strict=True):
        np.testing.assert_equal(tuple(each.catalog), tuple(written))
    assert [each[:2] for each in store.catalogs(limit=7)] == [(k, d) for k in (0, 1) for d in (0, 5, 10)]
    assert store.catalog_draws(7).tolist() == [0, 5, 10]
    np.testing.assert_equal(store.states(), [{"draw": 15, "x": np.ones((10, 2))}] * 2)
    assert store.progress == {"at": 15}


def test_plain_xarray_trusts_nothing_but_the_root(path):
    for document in list(path.glob("*/**/zarr.json")):
        document.rename(document.with_name(".half-written.partial"))
    assert xr.open_datatree(path, engine="zarr").load()["posterior"].sizes["draw"] == 5


def test_a_reader_keeps_its_commit_while_the_writer_goes_on(path):
    ours, plain = open_store(path), xr.open_datatree(path, engine="zarr")
    before = ours.array("posterior/background")[:]
    with StoreWriter(path) as writer:
        for first in (5, 10, 15):
            commit(writer, first)
    ours.verify()
    for tree in (ours.tree, plain):
        np.testing.assert_array_equal(tree.load()["posterior/background"], before)


@pytest.mark.parametrize("allowed", [0, 9, 30, "all but the root", "up to the root"])
def test_a_full_disk_leaves_one_whole_commit_to_go_on_from(path, tmp_path, monkeypatch, allowed):
    move, count, published = Folder.move, itertools.count(), []

    def fills_up(self, source, key):
        if isinstance(allowed, int):
            full = next(count) >= allowed
        else:
            full = key == "zarr.json" if allowed == "all but the root" else bool(published)
        if full and not key.startswith(".lease"):
            raise OSError(errno.ENOSPC, "No space left on device")
        move(self, source, key)
        published.extend([key] * (key == "zarr.json"))

    clean = shutil.copytree(path, tmp_path / "clean")
    with StoreWriter(path) as writer, monkeypatch.context() as patch:
        patch.setattr(Folder, "move", fills_up)
        with pytest.raises(PcatdeError, match="No space left on device"):
            commit(writer, 5)
        with pytest.raises(PcatdeError, match="opened again"):
            writer.commit()
    store = open_store(path)
    assert store.draws == store.states()[0]["draw"] == (10 if published else 5)
    for target, start in ((path, store.draws), (clean, 5)):
        with StoreWriter(target) as writer:
            for first in range(start, 15, 5):
                commit(writer, first)
    for group in ("posterior", "catalog/chain_1"):
        xr.testing.assert_equal(
            xr.open_zarr(path / group, consolidated=False), xr.open_zarr(clean, group=group)
        )


def test_files_that_find_no_room_are_not_left_staged(path, monkeypatch):
    write, count = Folder.write, itertools.count()

    def fills_up(self, key, content):
        write(self, key, content)
        if next(count) > 9:
            raise OSError(errno.ENOSPC, "No space left on device")

    with StoreWriter(path) as writer, monkeypatch.context() as patch:
        patch.setattr(Folder, "write", fills_up)
        with pytest.raises(PcatdeError, match="No space left on device"):
            commit(writer, 5)
    assert open_store(path).draws == 5 and not list((path / ".lease/staged").iterdir())


@pytest.mark.parametrize("group", ["catalog", "observed_data"])
def test_files_are_read_several_at_a_time(path, monkeypatch, group):
    read, count, together = Folder.read, itertools.count(), threading.Barrier(4, timeout=20)

    def waits_for_others(self, key):
        if key.startswith(group) and next(count) < together.parties:
            together.wait()
        return read(self, key)

    monkeypatch.setattr(Folder, "read", waits_for_others)
    assert len(open_store(path).problem.bands) == 2 and next(count) > together.parties


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(b""), flip_a_bit])
def test_a_damaged_chunk_is_an_error(path, harm):
    for key in ("posterior/n_sources/c.0.0", "observed_data/bands/PSW/image/c.0.0"):
        harm(path / key)
    with pytest.raises(InputError, match=r"damaged: posterior/n_sources/c\.0\.0"):
        open_store(path)
    store = open_store(path, verify=False)
    with pytest.raises(InputError, match="damaged"):
        store.tree["posterior/n_sources"].load()
    with pytest.raises(InputError, match="damaged: observed_data"):
        _ = store.problem


def test_other_programs_see_no_zeros_for_a_lost_chunk(path):
    for key in ("n_sources/c.0.0", "background/c.0.0.0"):
        (path / "posterior" / key).unlink()
    posterior = xr.open_zarr(path, group="posterior")
    assert (posterior["n_sources"] == -1).all() and posterior["background"].isnull().all()


def test_a_copy_taken_in_the_middle_of_a_run_is_found_out(path):
    chunk = path / "posterior/background/c.0.0.0"
    old = chunk.read_bytes()
    with StoreWriter(path) as writer:
        commit(writer, 5, draws=2)
    chunk.write_bytes(old)
    with pytest.raises(InputError, match="posterior/background does not hold the draws"):
        open_store(path)


def test_a_checkpoint_from_another_commit_is_an_error(path):
    store = open_store(path)
    with StoreWriter(path) as writer:
        commit(writer, 5), commit(writer, 10)
    with pytest.raises(InputError, match="does not belong"):
        store.states()


def test_a_newer_format_is_refused(path):
    root = json.loads((path / "zarr.json").read_text())
    root["attributes"]["format_version"] = 3
    (path / "zarr.json").write_text(json.dumps(root))
    for opener in (open_store, StoreWriter):
        with pytest.raises(InputError, match="format 3"):
            opener(path)


def test_nothing_that_exists_is_overwritten(path, tmp_path):
    with StoreWriter(path) as writer, pytest.raises(InputError, match="already holds a run"):
        writer.create(PROBLEM, variables(PROBLEM), {}, 2)
    (path / "zarr.json").unlink()
    (tmp_path / "notes.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    for place in (path, tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match=place.name):
            StoreWriter(place)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_store_that_was_killed_at_birth_starts_again(tmp_path, monkeypatch):
    with StoreWriter(tmp_path) as writer, monkeypatch.context() as patch:
        patch.setattr(writer, "commit", lambda: writer._lease.write(writer._draft._chunks))
        writer.create(PROBLEM, variables(PROBLEM), {}, 3)
    with pytest.raises(InputError, match="no commit yet"):
        open_store(tmp_path)
    with StoreWriter(tmp_path) as writer:
        writer.create(PROBLEM, variables(PROBLEM), {}, 2)
        commit(writer, 0)
    assert open_store(tmp_path).tree["posterior"].sizes["chain"] == 2
