"""No command replaces an input, or a file that it cannot tell is its own, unless it is told to."""

import shutil

import pytest
from PIL import Image
from typer.testing import CliRunner

import pcatde_dist
from pcatde_dist.analysis.report.page import Page
from pcatde_dist.cli.main import app
from pcatde_dist.errors import InputError
from tests.analysis.examples import make_store, plain_problem
from tests.campaigns.examples import lay_out, write_map


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    campaign = lay_out(folder / "campaign", a="real")
    store = make_store(campaign.member_location("a"), plain_problem(), chains=2, draws=50)
    return {"store": store, "campaign": campaign.location, "map": write_map(folder / "map.fits")}


@pytest.fixture(autouse=True)
def quick_pages(monkeypatch):
    for module, name in (("report", "run_report"), ("pool", "pooled_report")):
        monkeypatch.setattr(f"pcatde_dist.api.{module}.{name}", lambda _: Page("a title"))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((f"a.{ending}", "condense {store} -o {path}") for ending in ("fits", "ecsv", "vot", "reg", "csv")),
        ("maps.fits", "condense {store} -o {folder}/a.reg --maps {path}"),
        ("index.html", "report {store} -o {path}"),
        *((f"paper.{ending}", "check {map} -o {path}") for ending in ("pdf", "png", "svg")),
        *((name, "pool {campaign} -o {folder}") for name in ("report.html", "pooled.ecsv")),
    ],
)
def test_only_our_own_unchanged_file_is_replaced(inputs, tmp_path, name, command):
    path = tmp_path / name

    def attempt(*more):
        words = [word.format(path=path, folder=tmp_path, **inputs) for word in command.split()]
        return CliRunner().invoke(app, [*words, *more]).exception

    def assert_kept(content):
        path.write_bytes(content)
        assert "--overwrite" in str(attempt()) and path.read_bytes() == content

    assert_kept(b"somebody's work")
    assert attempt("--overwrite") is None
    ours = path.read_bytes()
    if name.endswith(".png"):
        with Image.open(path) as picture:
            picture.verify()
    assert (attempt() is None) == (not name.endswith(".csv"))
    assert_kept(ours + b"\n# and a line of my own\n")
    assert not list(tmp_path.glob(".*"))


def test_our_own_catalogue_is_kept_where_it_is_the_runs_input(inputs, tmp_path):
    folder = tmp_path / "field"
    pcatde_dist.condense(inputs["store"], folder / "known.fits", maps=folder / "maps.fits")
    settings = {"known": {"table": f"{folder}/known.fits"}, "bands": [{"image": [f"{folder}/maps.fits[3]"]}]}
    store = make_store(tmp_path / "run.zarr", plain_problem(), draws=10, settings=settings)
    (tmp_path / "link").symlink_to(folder)
    with pytest.raises(InputError, match="is an input of this run"):
        pcatde_dist.open_run(store).write_maps(tmp_path / "link/maps.fits")
    moved = shutil.move(folder, tmp_path / "moved")
    with pytest.raises(InputError, match="is an input of this run"):
        pcatde_dist.condense(store, moved / "known.fits")
    pcatde_dist.condense(store, moved / "known.fits", overwrite=True)


def test_a_foreign_tree_is_kept(inputs, tmp_path):
    (tmp_path / "pooled.zarr/mine").mkdir(parents=True)
    with pytest.raises(InputError, match="--overwrite"):
        pcatde_dist.pool(inputs["campaign"], output=tmp_path)
    assert (tmp_path / "pooled.zarr/mine").exists()
