"""The pilot chain, which settles the strengths of the noise and the fields for all the others.

It takes turns at sampling the sources and at refitting the strengths. Each round is a function of the state,
so a run can commit between any two.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pcatde_dist.arrays import Complexes, Floats
from pcatde_dist.model import colors, counts, ellipses
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.model.fields.settled import Settled
from pcatde_dist.model.listing import FAINT_SLOPE, faint_moment
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.source_prior import log_over_floor
from pcatde_dist.model.state import Shaped, State
from pcatde_dist.render.fields.conditional import Conditional
from pcatde_dist.render.fields.maps import FieldMaps
from pcatde_dist.render.fields.noise_maps import NoiseMaps
from pcatde_dist.sampler import tuning
from pcatde_dist.sampler.fields.envelope import first_envelope
from pcatde_dist.sampler.fields.refit import refit
from pcatde_dist.sampler.fields.rounds import CLEAR_ROUNDS, FILLING_ROUNDS, FREE_ROUNDS, ROUNDS
from pcatde_dist.sampler.fields.strengths import faint_colors, first_settled, with_cloud_error
from pcatde_dist.sampler.generator import pack_generator, unpack_generator
from pcatde_dist.sampler.start import Cooling, cooling_schedule

if TYPE_CHECKING:
    from pcatde_dist.sampler.chain import Sampler

CLEAR_SWEEPS, DRAWS_A_ROUND = 3, 2
JACKKNIFE_FITS = 12
GAIN = 0.7


def pilot_round(sampler: "Sampler", seed: int, before: State | None) -> State:
    problem = sampler.problem
    if before is None:
        rng = np.random.default_rng([seed, 0, 1])
        done, state = 0, sampler.first_state(_from_jackknives(problem, rng))
    else:
        state = sampler.completed(before)
        done, rng = int(state["pilot_rounds"]), unpack_generator(state["generator"])

    if done < CLEAR_ROUNDS:
        _find_clear_sources(sampler, state, done, rng)
    else:
        state, _ = sampler.advance(sampler.begun(state, rng), DRAWS_A_ROUND)
        (state,), rng = tuning.retune(problem, [state]), unpack_generator(state["generator"])
        gain = 1 / (1 / GAIN + max(done - CLEAR_ROUNDS - FREE_ROUNDS, 0) / 2)
        # The cloud would take the light of the missing sources, and be very slow to give it back.
        most_cloud = Settled.of(state).cloud if done < CLEAR_ROUNDS + FILLING_ROUNDS else np.inf
        _refit(sampler, state, gain, faint_variance(problem, state), rng, most_cloud)
    if done + 1 == ROUNDS:  # the store keeps these fields as a sketch for the analysis
        state = sampler.begun(state, rng)
    return state | {"pilot_rounds": np.array(done + 1), "generator": pack_generator(rng)}


def faint_variance(problem: Problem, state: State) -> float:
    """On each site, if the counts go on under the floor with `FAINT_SLOPE`. Listed sources are not in it."""
    assert problem.fields
    density = _floor_density(problem, state)
    of_listed = faint_moment(state["listing"], problem.sources.log_knots[0], 2) * problem.infers_listing
    share = 1 / (3 - FAINT_SLOPE) - of_listed
    return float(density * (problem.sources.knots[0] * problem.fields.lattice.spacing) ** 2 * share)


def _floor_density(problem: Problem, state: State) -> float:
    return float(np.exp(counts.log_density(problem, state["slope"], float(state["mean_count"]))))


def _find_clear_sources(sampler: "Sampler", state: State, done: int, rng: np.random.Generator) -> None:
    """The floor stays high until the fields have found their strengths, or sources would fill them in."""
    sampler.workspace.rebuild(state)
    schedule = cooling_schedule(sampler.workspace.residual.problem, np.random.default_rng(0))
    early = sum(cooling.step_scale > 1 for cooling in schedule)
    clear: list[Cooling] = [schedule[min(early, len(schedule) - 1)]._replace(error_scale=1)] * CLEAR_SWEEPS
    if done == 0:
        sampler.cool(state, schedule[:early] + 3 * clear, rng)
        _guess_envelope(sampler, state)
    _refit(sampler, state, 1, None, rng)
    sampler.cool(state, clear + (schedule[early:] if done + 1 == CLEAR_ROUNDS else []), rng)


def _guess_envelope(sampler: "Sampler", state: State) -> None:
    """It is level until the bright resolved sources are found, or the cloud would take their light."""
    if not Settled.of(state).cloud.any():
        return
    sampler.workspace.rebuild(state)
    residual = sampler.workspace.residual
    light: Floats = np.zeros(1)
    if wide := residual.ellipses:
        light = wide.maps.on_pixels(wide.in_bands(Shaped.resolved(state).catalog))[0]
    settled = Settled.of(state)._replace(envelope=first_envelope(sampler.problem, light))
    _adopt(sampler, state, settled, residual.with_fields(state).sketch)


def _refit(
    sampler: "Sampler",
    state: State,
    gain: float,
    faint: float | None,
    rng: np.random.Generator,
    most_cloud: Floats | float = np.inf,
) -> None:
    workspace = sampler.workspace
    workspace.rebuild(state)
    given = workspace.residual.with_fields(state)
    settled = refit(workspace.residual.conditional, given, gain, faint, rng)
    # After the step, so that no other strength is raised to make up for it.
    settled = settled._replace(cloud=np.minimum(settled.cloud, most_cloud))
    if faint is not None:  # the counts are known
        density = (1 - gain) * settled.floor_density + gain * _floor_density(sampler.problem, state)
        settled = settled._replace(floor_density=np.array(density))
    root = colors.covariance_root(state["color_log_width"], state["color_partial"])
    change = faint_colors(sampler.problem.sources, state["color_mean"], root @ root.T) - settled.faint_colors
    _adopt(sampler, state, settled._replace(faint_colors=settled.faint_colors + gain * change), given.sketch)


def _adopt(sampler: "Sampler", state: State, settled: Settled, sketch: Complexes) -> None:
    """With fields that give the bands about those spectra."""
    state |= sampler.with_settled(with_cloud_error(sampler.problem, settled))
    if sampler.problem.resolved:
        state |= _above_the_cloud(sampler.problem, state).as_state()
    sampler.workspace.rebuild(state)
    state["field"] = sampler.workspace.residual.conditional.following(sketch)


def _above_the_cloud(problem: Problem, state: State) -> Shaped:
    """Resolved sources that its new strength puts under their floor go back to it, or become known points."""
    sources = Shaped.of(state)
    is_under = sources.is_resolved & (log_over_floor(problem, state, sources) < 0)
    sources = sources._replace(shape=np.where(is_under[:, None], ellipses.POINT, sources.shape))
    return sources.take(~is_under | (sources.identity > 0))


def _from_jackknives(problem: Problem, rng: np.random.Generator) -> Settled:
    """The first strengths, with the noise of the bands that have a jackknife map fitted to that alone."""
    prior, settled = problem.fields, first_settled(problem)
    names = {band.name for band in problem.bands if band.jackknife is not None}
    if not (prior and names):
        return settled
    images = [0 * band.image + (0 if band.jackknife is None else band.jackknife) for band in problem.bands]
    correlated, rescaled = (tuple(names.intersection(each)) for each in (prior.correlated, prior.rescaled))
    blank = replace(
        problem,
        bands=tuple(replace(band, jackknife=None) for band in problem.bands),
        fields=replace(prior, faint=False, cloud_colors=None, correlated=correlated, rescaled=rescaled),
    )
    noise = first_settled(blank)
    for n in range(JACKKNIFE_FITS):
        maps = FieldMaps(Fields(blank, noise))
        given = NoiseMaps(
            [image - np.nanmean(image) for image in images], np.zeros_like(maps.responses.sum(1))
        )
        noise = refit(Conditional(maps), given, 1 / max(n + 1 - JACKKNIFE_FITS // 2, 1), None, rng)
    return settled._replace(white=noise.white, noise=noise.noise, stripe_angle=noise.stripe_angle)
