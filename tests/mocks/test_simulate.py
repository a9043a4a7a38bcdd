import numpy as np
import pytest
from astropy import units as u
from astropy.table import Table
from astropy.wcs import WCS

from pcatde_dist.config.load import load_mapping, load_settings
from pcatde_dist.config.mock import ClusterSettings
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.maps.loading import load_bands
from pcatde_dist.mocks.simulate import add_signals, make_mock
from pcatde_dist.model.catalog import Catalog
from tests.mocks.measure import NO_GALAXIES, mock, mocks

SMALL = {"size": "3 arcmin", "galaxies": {"min_flux": "1 mJy"}, "cirrus": {"level": 2}}


def parts(made, b=0):
    components = {name: images[b] for name, images in made.truth.components.items()}
    return components | {"noise": made.bands[b].image - sum(components.values()) - made.truth.offsets[b]}


def changed(first, second):
    return {name for name, image in parts(first).items() if not np.allclose(image, parts(second)[name])}


def real_band(name="PSW", pixel=6.0, side=60, turn=0.0):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.crpix = ["RA---TAN", "DEC--TAN"], [20, 40], [side / 2] * 2
    wcs.wcs.cd = np.array([[-np.cos(turn), np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * pixel / 3600
    error = np.linspace(1, 8, side) * np.ones((side, 1))
    image = error * np.random.default_rng(0).normal(size=error.shape)
    image[20:25, 30:33] = np.nan
    return {"name": name, "image": image, "error": error, "unit": "mJy/beam", "wcs": wcs, "fwhm": "20 arcsec"}


def test_components_have_independent_seeds():
    base, second = mocks(2, **SMALL)
    assert changed(base, mock(**SMALL)) == set()
    assert changed(base, second) == changed(base, mock(**SMALL, seed=2)) == {"galaxies", "cirrus", "noise"}
    for name in ("galaxies", "cirrus", "noise"):
        assert changed(base, mock(**SMALL, seeds={name: 5})) == {name}
    assert changed(*mocks(2, **SMALL, hold="galaxies")) == {"cirrus", "noise"}


def test_one_field_serves_every_level_and_choice_of_bands():
    base = mock(**SMALL)
    brighter = mock(**SMALL | {"cirrus": {"level": 8}})
    assert changed(base, brighter) == {"cirrus"}
    np.testing.assert_allclose(parts(brighter)["cirrus"], 4 * parts(base)["cirrus"])
    np.testing.assert_array_equal(mock(**SMALL, bands="PSW").bands[0].image, base.bands[0].image)


def test_a_lower_floor_only_adds_galaxies():
    shallow = mock(**SMALL).truth.catalog
    deep = mock(size="3 arcmin").truth.catalog
    for few, many in zip(shallow[:3], deep[:3], strict=True):
        np.testing.assert_allclose(many[: len(few)], few, rtol=1e-3)


def test_noise_is_white_at_its_level_and_independent_between_bands():
    made = mock(galaxies=NO_GALAXIES, noise={"PSW": "6 mJy/beam", "PMW": "0.002 Jy/beam"})
    noise = [parts(made, b)["noise"] for b in range(3)]
    np.testing.assert_allclose([each.std() for each in noise], [6, 2, 1], rtol=0.06)
    assert [band.error.mean() for band in made.bands] == [6, 2, 1]
    assert abs(np.corrcoef(noise[1].ravel()[:2500], noise[2].ravel())[0, 1]) < 0.08
    assert abs(np.corrcoef(noise[0][1:].ravel(), noise[0][:-1].ravel())[0, 1]) < 0.04


def test_real_bands_lend_their_grids_holes_and_errors():
    bands = [real_band(), real_band("PLW", 9, 50, turn=0.5)]
    region = {"center": "20 40", "size": "5 arcmin"}
    made = make_mock(load_settings({"bands": bands, "region": region, "mock": {"cirrus": {"level": 4}}}))
    assert made.bands[0].image.shape == (50, 50)
    assert np.count_nonzero(~made.bands[0].usable) == 15
    pulls = parts(made)["noise"] / made.bands[0].error
    np.testing.assert_allclose([np.nanstd(pulls[:, :20]), np.nanstd(pulls[:, -20:])], 1, rtol=0.1)

    fitted = build_problem(load_settings(load_mapping(made.settings)[0])).problem.bands
    for band, loaded in zip(made.bands, fitted, strict=True):
        np.testing.assert_array_equal(loaded.image[loaded.usable], band.image[loaded.usable])
        np.testing.assert_array_equal(loaded.error[loaded.usable], band.error[loaded.usable])
        assert loaded.solid_angle == band.solid_angle


def test_other_instruments_need_their_colors():
    config = {"bands": [real_band("mm")], "mock": {}}
    with pytest.raises(InputError, match=r"mock.galaxies.colors: mm is not a SPIRE band"):
        make_mock(load_settings(config))
    made = make_mock(load_settings(config, ["mock.galaxies.colors.mm.ratio=0.5"]))
    assert made.truth.catalog.flux.min() == pytest.approx(0.05, rel=0.01)


def test_signals_are_added_to_the_maps_as_they_are():
    settings = load_settings({"bands": [real_band()]})
    survey = load_bands(settings).bands
    catalog = Catalog(np.array([10.0]), np.array([40.0]), np.array([[50.0]]))
    glow = ClusterSettings(size="4 arcmin", amplitudes={"PSW": "2 mJy/beam"}, center="45 12 pix")
    made = add_signals(settings, survey, catalog, glow, [np.full((60, 60), 7.0)])
    added = build_problem(made.settings).problem.bands[0].image - survey[0].band.image
    assert added[40, 10] == pytest.approx(57, abs=0.1)
    assert added[12, 45] == pytest.approx(9, abs=1e-3)


def test_a_catalog_puts_sources_at_their_places_in_every_band(tmp_path):
    wcs = WCS(mock(size="3 arcmin", galaxies=NO_GALAXIES).bands[1].wcs)
    ra, dec = wcs.pixel_to_world_values([4, 5000], [15, 0])
    fluxes = {"flux_PSW": [0.1, 1] * u.Jy, "flux_PMW": [70, 1] * u.mJy}
    Table({"RA": ra, "Dec": dec, **fluxes}).write(tmp_path / "own.ecsv")
    recipe = {"size": "3 arcmin", "bands": ["PSW", "PMW"]}
    made = mock(**recipe, galaxies={"catalog": tmp_path / "own.ecsv"})
    np.testing.assert_allclose(made.truth.catalog.flux, [[100, 70]])
    assert parts(made, 1)["galaxies"][15, 4] == pytest.approx(70, rel=1e-5)
    both = mock(**recipe, galaxies={"catalog": tmp_path / "own.ecsv", "counts": "bethermin2012"})
    assert len(both.truth.catalog.x) == 1 + len(mock(**recipe).truth.catalog.x)


def from_text(tmp_path, text, **keys):
    (tmp_path / "own.csv").write_bytes(text.encode())
    galaxies = {"catalog": tmp_path / "own.csv", **keys}
    return mock(size="3 arcmin", bands="PSW", galaxies=galaxies).truth.catalog


@pytest.mark.parametrize(
    "text",
    [
        "x,y,flux_PSW\n3.5,4,20.25\n",
        "\ufeffX, Y, Flux_psw\r\n3.5, 4, 20.25\r\n,,\r\n",
        "x;y;flux_PSW\n3,5;4;20,25\n",
        "x,y,flux_PSW,\n3.5,4,20.25,\n",
        "# x y flux_PSW\n3.5 4 20.25",
    ],
)
def test_a_catalog_reads_the_same_however_it_was_saved(tmp_path, text):
    catalog = from_text(tmp_path, text, flux_unit="mJy")
    assert [column.item() for column in catalog.columns().values()] == [3.5, 4, 20.25]


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("x,y,flux_PSW\n3,4,20", None, "has no unit; set mock.galaxies.flux_unit"),
        ("x,y,flux\n3,4,20", "mJy", "needs a column flux_PSW"),
        ("x,y,flux_PSW\n3,4,20\n5,5,", "mJy", "no number in row 2"),
        ("x,y,flux_PSW\n3,4,-1", "mJy", "negative in row 1"),
        ("ra,dec,flux_PSW\nten,2,20", "mJy", "ra must hold one plain number"),
        ("ra,dec,flux_PSW\n330,-2,20", "mJy", "none of its sources is on the map"),
        ("x;y;flux_PSW\n3,5;4;1.250", "mJy", "mixes decimal points and commas"),
        ("", "mJy", "not a table"),
    ],
)
def test_a_bad_catalog_is_named(tmp_path, text, unit, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text, flux_unit=unit)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"mock": {"cirus": {}}}, "did you mean 'cirrus'"),
        ({"mock": {"noise": 1}}, "mock.noise: .* needs a unit"),
        ({"mock": {"noise": {"PXW": "1 mJy/beam"}}}, "mock.noise: no band"),
        ({"mock": {"size": "100 deg"}}, "mock.size: over the limit"),
        ({"mock": {"size": "10 arcsec"}}, "mock.size: must be at least"),
        ({"mock": {"size": "1 deg", "galaxies": {"counts": "glenn2010", "min_flux": "2 uJy"}}}, "the limit"),
        ({"mock": {"cluster": {"preset": "Abell 1853"}}}, "did you mean 'Abell 1835'"),
        ({"mock": {"cluster": {"size": "3 arcmin"}}}, "give a preset, or size and amplitudes"),
        ({"mock": SMALL | {"bands": "PSW", "cluster": {"preset": "A1835"}}}, "only in PMW and PLW"),
        ({"mock": SMALL | {"cluster": {"preset": "A1835", "center": "155 2"}}}, "does not show"),
        ({"mock": {"size": "3 arcmin"}, "bands": [real_band()]}, "takes its grids from"),
        ({"mock": {}, "region": {"center": "150 2", "size": "3 arcmin"}}, "set mock.size"),
    ],
)
def test_bad_settings_are_named(config, message):
    with pytest.raises(InputError, match=message):
        make_mock(load_settings(config))
