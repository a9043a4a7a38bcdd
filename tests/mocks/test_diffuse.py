import numpy as np
import pytest
from astropy import units as u
from astropy.modeling.models import BlackBody
from scipy.stats import skew

from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from tests.mocks.measure import NO_GALAXIES, cirrus_slope, component, mock, mocks


def cirrus(count, bands="PSW", size="10 arcmin", **recipe):
    return mocks(count, bands=bands, size=size, galaxies=NO_GALAXIES, cirrus={"level": 1, **recipe})


def cluster(**recipe):
    return mock(galaxies=NO_GALAXIES, cluster=recipe)


def test_level_one_has_unit_rms():
    variances = component(cirrus(50), "cirrus").var((1, 2))
    assert abs(variances.mean() - 1) < 4 * variances.std() / np.sqrt(50)


@pytest.mark.parametrize("index", [-2.6, -2.0])
def test_the_spectrum_has_its_slope(index):
    assert cirrus_slope(cirrus(3, size="40 arcmin", index=index)) == pytest.approx(index, abs=0.06)


def test_small_scales_do_not_depend_on_the_size_of_the_map():
    small, large = (
        component(cirrus(n, size=size), "cirrus") for n, size in [(8, "5 arcmin"), (1, "30 arcmin")]
    )
    assert np.diff(small, 2).std() == pytest.approx(np.diff(large, 2).std(), rel=0.05)


def test_every_band_sees_one_field_with_the_dusts_color():
    from scipy.ndimage import gaussian_filter, map_coordinates

    (made,) = cirrus(1, ["PSW", "PMW", "PLW"], temperature="18 K", beta=1.8)
    first, images = made.bands[0], made.truth.components["cirrus"]
    for band, image, wavelength in zip(made.bands[1:], images[1:], (350, 500), strict=True):
        blur = np.sqrt(band.reference_fwhm**2 - first.beam.fwhm**2) / 2.3548
        x, y = band.to_reference(*np.indices(image.shape, float)[::-1])
        expected = map_coordinates(gaussian_filter(images[0], blur), [y, x])[6:-6, 6:-6].ravel()
        dust = BlackBody(18 * u.K)([wavelength, 250] * u.um).value / np.array([wavelength, 250]) ** 1.8
        color = dust[0] / dust[1] * band.solid_angle / first.solid_angle
        assert np.std(image[6:-6, 6:-6].ravel() - color * expected) < 2e-3 * image.std()


@pytest.mark.parametrize(
    ("preset", "fwhm", "brightness"),
    [("A1835", 3.6, (0.012, 0.068)), ("rxj1347", 2.5, (0.033, 0.130)), ("MACS J0025", 2.1, (0.010, 0.055))],
)
def test_presets_are_those_of_table_1(preset, fwhm, brightness):
    made = cluster(preset=preset, center="48.5 50.5 pix")  # on a pixel's centre at 500 um
    image = made.truth.components["cluster"][2]
    assert image.max() == pytest.approx(made.truth.cluster.amplitudes["PLW"], rel=1e-3)
    row, column = np.unravel_index(image.argmax(), image.shape)
    profile = image[row, column:] / image.max()
    assert 2 * np.interp(-0.5, -profile, np.arange(len(profile))) * 12 / 60 == pytest.approx(fwhm, rel=0.015)
    levels = [made.truth.cluster.amplitudes[name] for name in ("PMW", "PLW")]
    # The paper rounds its beams a little differently.
    np.testing.assert_allclose(np.multiply(levels, [60.1e-3, 29.0e-3]), brightness, rtol=0.02)
    assert not made.truth.components["cluster"][0].any()


def test_the_major_axis_lies_east_of_north():
    made = cluster(size="6 arcmin", axis_ratio=0.5, angle="30 deg", amplitudes={"PSW": "1 mJy/beam"})
    y, x = np.nonzero(made.truth.components["cluster"][0] > 0.2)
    lengths, axes = np.linalg.eigh(np.cov(-x, y))
    assert np.degrees(np.arctan(axes[0, 1] / axes[1, 1])) == pytest.approx(30, abs=2)
    assert np.sqrt(lengths[0] / lengths[1]) == pytest.approx(0.5, abs=0.03)


PROFILE = {"name": "sz", "profile": "gnfw", "center": "150 2", "size": "5 arcmin", "bands": ["PLW"]}


@pytest.mark.parametrize("templates", [[], [PROFILE]], ids=["true shape", "own profile"])
def test_the_true_amplitude_is_the_one_that_the_fit_measures(templates):
    recipe = {"galaxies": NO_GALAXIES, "cluster": {"size": "5 arcmin", "amplitudes": {"PLW": "3 mJy/beam"}}}
    made = make_mock(load_settings({"mock": recipe, "templates": templates}))
    (template,) = build_problem(made.settings).problem.templates
    assert (template.label, made.truth.cluster.amplitudes) == ("sz_PLW", {"PLW": 3})
    np.testing.assert_allclose(3 * template.images["PLW"], made.truth.components["cluster"][2], atol=1e-6)


def test_filaments_are_bright_ridges_and_redder_than_the_rest():
    even, cold, warm = (
        cirrus(1, ["PSW", "PLW"], **recipe)[0].truth.components["cirrus"]
        for recipe in ({}, {"filaments": 50}, {"filaments": 50, "filament_temperature": "20 K"})
    )
    ridges = cold[0] - even[0]
    assert 20 < np.percentile(ridges, 99) < 150 and skew(ridges.ravel()) > 0.5
    np.testing.assert_allclose(warm[0], cold[0])
    assert np.std(cold[1] - even[1]) > 1.5 * np.std(warm[1] - even[1])
