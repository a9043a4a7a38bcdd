"""Whatever a move or an update takes for a ratio of posteriors is a difference of `log_posterior`."""

from dataclasses import replace
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp

from pcatde_dist.model.hyperpriors import log_hyperprior
from pcatde_dist.model.linear import spectrum_of
from pcatde_dist.model.posterior import log_posterior
from pcatde_dist.model.state import stated_values
from pcatde_dist.sampler import metropolis
from pcatde_dist.sampler.chain import Sampler
from pcatde_dist.sampler.diffuse import schemes, spectrum
from pcatde_dist.sampler.hyper.colors import Colors
from pcatde_dist.sampler.hyper.counts import Counts
from pcatde_dist.sampler.hyper.error_scale import ErrorScale
from pcatde_dist.sampler.hyper.field_color import FieldColor
from pcatde_dist.sampler.hyper.listing import Listing
from pcatde_dist.sampler.hyper.population import Population
from pcatde_dist.sampler.registry import MOVES
from pcatde_dist.sampler.sources.tiling import Tiling
from pcatde_dist.sampler.update import Turn
from verification.calibration import blank
from verification.gaussian_fields import with_fields
from verification.integration import linear_model
from verification.lensed import with_lens
from verification.lists import with_listing
from verification.populations import with_rare_colors
from verification.probes import Probe
from verification.problems import observe, prior_sources, with_fourier
from verification.small_posteriors import OTHER_MOVES

ROUNDING = 0.03  # in a log likelihood, from the beams' tables and single precision


@cache
def typical():
    """A problem with every kind of term, and a state of it in which nothing has its stated value."""
    problem, rng = with_fourier(blank(), order=4), np.random.default_rng(0)
    problem = observe(problem, prior_sources(problem, 12, rng), rng)
    sampler = Sampler(problem)
    return sampler, sampler.advance(sampler.start(0, 0), 10)[0]


def fresh():
    sampler, state = typical()
    sampler.workspace.rebuild(state := sampler.completed(state))
    return sampler.problem, sampler.workspace, state


def listed(problem, state):
    """With the rows that share a flux prior free to be empty, and their sources in reach of the counts."""
    problem, flux = with_listing(problem), state["flux"].copy()
    free = problem.may_be_empty[state["identity"]]
    flux[free] *= np.array([[0.6], [1.5]]) / flux[free, :1]
    return problem, state | {
        "flux": flux,
        "listing": np.array([0.3, 0.2, 0.8]),
        "mean_empty": np.array(300.0),
    }


def source_ratios(move, model, count=40):
    """For sweeps of one proposal a tile: the states, and the kernel's ratio less the proposals' own."""
    (problem, _, state), rng, found = fresh(), np.random.default_rng(1), []
    if model in ("listing", "lens"):
        problem, state = listed(problem, state)
    if model == "lens":
        problem = with_lens(problem)
        state |= {"lens": np.array([1.3, 0.4]), "adjustable": np.ones(1)}
    if model != "ideal":
        problem = with_rare_colors(problem)
        state |= {"color_drift": np.array([-0.4, 0.7]), "rare_share": np.array(0.8)}
    probe = Probe(problem, move, beside=())
    state["proposal_density"][:] = 1e-6
    probe.workspace.rebuild(state)
    scratches = probe.workspace.derived(Tiling).scratches
    scratches.put(scratch := scratches.get())
    tiles = scratch[0][0]
    while len(found) < count:
        before, tiles["log_likelihood_ratio"] = dict(state), np.nan
        probe.sources.step(state, probe.workspace, rng, Turn(0))
        accepted = tiles["log_ratio"] - tiles["log_proposal_ratio"] + tiles["log_likelihood_ratio"]
        if np.isfinite(accepted).any():
            found.append((before, dict(state), np.nansum(accepted)))
    return problem, found


@pytest.mark.parametrize(
    ("move", "model"),
    [*product(OTHER_MOVES, ["ideal", "rare colours"]), *product(MOVES, ["listing", "lens"])],
)
def test_a_source_move(move, model):
    problem, found = source_ratios(move, model)

    def misses(**changes):
        def by_log_flux(state):
            return log_posterior(problem, state | changes) + np.log(state["flux"]).sum()

        return np.abs([by_log_flux(after) - by_log_flux(before) - ratio for before, after, ratio in found])

    assert misses().max() < ROUNDING
    assert misses(error_scale=np.full(3, 0.3)).max() > 10 * ROUNDING
    if (move, model) == ("birth_death", "lens"):
        assert misses(lens=np.zeros(2)).max() > 10 * ROUNDING


def log_marginal(problem, state):
    """With the mean count integrated out."""
    means = (len(state["x"]) - 3) * np.exp(np.arange(-4, 2, 0.2))
    return logsumexp([log_posterior(problem, state | {"mean_count": mean}) + np.log(mean) for mean in means])


@pytest.mark.parametrize("part", range(3))
@pytest.mark.parametrize("is_listed", [False, True], ids=["ideal", "listing"])
def test_a_walk_of_the_population(part, is_listed):
    problem, _, state = fresh()
    if is_listed:
        problem, state = listed(problem, state)
    walker = Population(problem).walkers[part]
    log_density = log_marginal if isinstance(walker, Counts) else log_posterior
    directions, before = len(walker.axes) + len(walker.joint), log_density(problem, state)

    def stepped(direction, log_uniform):
        uniforms, moved = np.full((1, directions, 3), 0.5), dict(state)  # steps of no length
        uniforms[0, direction] = 0.5, 0.9, np.exp(log_uniform)
        walker.walk(moved, uniforms)
        return moved if any((moved[name] != state[name]).any() for name in walker.names) else None

    for direction in range(directions):
        ratio = log_density(problem, stepped(direction, -700)) - before
        assert stepped(direction, ratio - 1e-5) and not stepped(direction, ratio + 1e-5)


@pytest.mark.parametrize("is_ideal", [False, True])
def test_colours_on_a_line_pass_the_limit_on_their_correlation_only_in_the_ideal_model(is_ideal):
    problem, rng = blank() if is_ideal else with_fields(blank()), np.random.default_rng(0)
    colors, state = Colors(problem), stated_values(problem)
    state["color_mean"] = np.zeros(2)
    state |= {"x": np.zeros(50), "flux": np.exp(np.outer(rng.normal(0, 0.3, 50), [0, 1, 2]))}
    colors.walk(state, rng.random((300, len(colors.axes) + len(colors.joint), 3)))
    correlation = colors.record(state)["color_correlation"][0]
    assert correlation > 0.995 if is_ideal else 0.98 < correlation <= 0.99
    assert np.isfinite(log_hyperprior(with_fields(blank()), state)) != is_ideal


def gamma_misses(problem, draw, name, power, changes=()):
    """The parameter goes as a gamma variate to that power, so the two densities must differ by a constant."""
    differences = []
    for share in (0.7, 1.0, 1.4):
        shapes, (_, _, state) = [], fresh()

        def gamma(shape, share=share, shapes=shapes):
            shapes.append(shape)
            return share * shape

        state.update(changes)
        draw(state, SimpleNamespace(gamma=gamma))
        variates = share * np.array(shapes)
        of_draw = np.sum((np.array(shapes) - 1) * np.log(variates) - variates)
        log_jacobian = (power - 1) * np.log(variates).sum()
        differences.append(log_posterior(problem, state) + log_jacobian - of_draw)
        assert (state[name] != typical()[1][name]).any()
    return np.ptp(differences)


def test_the_draw_of_the_mean_count():
    problem, _, _ = fresh()
    assert gamma_misses(problem, Counts(problem).draw_mean, "mean_count", 1) < 1e-8


def test_the_draws_of_the_mean_numbers_of_sources_and_of_empty_rows():
    problem, state = listed(*fresh()[::2])
    is_kept = state["identity"] != 1
    state |= {name: state[name][is_kept] for name in ("x", "y", "flux", "identity")}
    assert gamma_misses(problem, Counts(problem).draw_mean, "mean_count", 1, state) < 1e-8
    assert gamma_misses(problem, Listing(problem).draw_mean, "mean_empty", 1, state) < 1e-8


def test_the_draw_of_the_error_scales():
    problem, workspace, _ = fresh()

    def draw(state, rng):
        ErrorScale(problem).step(state, workspace, rng, Turn(0))

    assert gamma_misses(problem, draw, "error_scale", -0.5) < ROUNDING


def draw_field_color(workspace, state, rng):
    FieldColor(typical()[0].problem).step(state, workspace, rng, Turn(0))


def draw_color_mean(workspace, state, rng):
    Colors(typical()[0].problem).draw_mean(state, rng)


def draw_block(workspace, state, rng):
    residual, block = workspace.residual, workspace.derived(schemes.OneBlock).block
    residual.shift(state, block.step(state, residual.gradient(state), rng.standard_normal(len(block.places))))


def draw_templates(workspace, state, rng):
    scheme = workspace.derived(schemes.ScaleByScale)
    with scheme.moving(state) as gradient:
        scheme.templates.move(state, gradient, rng)


@pytest.mark.parametrize("draw", [draw_field_color, draw_color_mean, draw_block, draw_templates])
def test_a_gaussian_draw(draw):
    """A draw is linear in its normals, so its log posterior is a constant less half their squares."""
    sums, squares = [], []
    for seed in range(5):
        (problem, workspace, state), rng, normals = fresh(), np.random.default_rng(seed), []

        def standard_normal(size, rng=rng, normals=normals):
            normals.extend(drawn := 1.5 * rng.standard_normal(size))
            return drawn

        draw(workspace, state, SimpleNamespace(standard_normal=standard_normal))
        squares.append(np.square(normals).sum() / 2)
        sums.append(log_posterior(problem, state) + squares[-1])
    assert np.ptp(sums) < ROUNDING and np.ptp(squares) > 10 * ROUNDING


def test_the_potential_of_the_trajectories():
    (problem, workspace, state), rng = fresh(), np.random.default_rng(0)
    for octave in workspace.derived(schemes.ScaleByScale).octaves:
        places, (width, times, _, prior_gradient) = octave.curvature.places, octave._whiten(state)
        change, moved = rng.standard_normal(len(places), np.float32), state["linear"].copy()
        moved[places] += width * change
        force = width * workspace.residual.gradient(state)[places] + prior_gradient
        expected = log_posterior(problem, state | {"linear": moved}) - log_posterior(problem, state)
        assert change @ (force - times(change) / 2) == pytest.approx(expected, abs=ROUNDING) and expected < -1


@pytest.fixture
def log_ratios(monkeypatch):
    """Of the Metropolis tests, all of which then accept."""
    typical()
    seen = []
    monkeypatch.setattr(metropolis, "accepts", lambda log_ratio, rng: seen.append(log_ratio) or True)
    return seen


@pytest.mark.parametrize("steps", [(1, 0), (0, 1)], ids=["holding", "scaling"])
@pytest.mark.parametrize("seed", range(4))
def test_a_step_of_the_spectrum_given_the_field(steps, seed, log_ratios, monkeypatch):
    problem, workspace, state = fresh()
    monkeypatch.setattr(spectrum, "HOLDING_STEPS", steps[0])
    monkeypatch.setattr(spectrum, "SCALING_STEPS", steps[1])
    scheme, moved = workspace.derived(schemes.ScaleByScale), typical()[0].completed(state)
    gradient = workspace.residual.gradient(state)
    scheme.spectrum.rescale(scheme.octaves[0].curvature, moved, gradient, np.random.default_rng(seed))
    log_jacobian = np.log(moved["linear"] / state["linear"]).sum()
    expected = log_posterior(problem, moved) - log_posterior(problem, state) + log_jacobian
    assert log_ratios == [pytest.approx(expected, abs=ROUNDING)]


@pytest.mark.parametrize("seed", range(4))
def test_a_step_of_the_spectrum_with_the_field_integrated_out(seed, log_ratios):
    problem, workspace, state = fresh()
    scheme, moved, gradient = (
        workspace.derived(schemes.OneBlock),
        dict(state),
        workspace.residual.gradient(state),
    )
    scheme.spectrum.walk(scheme.block, moved, gradient, np.random.default_rng(seed))

    def log_evidence(at):
        """A Gaussian's integral, from its peak and its precision."""
        (rms, index), scales = spectrum_of(at), zip(problem.bands, at["error_scale"], strict=True)
        fourier = replace(problem.fourier, rms=rms, index=index, colors=at["fourier_color"])
        design, _, variances = linear_model(replace(problem, fourier=fourier))
        weight = np.concatenate([band.weight[band.usable] / scale**2 for band, scale in scales])
        peak = log_posterior(problem, at | {"linear": at["linear"] + scheme.block.step(at, gradient, 0.0)})
        return peak - np.linalg.slogdet(design.T * weight @ design + np.diag(1 / variances))[1] / 2

    assert log_ratios == [pytest.approx(log_evidence(moved) - log_evidence(state), abs=ROUNDING)]
