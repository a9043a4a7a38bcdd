"""The pilot chain finds the noise and the fields that a map was made with."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pcatde_dist.config.load import load_settings
from pcatde_dist.diagnostics.settled import describe_settled
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.shapes import FIRST_STRIPE, NOISE_SHAPES
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.fields.pilot import _from_jackknives
from pcatde_dist.sampler.fields.rounds import CLEAR_ROUNDS, FILLING_ROUNDS

FEW = {"min_flux": "30 mJy"}


def mock_problem(size="5 arcmin", **recipe):
    mock = make_mock(load_settings({"mock": {"bands": "PSW", "size": size, "galaxies": FEW} | recipe}))
    return build_problem(mock.settings).problem, mock.truth


def array_problem(image, **keys):
    band = {"image": image, "unit": "mJy/beam", "fwhm": "3 pix"} | keys
    return build_problem(load_settings({"bands": [band]})).problem


def test_smoothed_noise_does_not_become_sources():
    problem, truth = mock_problem(correlated_noise={"smooth": 1})
    sampler = Sampler(problem)
    settled = sampler.settle(1)
    assert (
        settled.noise[0, NOISE_SHAPES.index("smooth")]
        and "correlated noise" in describe_settled(Fields(problem, settled))[0]
    )
    _, (_, catalogs) = sampler.advance(sampler.start(1, 0, settled), 30)
    assert np.mean([np.sum((each.flux > 4) & (each.flux < 20)) for each in catalogs[10:]]) < 5
    assert len(truth.catalog.x) > 3


def test_the_cloud_waits_while_the_faint_sources_fill_in(monkeypatch):
    def growing(conditional, *rest):
        return (settled := conditional.maps.fields.settled)._replace(cloud=1.1 * settled.cloud)

    monkeypatch.setattr("pcatde_dist.sampler.fields.pilot.refit", growing)
    sampler, state, clouds = Sampler(mock_problem("3 arcmin")[0]), None, []
    for _ in range(CLEAR_ROUNDS + FILLING_ROUNDS + 1):
        clouds.append((state := sampler.pilot(1, state))["settled.cloud"][0])
    assert (np.diff(clouds) > 0).tolist() == [True] * (CLEAR_ROUNDS - 1) + [False] * FILLING_ROUNDS + [True]


def test_stripes_are_found_at_their_angle():
    problem, _ = mock_problem(correlated_noise={"stripes": 0.5, "angle": "30 deg"})
    settled = Sampler(problem).settle(1)
    strongest = settled.noise[0, FIRST_STRIPE:].reshape(2, -1).sum(1).argmax()
    assert np.degrees(settled.stripe_angle[0, strongest]) == pytest.approx(30, abs=4)


@pytest.mark.parametrize("stated", [0.1, 5.0])
def test_errors_that_are_wrong_by_a_factor_do_no_harm(stated):
    problem = array_problem(np.random.default_rng(0).normal(size=(40, 40)), error=f"{stated} mJy/beam")
    settled = Sampler(problem).settle(1)
    assert stated * np.sqrt(settled.white[0]) == pytest.approx(1, abs=0.06) and not settled.noise.any()
    assert 0.35 < problem.sources.min_flux < 1.2


def test_a_jackknife_map_gives_the_noise():
    rng = np.random.default_rng(0)
    noise, other = (
        3 * gaussian_filter(rng.normal(size=(60, 60)), 0.9) + 0.3 * rng.normal(size=(60, 60)) for _ in "ab"
    )
    problem = array_problem(noise, jackknife=other, error="1 mJy/beam")
    settled = _from_jackknives(problem, np.random.default_rng([1, 0, 1]))
    assert settled.white[0] == pytest.approx(0.09, rel=0.15)
    assert settled.noise[0, NOISE_SHAPES.index("smooth")] == pytest.approx(9, rel=0.2)
    np.testing.assert_equal(*((each.white, each.noise) for each in (Sampler(problem).settle(1), settled)))
    with pytest.raises(InputError, match="must be noise alone"):
        array_problem(noise, jackknife=np.zeros((60, 60)))


def test_a_jackknife_map_leaves_what_the_config_pins():
    rng = np.random.default_rng(0)
    noise, other = (3 * gaussian_filter(rng.normal(size=(40, 40)), 0.9) for _ in "ab")
    keys = {"jackknife": other, "error": "2 mJy/beam"}
    white = _from_jackknives(array_problem(noise, correlated_noise=False, **keys), rng)
    assert not white.noise.any() and 4 * white.white[0] == pytest.approx(other.var(), rel=0.15)
    assert _from_jackknives(array_problem(noise, infer_error_scale=False, **keys), rng).white[0] == 1


def test_a_map_with_no_noise_keeps_its_stated_errors():
    y, x = np.indices((24, 24))
    problem = array_problem(50 * 2 ** (-4 * ((x - 11) ** 2 + (y - 12) ** 2) / 9) + 1, error="1 mJy/beam")
    assert not problem.fields.rescaled and problem.sources.min_flux > 0.8


@pytest.mark.parametrize("order", [0, 3])
def test_with_only_the_noise_left_to_settle(order):
    fit = {"sources": {"confusion": False}, "fourier": {"order": order}}
    mock = make_mock(load_settings({"mock": {"bands": "PSW", "size": "2 arcmin", "galaxies": FEW}} | fit))
    sampler = Sampler(build_problem(mock.settings).problem)
    state, (values, _) = sampler.advance(sampler.start(1, 0), 10)
    assert state["field"].size == 0 and values["chi2"].mean() == pytest.approx(400, rel=0.15)
