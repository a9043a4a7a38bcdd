import numpy as np
import pytest

from pcatde_dist.maps.galaxy_counts import PUBLISHED, Counts, differential_counts
from pcatde_dist.maps.instruments import SPIRE
from pcatde_dist.mocks.survey import gaussian_solid_angle
from tests.mocks.measure import clipped_rms, component, fluxes_on_map, mock, published_moment


@pytest.fixture(scope="module")
def field():
    return mock(size="30 arcmin")


@pytest.mark.parametrize("name", PUBLISHED)
def test_counts_pass_through_the_published_points(name):
    flux, log_counts = np.array(list(PUBLISHED[name].items())).T
    np.testing.assert_allclose(differential_counts(name, flux), 10**log_counts / 1000)


@pytest.mark.parametrize("name", PUBLISHED)
def test_fluxes_follow_the_counts(name):
    edges, area = [1, 3, 5, 10, 20, 40, 100, 1000], 20
    drawn = np.histogram(Counts(name, 1, 1000).draw(area, np.random.default_rng(1)), edges)[0]
    expected = area * np.array([published_moment(name, *edges[i : i + 2]) for i in range(7)])
    assert np.all(np.abs(drawn - expected) < 4 * np.sqrt(expected))


def test_the_number_of_sources_is_poisson():
    counts, rng = Counts("glenn2010", 50, 1000), np.random.default_rng(2)
    numbers = [len(counts.draw(5 / counts.density, rng)) for _ in range(2000)]
    assert np.mean(numbers) == pytest.approx(5, abs=0.2)
    assert np.var(numbers) == pytest.approx(5, abs=0.7)


def test_the_map_holds_the_published_density(field):
    flux, area = fluxes_on_map([field])
    expected = area * published_moment("bethermin2012", 0.1, 1000)
    assert abs(len(flux) - expected) < 4 * np.sqrt(expected)


def test_colors_are_correlated_and_fall_with_flux(field):
    flux = mock(
        size="40 arcmin", galaxies={"min_flux": "40 mJy", "counts": "bethermin2012"}
    ).truth.catalog.flux
    np.testing.assert_allclose(np.log10(flux[:, 1:] / flux[:, :1]).mean(0), np.log10([0.6, 0.26]), atol=0.08)
    flux = field.truth.catalog.flux
    colors = np.log10(flux[:, 1:] / flux[:, :1])[(flux[:, 0] > 3) & (flux[:, 0] < 5)]
    np.testing.assert_allclose(colors.mean(0), np.log10([0.79, 0.42]), atol=0.025)
    np.testing.assert_allclose(colors.std(0), [0.125, 0.23], rtol=0.07)
    assert np.corrcoef(colors.T)[0, 1] == pytest.approx(0.99, abs=0.003)


def test_confusion_is_the_shot_noise_of_the_counts():
    """Campbell's theorem, without the few bright sources that would make the variance noisy."""
    made = mock(size="30 arcmin", bands="PSW", galaxies={"max_flux": "30 mJy"})
    beam = gaussian_solid_angle("PSW") / 3600**2
    image = component([made], "galaxies")
    assert image.mean() == pytest.approx(beam * published_moment("bethermin2012", 0.1, 30, 1), rel=0.04)
    assert image.var() == pytest.approx(beam / 2 * published_moment("bethermin2012", 0.1, 30, 2), rel=0.12)


def test_confusion_is_near_the_measured_one(field):
    image = component([field], "galaxies")
    assert clipped_rms(image, 5) < 5.8 < clipped_rms(image, 10)


def test_edges_are_as_bright_as_the_middle(field):
    image = component([field], "galaxies", 2)[0]
    edge = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    assert np.median(edge) == pytest.approx(np.median(image), rel=0.15)


def test_the_default_is_the_papers_set_up():
    made = mock(galaxies={"counts": "none"})
    assert [band.image.shape for band in made.bands] == [(100, 100), (72, 72), (50, 50)]
    for band in made.bands:
        assert band.beam.fwhm * band.pixel_size == pytest.approx(SPIRE[band.name].fwhm)
        assert band.solid_angle == pytest.approx(band.beam.integral * band.pixel_size**2, rel=1e-5)
