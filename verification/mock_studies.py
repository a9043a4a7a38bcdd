"""Two studies of the default priors on one-band mocks, which docs/priors.md quotes.

usage: python -m verification.mock_studies known|orders [REALIZATIONS]
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from astropy.table import Table
from threadpoolctl import threadpool_limits

from pcatde_dist.config.load import load_settings
from pcatde_dist.config.priors import FourierSettings, KnownSettings
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model.problem import Domain
from pcatde_dist.render.catalogs import Renderer
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.tuning import retune

LISTED_FLUX = 5.0  # mJy
ORDERS = {0: (0, 15), 1: (0, 5, 8, 15)}  # by cirrus level


def sky(realization, cirrus, size):
    recipe = {"bands": "PSW", "size": size, "noise": "1 mJy/beam", "cirrus": {"level": cirrus}}
    return make_mock(load_settings({"mock": recipe, "model": {"ideal": True}}), realization)


def fit(settings, draws=100):
    """One short chain: these studies need only posterior means."""
    problem = build_problem(settings).problem
    with threadpool_limits(1):
        sampler = Sampler(problem)
        state = sampler.start(1, 0)
        for length in (8, 16, 24):
            (state,) = retune(problem, [sampler.advance(state, length)[0]])
        return problem, sampler.advance(state, draws)[1]


def known_errors(realization):
    """Posterior mean minus true flux of the listed sources: with blind sources, and alone.

    Then their true fluxes, and their distances in FWHM from a source that the list lacks.
    """
    mock = sky(realization, 2, "6 arcmin")
    x, y, flux, _ = mock.truth.catalog
    bright = Domain(mock.bands[0].usable, 0).contains(x, y) & (flux[:, 0] > LISTED_FLUX)
    listed = bright & (np.random.default_rng(realization).random(len(x)) > 1 / 3)
    missing = bright & ~listed
    nearest = np.hypot(x[listed, None] - x[missing], y[listed, None] - y[missing]).min(1)
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        Table({"x": x[listed], "y": y[listed]}).write(path := Path(folder, "list.ecsv"))
        for complete in (False, True):
            known = KnownSettings(table=path, complete=complete)
            draws = fit(mock.settings.model_copy(update={"known": known}))[1]
            errors.append(draws.values["known_flux"][..., 0].mean(0) - flux[listed, 0])
    return np.array([*errors, flux[listed, 0], nearest / mock.bands[0].beam.fwhm])


def galaxy_residuals(realization):
    """The rms of true minus recovered galaxies, in mJy/beam, for each cirrus level and order."""
    found = []
    for level, orders in ORDERS.items():
        mock = sky(realization, level, "10 arcmin")
        for order in orders:
            problem, draws = fit(
                mock.settings.model_copy(update={"fourier": FourierSettings(order=order)}), 60
            )
            render = Renderer(problem)
            mean = np.mean([render(catalog)[0] for catalog in draws.catalogs], 0)
            found.append((mock.truth.components["galaxies"][0] - mean).std())
    return found


if __name__ == "__main__":
    study, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 6
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map({"known": known_errors, "orders": galaxy_residuals}[study], range(count)))
    if study == "known":
        *errors, true, nearest = np.hstack(rows)
        for which, chosen in {"all": nearest > 0, "within a FWHM of a missing one": nearest < 1}.items():
            print(f"{which}: {chosen.sum()} listed sources, of {true[chosen].mean():.1f} mJy on average")
            for label, error in zip(
                ("with blind sources", "alone"), np.array(errors)[:, chosen], strict=True
            ):
                bias = f"{error.mean():+.2f} +- {error.std() / np.sqrt(error.size):.2f}"
                print(f"  {label}: bias {bias} mJy, scatter {error.std():.2f}")
    else:
        cases = [(level, order) for level, orders in ORDERS.items() for order in orders]
        for (level, order), rms in zip(cases, np.mean(rows, 0), strict=True):
            print(f"cirrus {level}x, order {order}: {rms:.3f} mJy/beam")
