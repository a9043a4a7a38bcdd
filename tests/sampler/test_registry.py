import subprocess
import sys
from pathlib import Path


def test_a_coordinator_reads_the_declarations_without_numba():
    program = """
import sys
import pcatde_dist.api.single
from pcatde_dist.sampler.registry import variables
from tests.store.examples import small_problem
assert "n_sources" in variables(small_problem()) and "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])
