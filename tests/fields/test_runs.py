"""A run under the defaults, from its pilot chain to its report, without Ray."""

import numpy as np
import pytest

from pcatde_dist.analysis.report.run_report import run_report
from pcatde_dist.analysis.run import open_run
from pcatde_dist.api.opening import hold_run
from pcatde_dist.config.load import load_settings
from pcatde_dist.ensemble.summary import summarize
from pcatde_dist.errors import InputError
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.store.reader import open_store
from tests.ensemble.toy import work
from verification.faults.compare import draws_of

RECIPE = {
    "bands": ["PSW", "PMW"],
    "size": "3 arcmin",
    "cirrus": {"level": 20},
    "correlated_noise": {"stripes": 0.6},
}
MOCK = make_mock(load_settings({"mock": RECIPE, "run": {"chains": 2, "burn_in": 8, "draws": 20}}))


def carry_on(store, settings=MOCK.settings, until=lambda run: False):
    run = hold_run(settings, store).coordinator()
    work(run, Sampler(run.problem), until=until).stop("for the test")
    return open_store(store)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return carry_on(tmp_path_factory.mktemp("fields") / "run.zarr")


def test_a_run_that_stops_in_its_pilot_and_after_it_resumes_to_the_same_draws(whole, tmp_path):
    stopped = carry_on(tmp_path / "run.zarr", until=lambda run: run.pilot.rounds == 8)
    assert stopped.settled is None and "not finished" in str(summarize(stopped))
    assert carry_on(stopped.location, until=lambda run: run.pilot.settled).settled
    np.testing.assert_equal(draws_of(carry_on(stopped.location)), draws_of(whole))


def test_what_was_settled_is_stored_printed_and_the_same_in_every_chain(whole):
    for state in whole.states():
        np.testing.assert_equal(
            {name: state[name] for name in whole.settled.as_state()}, whole.settled.as_state()
        )
    assert whole.tree["settled"]["noise"].dims == ("band", "shape")
    assert "settled: PMW, rms in mJy/beam: white noise" in str(summarize(whole))


def test_the_maps_hold_the_cloud_and_the_noise(whole, tmp_path):
    run = open_run(whole.location)
    maps = run.maps["PSW"]
    assert np.corrcoef(maps["diffuse"].mean.ravel(), MOCK.truth.components["cirrus"][0].ravel())[0, 1] > 0.9
    white = run.fields.measured_variance(0) ** 0.5  # the fit's errors are raised above it, most at the edge
    assert np.std((maps["residual"].mean / white)[3:-3, 3:-3]) == pytest.approx(1, abs=0.2)
    has_noise = [run.maps[name]["noise"].mean.std() > 0.2 for name in RECIPE["bands"]]
    assert any(has_noise) and has_noise == whole.settled.noise.any(1).tolist()
    run_report(run).write(tmp_path / "report.html", False)
    assert "galaxies under the floor" in (tmp_path / "report.html").read_text()


def test_a_store_keeps_its_model(whole, tmp_path):
    ideal = MOCK.settings.model_copy(update={"model": load_settings({"model": {"ideal": True}}).model})
    with pytest.raises(InputError, match="holds another run"):
        hold_run(ideal, whole.location)
    carry_on(tmp_path / "ideal.zarr", ideal, until=lambda run: True)
    assert carry_on(tmp_path / "ideal.zarr").problem.fields is None
