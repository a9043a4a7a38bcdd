"""What a node makes of its machine."""

import shutil
import socket
import stat
from pathlib import Path

import psutil
import pytest

from pcatde_dist.api.node import keep_node
from pcatde_dist.ensemble import actor
from pcatde_dist.ensemble.hosting import Node, usable_cores
from pcatde_dist.errors import InputError, PcatdeError

V1 = {"cpu.cfs_quota_us": "250000\n", "cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "folder", "files", "cores"),
    [
        ("0::/", "", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/job/step", "job", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/job", "job", {"cpu.max": "max 100000\n"}, 64),
        ("4:memory:/job\n3:cpu,cpuacct:/job", "cpu,cpuacct/job", V1, 3),
        ("3:cpu,cpuacct:/docker/1f", "cpu,cpuacct", V1, 3),  # a container sees its own group as the root
        ("1:cpu:/", "cpu", V1 | {"cpu.cfs_quota_us": "-1\n"}, 64),
    ],
)
def test_a_quota_limits_the_cores(tmp_path, monkeypatch, groups, folder, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    contents = {f"sys/fs/cgroup/{folder}/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_a_full_temporary_folder_is_named(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=4096)
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage)
    with pytest.raises(PcatdeError, match=r"temporary folder .* is full.*TMPDIR"):
        Node({})


def test_rays_files_are_private():
    with Node({"RAY_AUTH_TOKEN": "7" * 64}, num_cpus=0) as node:
        node.head_address()
        words = (word for each in psutil.Process(node.process.pid).children() for word in each.cmdline())
        folder = Path(next(word for word in words if word.startswith("--temp_dir=")).split("=")[1])
        assert any(stat.S_IMODE(each.stat().st_mode) == 0o700 for each in (folder, folder.parent))


def test_a_head_whose_name_stands_for_loopback_is_refused(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname", lambda _: "127.0.0.1")
    with pytest.raises(InputError, match="no other node can reach"):
        keep_node(head="node17:0")


@pytest.mark.parametrize("name", ["model/band.py", "model/beam.py", "ensemble/tasks.py", "sampler/chain.py"])
def test_any_change_to_the_source_is_other_software(monkeypatch, name):
    before, read = actor.software.__wrapped__(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(name))
    assert actor.software.__wrapped__() != before
