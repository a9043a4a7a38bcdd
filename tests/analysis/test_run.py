import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from regions import Regions
from typer.testing import CliRunner

import pcatde_dist
from pcatde_dist.analysis import components
from pcatde_dist.analysis.draws import read_chains
from pcatde_dist.analysis.export import write_catalog
from pcatde_dist.analysis.tables import as_catalog
from pcatde_dist.cli.main import app
from pcatde_dist.errors import InputError
from tests.analysis.examples import (
    AMPLITUDE,
    AMPLITUDE_SD,
    SKY,
    make_store,
    plain_band,
    plain_problem,
    true_parts,
)


@pytest.fixture(scope="module")
def condensed(run):
    return run.condense()


def test_one_call_gives_the_tree_and_the_draws(store):
    run = pcatde_dist.open_run(store)
    assert isinstance(run.tree, xr.DataTree) and run.converged
    tables = list(run.catalogs(limit=8))
    assert [table["chain"][0] for table in tables] == [0, 0, 1, 1, 2, 2, 3, 3]
    table = tables[3]
    stored = run.tree["posterior/total_flux"][table["chain"][0], table["draw"][0]]
    np.testing.assert_allclose(as_catalog(table).flux.sum(0), stored, rtol=1e-6)
    assert (table["flux_PLW"].unit, table["ra"].unit, table["x"].unit) == ("mJy", "deg", "pix")


def test_many_sources_are_thinned_evenly(run):
    assert [len(chain) for chain in read_chains(run.store, most_sources=1600)] == [100] * 4


def test_component_maps_recover_the_parts(run):
    for band, *parts in zip(run.problem.bands, *true_parts(run.problem), strict=True):
        maps = run.maps[band.name]
        for name, truth in zip(components.PARTS, parts, strict=True):
            np.testing.assert_allclose(maps[name].mean, truth, atol=0.01 * truth.max() + 0.11)
            np.testing.assert_allclose(maps[name].median, truth, atol=0.01 * truth.max() + 0.11)
        np.testing.assert_allclose(maps["templates"].sd, parts[2] * AMPLITUDE_SD / AMPLITUDE, rtol=0.15)
        np.testing.assert_allclose(maps["residual"].mean, band.image - maps["model"].mean)
        assert np.nanstd(maps["residual"].median) == pytest.approx(1, abs=0.08)


def test_means_use_every_draw_when_memory_is_short(run, monkeypatch):
    sources = np.array([draw[0][0] for draw in components.model_draws(run.store, 20)])
    ample = components.component_maps(run.store, 20)["PSW"]["sources"]
    np.testing.assert_allclose(ample.median, np.median(sources, 0), atol=1e-4)
    monkeypatch.setattr(components, "MOST_HELD", 1)
    short = components.component_maps(run.store, 20)["PSW"]["sources"]
    np.testing.assert_allclose([short.mean, short.sd], [sources.mean(0), sources.std(0, ddof=1)], atol=1e-9)


def test_condense_writes_a_catalogue_and_maps_that_agree_on_the_sky(store, tmp_path):
    arguments = [
        "condense",
        str(store),
        "--output",
        f"{tmp_path}/new/a.fits",
        "--maps",
        f"{tmp_path}/maps.fits",
    ]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0 and "3 rows" in result.output and "warning" not in result.output
    brightest = Table.read(tmp_path / "new/a.fits")[0]
    for band in ("PSW", "PLW"):
        image, header = fits.getdata(tmp_path / "maps.fits", f"{band}_SOURCES_MEAN", header=True)
        x, y = WCS(header).world_to_pixel_values(brightest["ra"], brightest["dec"])
        assert np.unravel_index(image.argmax(), image.shape) == (round(float(y)), round(float(x)))
        assert header["BUNIT"] == "mJy/beam"
    assert fits.getval(tmp_path / "new/a.fits", "TCOMM3", ext=1) == "Right ascension (ICRS)"


@pytest.mark.parametrize("ending", [".fits", ".ecsv", ".vot", ".csv"])
def test_tables_read_back(condensed, tmp_path, ending):
    for _ in range(2):
        write_catalog(condensed, tmp_path / f"a{ending}", overwrite=ending == ".csv")
    table = Table.read(tmp_path / f"a{ending}")
    assert table.colnames == condensed.colnames and len(list(tmp_path.iterdir())) == 1
    assert list(table["id"]) == ["pcat_1", "pcat_2", "pcat_3"]
    marks = {name for name in table.colnames if condensed[name].dtype == bool}
    assert all(list(map(str, table[name])) == list(map(str, condensed[name])) for name in marks)
    for name in set(table.colnames) - {"id", *marks}:
        np.testing.assert_allclose(table[name], condensed[name], rtol=1e-6)
        assert ending == ".csv" or (table[name].unit or "") == condensed[name].unit
        assert (
            ending in (".csv", ".fits")
            or table[name].description.split() == condensed[name].description.split()
        )


def test_regions_lie_on_the_sources(condensed, tmp_path):
    write_catalog(condensed, tmp_path / "a.reg")
    circles = Regions.read(tmp_path / "a.reg")
    np.testing.assert_allclose([circle.center.dec.deg for circle in circles], condensed["dec"], atol=1e-7)
    assert circles[0].radius.to_value("arcsec") == pytest.approx(9) and str(circles[0].meta["text"]) == "1"


def test_counts_with_no_wcs_stay_in_pixels_and_adu(tmp_path):
    band = plain_band(wcs=None, pixel_size=None, solid_angle=None, flux_unit="adu")
    store = make_store(tmp_path / "a.zarr", plain_problem(band), draws=10)
    result = CliRunner().invoke(app, ["condense", str(store), "-o", f"{tmp_path}/a.reg"])
    assert "has not converged" in result.output
    centres = [circle.center.xy for circle in Regions.read(tmp_path / "a.reg")]
    np.testing.assert_allclose(centres, SKY[:, :2], atol=0.05)
    for name in ("a.vot", "a.fits"):
        assert "ra" not in pcatde_dist.condense(store, tmp_path / name).colnames
        assert Table.read(tmp_path / name)["flux_PSW"].unit == "adu"


def test_bad_requests_are_refused_with_the_cause(store, condensed, tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.fits"):
        pcatde_dist.condense(store, tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="a file each"):
        pcatde_dist.condense(store, tmp_path / "a.fits", maps=tmp_path / "a.fits")
    with pytest.raises(InputError, match="burn-in"):
        pcatde_dist.condense(make_store(tmp_path / "young.zarr", plain_problem(), draws=0))
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match="cannot write"):
        write_catalog(condensed, tmp_path / "folder.csv")


def test_a_map_given_as_the_output_is_not_overwritten(store, tmp_path):
    fits.writeto(tmp_path / "PSW.fits", np.ones((3, 3)))
    for request in ({"output": tmp_path / "PSW.fits"}, {"maps": tmp_path / "PSW.fits"}):
        with pytest.raises(InputError, match="--overwrite"):
            pcatde_dist.condense(store, **request)
    assert fits.getdata(tmp_path / "PSW.fits").sum() == 9
