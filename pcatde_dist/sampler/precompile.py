"""Fills the kernel cache from a process of its own, since LLVM never gives its memory back."""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from pcatde_dist.maps.band import Band
from pcatde_dist.maps.beam import GaussianBeam
from pcatde_dist.model.fourier import View
from pcatde_dist.model.problem import Domain, Inferred, Problem, SourcePrior
from pcatde_dist.sampler.accelerate import CACHE_FOLDER
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.linear.gridding import GriddedBasis

LONGEST_WAIT = 300.0  # s; on NFS, a dead machine's lock may stay


def precompile() -> None:
    """One caller compiles while the others wait."""
    done = CACHE_FOLDER / "done"
    if done.exists():
        return
    with _turn_at(CACHE_FOLDER / "lock"):
        if not done.exists():
            environment = os.environ | {"PCATDE_CACHE_DIR": str(CACHE_FOLDER.parent)}
            subprocess.run([sys.executable, "-P", "-m", __name__], env=environment, check=True)
            with suppress(OSError):
                done.touch()


@contextmanager
def _turn_at(path: Path) -> Iterator[None]:
    """The lock only saves work, so where it cannot be had, the caller goes on without."""
    deadline = time.monotonic() + LONGEST_WAIT
    with ExitStack() as stack:
        with suppress(OSError):
            file = stack.enter_context(path.open("a"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.1)
        yield


if __name__ == "__main__":
    band = Band("blank", np.zeros((4, 4)), np.ones((4, 4)), GaussianBeam.circular(2))
    prior, inferred = SourcePrior(min_flux=1.0, slope=2.0, penalty=1.0), Inferred(slope=True)
    sampler = Sampler(Problem((band,), Domain(band.usable, 0), prior, inferred=inferred))
    sampler.advance(sampler.start(0, 0), 1)
    basis = GriddedBasis(View(band, band.image.shape, 1))
    basis.render(basis.project(band.image))
