import subprocess
import sys

import pytest
from matplotlib.image import imread

import pcatde_dist
from pcatde_dist.api.preview import draw_inputs
from tests.maps.skies import CENTER, array_band, make_wcs, plane, prepare, sky, write


def pcatde_check(*arguments, cwd):
    program = "from pcatde_dist.cli.main import main; main()"
    command = [sys.executable, "-c", program, "check", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_check_says_what_it_understood_and_draws_it(tmp_path):
    image, error = sky()
    write(
        tmp_path / "map.fits", plane(image, "image"), plane(error, "error"), INSTRUME="SPIRE", DETECTOR="PSW"
    )
    done = pcatde_check("map.fits", "--set", "sources.slope=3", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for part in (
        "map.fits[image]",
        "[error]",
        "SPIRE's at 250 um",
        "720 usable",
        "min_flux =",
        "expected cost",
    ):
        assert part.lower() in done.stdout.lower()
    assert "slope =" not in done.stdout
    assert imread(tmp_path / "pcatde-check.png").std() > 0.1


def test_bad_input_is_one_line_and_status_two(tmp_path):
    write(tmp_path / "map.fits", plane(sky()[0], unit=None))
    done = pcatde_check("map.fits", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "bands.0.unit" in done.stderr


def test_the_picture_has_a_panel_for_everything():
    second = array_band("B", wcs=make_wcs(rotation=70))
    template = {"name": "sz", "profile": "beta", "center": CENTER, "size": "30 arcsec", "bands": ["B"]}
    figure = draw_inputs(prepare(array_band(), second, templates=[template]).problem)
    titles = [axes.get_title().split(",")[0] for axes in figure.axes if axes.get_title()]
    assert titles == ["A", "A error", "beam", "B", "B error", "beam", "template sz_B"]


def test_the_picture_never_lands_on_a_map(tmp_path):
    with pytest.raises(pcatde_dist.InputError, match=r"\.png"):
        pcatde_dist.check({"bands": [array_band()]}, output=tmp_path / "map.fits")


def test_loading_imports_nothing_heavy(tmp_path):
    path = write(tmp_path / "PSW.fits", plane(sky()[0]))
    program = "import sys, pcatde_dist; pcatde_dist.check(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True)
    assert not {"reproject", "regions", "matplotlib", "numba", "ray"} & set(done.stdout.split())


def test_a_name_that_the_locale_cannot_show_is_still_printed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    write(tmp_path / "größe.fits", plane(sky()[0]), INSTRUME="SPIRE", DETECTOR="PSW")
    done = pcatde_check("größe.fits", "--no-picture", cwd=tmp_path)
    assert done.returncode == 0 and "gr\\xf6\\xdfe.fits" in done.stdout
