"""Fills the kernel cache from a process of its own, since LLVM never gives its memory back."""

import os
import platform
import subprocess
import sys

import numpy as np
from filelock import FileLock

from pcatde_dist.maps.band import Band
from pcatde_dist.maps.beam import GaussianBeam
from pcatde_dist.model.fourier import View
from pcatde_dist.model.problem import Domain, Inferred, Problem, SourcePrior
from pcatde_dist.sampler.accelerate import CACHE_FOLDER
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.linear.gridding import GriddedBasis


def precompile() -> None:
    """One caller compiles while the others wait. Machines that share the cache may differ in processor."""
    done = CACHE_FOLDER / f"{platform.node()}.done"
    if done.exists():
        return
    with FileLock(CACHE_FOLDER / "lock"):
        if not done.exists():
            environment = os.environ | {"PCATDE_CACHE_DIR": str(CACHE_FOLDER.parent)}
            subprocess.run([sys.executable, "-P", "-m", __name__], env=environment, check=True)
            done.touch()


if __name__ == "__main__":
    band = Band("blank", np.zeros((4, 4)), np.ones((4, 4)), GaussianBeam.circular(2))
    prior, inferred = SourcePrior(min_flux=1.0, slope=2.0, penalty=1.0), Inferred(slope=True)
    sampler = Sampler(Problem((band,), Domain(band.usable, 0), prior, inferred=inferred))
    sampler.advance(sampler.start(0, 0), 1)
    basis = GriddedBasis(View(band, band.image.shape, 1))
    basis.render(basis.project(band.image))
