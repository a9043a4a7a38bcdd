"""Measures the mocks' statistics. `python -m tests.mocks.measure` prints the figures in docs/mocks.md."""

import numpy as np
from scipy.integrate import quad

from pcatde_dist.analysis.spectra import power_spectrum
from pcatde_dist.config.load import load_settings
from pcatde_dist.maps.galaxy_counts import PUBLISHED
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.mocks.survey import load_survey
from pcatde_dist.model.beam import FWHM_PER_SIGMA
from pcatde_dist.model.problem import Domain

NO_GALAXIES = {"counts": "none"}


def mocks(count, **recipe):
    settings = load_settings({"mock": recipe})
    survey = load_survey(settings, settings.mock)
    return [make_mock(settings, number, survey) for number in range(count)]


def mock(**recipe):
    return mocks(1, **recipe)[0]


def published_moment(name, low, high, power=0):
    """The integral of S^power dN/dS in mJy and square degrees, worked out apart from the generator."""
    x, y = np.log10(list(PUBLISHED[name])), np.array(list(PUBLISHED[name].values())) - 3

    def integrand(log_flux):
        i = np.clip(np.searchsorted(x, log_flux), 1, len(x) - 1)
        log_counts = y[i] + (y[i] - y[i - 1]) / (x[i] - x[i - 1]) * (log_flux - x[i])
        return np.log(10) * 10 ** (log_counts + (power + 1) * log_flux)

    return quad(integrand, np.log10(low), np.log10(high), points=x, limit=200)[0]


def fluxes_on_map(made):
    """And the area, in square degrees."""
    band = made[0].bands[0]
    frame, catalogs = Domain(band.usable, 0), [each.truth.catalog for each in made]
    flux = np.concatenate([catalog.flux[frame.contains(catalog.x, catalog.y)] for catalog in catalogs])
    return flux, len(made) * frame.area * (band.pixel_size / 3600) ** 2


def component(made, name, band=0):
    return np.array([each.truth.components[name][band] for each in made])


def cirrus_slope(made, band=0):
    """Of the mean spectrum between 0.4 and 2 cycles an arcmin, with the beam divided out."""
    seen = made[0].bands[band]
    spectra = [power_spectrum(seen, image, bins=40) for image in component(made, "cirrus", band)]
    k, power = np.array(spectra[0]["k"]), np.mean([each["power"] for each in spectra], 0)
    sigma = seen.beam.fwhm * seen.pixel_size / 60 / FWHM_PER_SIGMA
    fitted = (k > 0.4) & (k < 2)
    log_power = np.log(power) + (2 * np.pi * k * sigma) ** 2
    return np.polyfit(np.log(k[fitted]), log_power[fitted], 1, w=np.sqrt(spectra[0]["modes"][fitted]))[0]


def clipped_rms(values, sigmas):
    """Without the pixels that lie over `sigmas` times the result above the mean."""
    kept = values
    for _ in range(20):
        kept = values[values < kept.mean() + sigmas * kept.std()]
    return kept.std()


def main():
    np.set_printoptions(precision=3, suppress=True)
    edges = [0.1, 1, 3, 5, 10, 20, 40, 100, 1000]
    for name in PUBLISHED:
        made = mocks(4, size="1 deg", galaxies={"counts": name})
        flux, area = fluxes_on_map(made)
        print(name, "in bins of", edges, "mJy, a square degree")
        print("  drawn    ", np.histogram(flux[:, 0], edges)[0] / area)
        print("  published", np.array([published_moment(name, *edges[i : i + 2]) for i in range(8)]))
        colors = np.log10(flux[:, 1:] / flux[:, :1])[flux[:, 0] > 3]
        print("  above 3 mJy: ratios", 10 ** np.median(colors, 0), "dex", colors.std(0), end=" ")
        print("correlation", np.corrcoef(colors.T)[0, 1].round(3))
        maps = [component(made, "galaxies", band) for band in range(3)]
        print("  confusion rms", np.array([each.std() for each in maps]))
        for sigmas in (10, 5):
            print(f"  clipped at {sigmas} sigma", np.array([clipped_rms(each, sigmas) for each in maps]))
    made = mocks(400, galaxies=NO_GALAXIES, cirrus={"level": 1})
    rms = component(made, "cirrus").std((1, 2))
    print(f"cirrus: rms {np.sqrt(np.mean(rms**2)):.3f}, 16-84% {np.percentile(rms, [16, 84])}")
    print(f"  slope {cirrus_slope(made):.3f}")


if __name__ == "__main__":
    main()
