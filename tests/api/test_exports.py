"""The package's public names, and its settings as Python gives them."""

import ast
import inspect
import subprocess
import sys

import pytest
from astropy import units as u

import pcatde_dist
from tests.campaigns.examples import write_map


def test_a_type_checker_sees_the_names_that_a_program_does():
    (static,) = [node for node in ast.parse(inspect.getsource(pcatde_dist)).body if isinstance(node, ast.If)][
        :1
    ]
    modules = {each.name: node.module for node in static.body[:-1] for each in node.names}
    assert modules == {name: getattr(pcatde_dist, name).__module__ for name in pcatde_dist.__all__}
    assert set(dir(pcatde_dist)) == {*modules, "__version__"}


@pytest.mark.parametrize("name", [name for name in pcatde_dist.__all__ if name.islower()])
def test_a_docstring_has_every_parameter_and_an_example(name):
    text = inspect.getdoc(function := getattr(pcatde_dist, name))
    described = [line.split()[0].lstrip("*") for line in text.split("\n\nReturns")[0].splitlines() if line]
    assert set(inspect.signature(function).parameters) <= set(described) and ">>> " in text


def test_the_help_loads_no_large_library():
    code = "import sys, pcatde_dist.cli.main; sys.exit(bool({'numpy', 'ray', 'astropy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_settings_may_be_texts_a_mapping_or_keywords(tmp_path):
    path = write_map(tmp_path / "map.fits")
    ways = [
        pcatde_dist.check(path, ["run.chains=3", "sources.min_flux=9 mJy"]),
        pcatde_dist.check(path, {"run.chains": 3, "sources": {"min_flux": "9 mJy"}}),
        pcatde_dist.check(path, {"run.chains": 5}, run={"chains": 3}, sources={"min_flux": 9 * u.mJy}),
    ]
    assert [(each.settings.run.chains, each.problem.sources.min_flux) for each in ways] == [(3, 9)] * 3
    with pytest.raises(pcatde_dist.InputError, match="region"):
        pcatde_dist.check(path, regoin={"size": "1 arcmin"})
