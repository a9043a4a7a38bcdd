import copy
import json

import numpy as np
import pytest
from astropy import units as u
from hypothesis import given, settings
from hypothesis import strategies as st

from pcatde_dist.config.load import load_mapping, load_settings
from pcatde_dist.config.overrides import apply_overrides
from pcatde_dist.config.position import parse_point
from pcatde_dist.config.settings import Settings
from pcatde_dist.config.units import format_quantity, parse_quantity
from pcatde_dist.errors import InputError

CONFIG = """
[[bands]]
name = "PSW"
image = "maps/PSW.fits[SIGNAL]"
error = "1.5 mJy/beam"
fwhm = "18 arcsec"

[[bands]]
name = "PLW"
image = "PLW.fits"
error = "500_error.fits"

[region]
center = "01:09:44.3 +35:37:13"
size = "8 arcmin"

[sources]
min_flux = "3 mJy"
colors.PLW = { ratio = 0.4, dex = 0.25 }

[[templates]]
name = "sz"
maps = { PLW = "sz.fits" }
prior = { sd = "2 mJy/beam" }

[run]
max_time = "1 h"
"""
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.toml"
    path.write_text(CONFIG)
    return path


def test_paths_are_relative_to_the_file_and_quantities_carry_units(config):
    loaded = load_settings(config)
    (image,) = loaded.bands[0].image
    assert (image.path, image.extension) == (config.parent.resolve() / "maps/PSW.fits", "SIGNAL")
    assert loaded.bands[0].error == 1.5 * u.mJy / u.beam
    assert loaded.bands[1].error.path.name == "500_error.fits"
    assert loaded.run.max_time == 3600


def test_a_dump_validates_back(config):
    loaded = load_settings(config)
    assert Settings.model_validate(json.loads(loaded.model_dump_json())) == loaded == load_settings(loaded)


def test_arrays_survive_overrides_and_dump_as_labels():
    loaded = load_settings(load_settings({"bands": [{"image": np.eye(3)}]}), ["run.chains=2"])
    np.testing.assert_array_equal(loaded.bands[0].image[0].values, np.eye(3))
    assert Settings.model_validate(json.loads(loaded.model_dump_json())) == loaded
    assert loaded != load_settings({"bands": [{"image": 2 * np.eye(3)}]}, ["run.chains=2"])


def test_a_config_saved_on_windows_reads_the_same(config):
    windows = config.with_name("windows.toml")
    windows.write_bytes(CONFIG.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_settings(windows) == load_settings(config)
    windows.write_bytes(CONFIG.encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        load_settings(windows)


def test_maps_stand_for_a_config():
    assert len(load_settings(["a.fits", "b.FITS.gz", "c.fits[1]"]).bands) == 3
    with pytest.raises(InputError, match="one config file, or only FITS"):
        load_settings(["a.fits", "b.toml"])


def test_overrides_reach_list_items_and_leave_their_input_alone(config):
    mapping, _ = load_mapping(config)
    before = copy.deepcopy(mapping)
    overrides = [
        "bands.0.fwhm=3 pix",
        "bands.PLW.psf=b.fits",
        "bands.2.image=c.fits",
        "run.chains = 8",
        "region=",
    ]
    changed = apply_overrides(mapping, overrides)
    assert mapping == before
    assert [band.get("fwhm") for band in changed["bands"]] == ["3 pix", None, None]
    assert (changed["bands"][1]["psf"], changed["run"]["chains"], "region" in changed) == ("b.fits", 8, False)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sources.minflux=3 mJy", "sources: unknown key 'minflux'; did you mean 'min_flux'"),
        ("fourrier.order=1", "did you mean 'fourier'"),
        ("sources.min_flux=3", r"sources\.min_flux: 3 needs a unit"),
        ("sources.min_flux=3 arcsec", "3 mJy"),
        ("sources.min_flux=3,5 mJy", "decimal point"),
        ("sources.min_flux=-3 mJy", "positive"),
        ("sources.min_flux=1e999 mJy", "finite"),
        ("sources.slope=1", "greater than 1"),
        ("sources.slope=nan", "finite"),
        ("sources.confusion=deep", r"sources\.confusion"),
        ("fourier.order=1001", "1000"),
        ("fourier.order=true", "number"),
        ("run.chains=100000", r"run\.chains"),
        ("bands.0.error=2", "needs a unit"),
        ("bands.0.psf=b.fits", "only one of fwhm and psf"),
        ("bands.0.name=../x", "letters"),
        ("bands.PMW.fwhm=3 pix", "it has PSW, PLW"),
        ("bands.0.image=", r"bands\.0\.image: this key is required"),
        ("bands={image='a.fits'}", "double brackets"),
        ("region.center=17,43 35,62", "not a position"),
        ("region.center=17 95", "not a position"),
        ("templates.sz.profile=gnfw", "either maps or profile"),
        ("run.chains", "KEY=VALUE"),
        ("run.max_time.x=1", "not a table"),
    ],
)
def test_a_bad_setting_names_its_key_or_its_fix(config, override, message):
    with pytest.raises(InputError, match=message):
        load_settings(config, [override])


@pytest.mark.parametrize(
    "text",
    [
        "17.4345 -0.62",
        "17.4345, \N{MINUS SIGN}0.62",
        "01:09:44.28 -00:37:12",
        "1h09m44.28s -0d37m12s",
        "01 09 44.28 -00 37 12",
    ],
)
def test_positions_as_people_type_them(text):
    point = parse_point(text)
    assert (point.first, point.second) == pytest.approx((17.4345, -0.62))
    assert parse_point(str(point)) == point


@seeded
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(["mJy", "Jy/beam", "MJy/sr", "uJy/pixel", "arcsec2", "pix", "h", "adu", ""]),
)
def test_quantities_keep_their_bits_through_text(value, unit):
    parsed = parse_quantity(f"{value!r} {unit}")
    again = parse_quantity(format_quantity(parsed))
    assert (again.value, again.unit) == (value, parsed.unit)


def _keys(node, prefix=""):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield f"{prefix}{key}"
        if isinstance(value, dict | list):
            yield from _keys(value, f"{prefix}{key}.")


@settings(seeded, max_examples=300)
@given(
    data=st.data(),
    value=st.sampled_from(
        ["[]", "{}", "[[1]]", "-1", "1e400", "true", "2020-01-01", "3 pix", "1 2", "~nobody-here/x"]
    )
    | st.text(max_size=8),
)
def test_any_override_is_refused_cleanly_or_round_trips(config, data, value):
    key = data.draw(st.sampled_from(list(_keys(load_settings(config).model_dump(mode="json")))))
    try:
        loaded = load_settings(config, [f"{key}={value}"])
    except InputError as error:
        assert key.split(".")[0] in str(error)
    else:
        assert Settings.model_validate(json.loads(loaded.model_dump_json())) == loaded


def test_an_empty_table_in_a_mapping_adds_a_missing_one_and_keeps_one_that_is_there():
    mapping = {"run": {"chains": 8}}
    changed = apply_overrides(mapping, {"run": {}, "mock": {"cirrus": {}}})
    assert changed == {"run": {"chains": 8}, "mock": {"cirrus": {}}}
    assert apply_overrides(mapping, ["run={}"]) == {"run": {}}
