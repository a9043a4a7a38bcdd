"""The SZ spectrum, the bands' responses, and the temperatures that follow from made-up amplitudes."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from pcatde_dist.analysis.sz.cluster import Estimate, SzResult, posterior
from pcatde_dist.analysis.sz.sample import pool_temperatures
from pcatde_dist.analysis.sz.spectrum import Spectrum
from pcatde_dist.config.load import validate
from pcatde_dist.config.sz import SzSettings
from pcatde_dist.errors import InputError
from pcatde_dist.maps.bandpasses import LIGHT, Bandpass, bandpass_of
from pcatde_dist.maps.sz_spectrum import ELECTRON, UNIT_BRIGHTNESS, UNIT_FREQUENCY, sz_spectrum

SHARED = Path(__file__).parents[3] / "shared/data/sz"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared")
BANDPASSES = bandpass_of("PMW", 350), bandpass_of("PLW", 500), Bandpass.at(140)
COVARIANCE = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 0.1]]) * 0.01**2
Y = 2e-4
EXACT = {"common_calibration_error": 0, "band_calibration_error": 0}


def test_the_spectrum_has_the_known_first_two_orders():
    """The second is that of Itoh, Kohyama and Nozawa 1998."""
    frequency = np.array([30, 140, 350, 600, 1200])
    x = frequency / UNIT_FREQUENCY
    c, s = x / np.tanh(x / 2), x / np.sinh(x / 2)
    scale = UNIT_BRIGHTNESS * x**4 * np.exp(x) / np.expm1(x) ** 2
    second = -10 + 47 / 2 * c - 42 / 5 * c**2 + 7 / 10 * c**3 + s**2 * (-21 / 5 + 7 / 5 * c)
    assert sz_spectrum(frequency, 0) == pytest.approx(scale * (c - 4), rel=1e-3)
    slope = (sz_spectrum(frequency, 0.3) - sz_spectrum(frequency, 0.1)) * ELECTRON / 0.2
    assert slope[:4] == pytest.approx((scale * second)[:4], rel=0.03)


@needs_shared
def test_the_spectrum_is_that_of_the_shared_table():
    table = Table.read(SHARED / "thermal_sz_spectrum.ecsv")
    assert sz_spectrum(table["frequency"], table["temperature"]) == pytest.approx(
        np.array(table["spectrum"]), rel=1e-3
    )


@needs_shared
@pytest.mark.parametrize(("name", "wavelength"), [("PSW", 250), ("PMW", 350), ("PLW", 500)])
def test_spires_fitted_responses_read_as_the_measured_ones(name, wavelength):
    temperatures, measured = (
        [5, 17, 40],
        bandpass_of(name, wavelength, SHARED / "spire_extended_bandpasses.ecsv"),
    )
    assert bandpass_of(name, wavelength).sz(temperatures) == pytest.approx(
        measured.sz(temperatures), rel=0.01, abs=0.3
    )


def test_a_users_bandpass_is_calibrated_on_a_falling_spectrum(tmp_path):
    (path := tmp_path / "bands.csv").write_text(
        "Band,Frequency (THz),Response\nb,0.4,1\nb,0.3,2\nB,0.35,2\nc,1,1\n"
    )
    bandpass = bandpass_of("b", LIGHT / 340, path)
    assert bandpass.frequencies == pytest.approx([300, 350, 400])
    assert bandpass.weights @ (340 / bandpass.frequencies) == pytest.approx(1)
    for name, cause in (("c", "two or more"), ("d", "no rows")):
        with pytest.raises(InputError, match=cause):
            bandpass_of(name, 500, path)


def measured(kev, rng, noise=1.0, gain=1.0, **settings):
    true = Y * np.array([each.sz(kev) for each in BANDPASSES]) * [gain, gain, 1]
    mean = rng.multivariate_normal(true, covariance := COVARIANCE * noise**2)
    return Spectrum(("PMW", "PLW"), BANDPASSES, mean, covariance, validate(SzSettings, settings))


def test_the_truth_ranks_evenly_only_if_the_calibration_is_counted():
    def scores(**settings):
        rng, found = np.random.default_rng(0), []
        for temperature in rng.uniform(10, 30, 40):
            fit = posterior(measured(temperature, rng, 0.2, rng.normal(1, 0.04), **settings))
            found.append(
                [
                    (draws.mean() - true) / draws.std()
                    for draws, true in zip(fit, (Y, temperature), strict=False)
                ]
            )
        return np.sqrt(np.mean(np.square(found), 0))

    assert scores(band_calibration_error=0) == pytest.approx([1, 1], abs=0.3) and scores(**EXACT).max() > 1.6


def test_an_xray_temperature_enters_as_a_gaussian_and_has_a_row_of_its_own():
    result = SzResult(
        measured(15, np.random.default_rng(0), 100, temperature={"mean": "12 keV", "sd": "2 keV"})
    )
    assert (result.temperature.mean(), result.temperature.std()) == pytest.approx((12, 2), abs=0.1)
    assert list(result.table["data"]) == ["the maps", "and the X-ray temperature"] and not result.warnings


def test_a_weak_or_an_impossible_spectrum_is_warned_of():
    rng = np.random.default_rng(0)
    assert "barely limit" in str(SzResult(measured(15, rng, 100)))
    clear = measured(15, rng, measurements={"frequency": "140 GHz", "mean": "1 MJy/sr", "sd": "1 MJy/sr"})
    assert "No thermal spectrum" in str(SzResult(clear._replace(mean=np.abs(clear.mean))))


def test_a_sample_gives_its_mean_its_scatter_and_its_ratio_to_xrays():
    rng = np.random.default_rng(0)
    true = 12 * np.exp(rng.normal(0, 0.3, 40))
    spectra = [
        measured(t, rng, 0.3, temperature={"mean": f"{t / 1.25} keV", "sd": "0.1 keV"}, **EXACT) for t in true
    ]
    sample, ratio = pool_temperatures(spectra), pool_temperatures(spectra, against_xray=True)
    for draws, value, widest in (
        (sample.mean, true.mean(), 1),
        (sample.scatter, np.log(true).std(), 0.1),
        (ratio.mean, 1.25, 0.05),
    ):
        assert abs(draws.mean() - value) < 2 * draws.std() < 2 * widest
    assert Estimate.of(ratio.scatter).hi < 0.15


def test_a_samples_calibration_error_does_not_average_down():
    spectra = [measured(12, np.random.default_rng(n), 0.2) for n in range(20)]
    assert pool_temperatures(spectra).mean.std() > 1.5 * posterior(spectra[0]).temperature.std() / 20**0.5
