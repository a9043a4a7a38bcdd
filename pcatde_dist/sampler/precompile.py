"""Fills the kernel cache from a process of its own, since LLVM never gives its memory back."""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcatde_dist.kernels.cache import CACHE_FOLDER
from pcatde_dist.model.band import Band
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.fourier import View
from pcatde_dist.model.lattice import Lattice
from pcatde_dist.model.problem import Domain, FieldPrior, KnownSources, Problem, ResolvedPrior, SourcePrior
from pcatde_dist.model.state import Shaped
from pcatde_dist.render.gridding import GriddedBasis
from pcatde_dist.sampler.chain import Sampler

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


def call_every_kernel() -> None:
    """On a strip that is long enough for several blocks, with each kind of hyperparameter inferred."""
    bands = tuple(
        Band(name, np.zeros((4, 400)), np.ones((4, 400)), GaussianBeam.circular(2)) for name in "ab"
    )
    one, blank = np.ones(1), np.full(1, np.nan)
    known = KnownSources(("one",), one, one, one, blank, blank)
    problem = Problem(
        bands,
        Domain(bands[0].usable, 0),
        SourcePrior(min_flux=1.0, slope=2.0, penalty=1.0, color_mean=one, color_covariance=np.eye(1)),
        known=known,
        inferred={"slope": (), "color_ratio": ("b",), "color_dex": ("b",)},
    )
    sampler = Sampler(problem)
    sampler.advance(sampler.start(0, 0), 1)
    fields = FieldPrior(Lattice.covering(bands, 0), np.ones(2), faint=True)
    resolved = ResolvedPrior(problem.domain, np.array([1.0, 2.0]), one, np.ones(2))
    listed = replace(known, follows_listing=True)
    sampler = Sampler(replace(problem, known=listed, fields=fields, resolved=resolved))
    wide = Shaped(200 * one, one, np.full((1, 2), 20.0), np.zeros(1, np.int32), np.array([[0.3, 0, 0]]))
    state = sampler.pilot(0, None)
    sampler.advance(state | Shaped.joined(Shaped.of(state), wide).as_state(), 1)
    basis = GriddedBasis(View(bands[0], bands[0].image.shape, 1))
    basis.render(basis.project(bands[0].image))


if __name__ == "__main__":
    call_every_kernel()
