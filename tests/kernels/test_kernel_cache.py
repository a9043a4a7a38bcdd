"""The cache of compiled kernels only saves time, so no fault in it may stop a run."""

import errno
import fcntl
import subprocess
import sys
from pathlib import Path

import pytest

from pcatde_dist.kernels import accelerate, cache
from pcatde_dist.sampler import precompile


def double(value):
    return 2 * value


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_truncated_file_is_made_again(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(cache, "CACHE_FOLDER", tmp_path)
    accelerate.kernel(double)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    for hits in (0, 1):
        again = accelerate.kernel(double)
        assert again(4) == 8 and again.dispatcher.stats.cache_hits.total() == hits


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EWOULDBLOCK])
def test_a_lock_that_cannot_be_had_is_done_without(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "no lock")

    compilations = []
    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(precompile, "CACHE_FOLDER", tmp_path)
    monkeypatch.setattr(precompile, "LONGEST_WAIT", 0.2)
    monkeypatch.setattr(precompile.subprocess, "run", lambda *words, **_: compilations.append(words))
    precompile.precompile()
    precompile.precompile()
    assert len(compilations) == 1


WORKER = """
import gc, pickle
from pcatde_dist.kernels.accelerate import Compiled
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.precompile import call_every_kernel
from pcatde_dist.sampler.registry import variables
from verification.calibration import blank
from verification.problems import with_fourier

def as_ray_sends(value):
    buffers = []
    pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])  # read-only

def compiled():
    kernels = (each.dispatcher for each in gc.get_objects() if isinstance(each, Compiled) and each.cached)
    return {kernel: len(kernel.signatures) for kernel in kernels}

call_every_kernel()
before = compiled()
assert len(before) > 10 and all(before.values()), before
variables(problem := with_fourier(blank(), order=18))
sampler = Sampler(as_ray_sends(problem))
sampler.advance(as_ray_sends(sampler.start(0, 0)), 1)
assert compiled() == before, compiled().items() - before.items()
"""


def test_no_kernel_is_left_for_a_worker_to_compile():
    subprocess.run([sys.executable, "-c", WORKER], check=True, cwd=Path(__file__).parents[2])
