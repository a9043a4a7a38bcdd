"""The tutorial and the docstrings' examples run, on a smaller mock and with a few draws."""

import doctest
import re
import shutil
from functools import partial
from pathlib import Path

import matplotlib
from astropy.table import Table

import pcatde_dist

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
SHORT = {"run.chains": 2, "run.burn_in": 4, "run.draws": 8}


def test_the_tutorial_and_the_examples(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    examples = [
        example.source
        for name in ("check", "status", "resume", "condense", "report", "open_run", "open_store", "RunResult")
        for example in doctest.DocTestParser().get_examples(getattr(pcatde_dist, name).__doc__)
    ]
    monkeypatch.setitem(vars(pcatde_dist), "run", partial(pcatde_dist.run, overrides=SHORT, quiet=True))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL):
        exec(block.replace("5 arcmin", "3 arcmin"), names)
    assert len(Table.read("catalog.vot")) >= len(names["secure"]) > 0
    assert names["rows"]["flux_PSW"][0] > names["rows"]["true_flux"][0] / 2

    for path in names["maps"]:
        shutil.copy(path, tmp_path)
    for source in examples:
        exec(source, names)
    assert Path("inputs.png").exists() and names["cloud"].mean.shape == (30, 30)
