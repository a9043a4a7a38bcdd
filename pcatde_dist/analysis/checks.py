"""Quick checks of a finished run, for what R-hat of the totals cannot show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcatde_dist.analysis import false_sources
from pcatde_dist.analysis.crowds import find_crowds
from pcatde_dist.analysis.draws import read_chains
from pcatde_dist.analysis.local import LocalRhat, local_rhat
from pcatde_dist.analysis.objects import find_objects, without_knots
from pcatde_dist.analysis.sky import name_place
from pcatde_dist.arrays import Floats
from pcatde_dist.model.beam import GaussianBeam
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.problem import Problem
from pcatde_dist.model.render import render_band, render_templates
from pcatde_dist.store.reader import Store

CHI2_TOLERANCE = 0.25  # errors are seldom known to better than a tenth


def after_run_warnings(store: Store, by_place: bool = True) -> list[str]:
    """One line for each sign that the model does not fit, or that the chains disagree somewhere.

    The checks `by_place` read the catalogues, which takes too long for a campaign's many realizations.
    """
    if not len(store.catalog_draws()):
        return []
    problem = store.problem
    misfit = chi2_warnings(problem, reduced_chi2(store))
    if not by_place:
        return misfit
    chains = read_chains(store, most_sources=3e5, most_draws=100 * store.chains)
    return [
        *misfit,
        *(false_source_objections(store) or []),
        *crowd_warnings(problem, [draw for chain in chains for draw in chain]),
        *disagreement_warnings(problem, local_rhat(problem, chains)),
    ]


def reduced_chi2(store: Store) -> Floats:
    """Mean chi-squared for each usable pixel, by band. A draw from a true model gives 1, whatever it fits."""
    pixels = [band.usable.sum() for band in store.problem.bands]
    return np.asarray(store.array("sample_stats/chi2")[:].mean((0, 1)) / pixels)


def error_scales(store: Store) -> dict[str, float]:
    """The mean factor on the errors, for the bands where it is inferred."""
    inferred = store.problem.inferred.get("error_scale", ())
    if not inferred:
        return {}
    means = store.array("posterior/error_scale")[:].mean((0, 1))
    return {
        b.name: float(mean) for b, mean in zip(store.problem.bands, means, strict=True) if b.name in inferred
    }


def chi2_warnings(problem: Problem, reduced: Floats) -> list[str]:
    """Outside the ideal model the white noise has a least value, so chi-squared may well be low."""
    lines = []
    for band, value in zip(problem.bands, reduced, strict=True):
        if not np.isfinite(value):
            lines.append(f"{band.name}: chi2 is not finite in some draws.")
        elif (value - 1 if problem.fields else abs(value - 1)) > max(
            CHI2_TOLERANCE, 5 * np.sqrt(2 / band.usable.sum())
        ):
            advice = "The errors may be too large, or correlated between pixels."
            if value > 1:
                advice = (
                    "The errors may be too small, the beam wrong, or emission missing from the model "
                    "(try a lower sources.min_flux or a higher fourier.order)."
                )
            if band.name in problem.inferred.get("error_scale", ()):
                advice = (
                    "The inferred scale on the errors makes up for that, but would hide a wrong model too."
                )
            lines.append(f"{band.name}: chi2 is {value:.2f} a pixel, where a good fit gives 1. {advice}")
    return lines


def false_source_objections(store: Store) -> list[str] | None:
    """None where the tests cannot be made."""
    problem = store.problem
    if problem.known:  # a list need not lie at random
        return None
    amplitudes = (
        store.array("posterior/template_amplitude")[:].mean((0, 1)) if problem.templates else np.zeros(0)
    )
    draws = [draw.catalog for draw in store.catalogs(limit=false_sources.DRAWS)]
    band, others = problem.bands[0], render_templates(problem, amplitudes)[0]
    if problem.resolved:
        others = others + _resolved_light(problem, draws)
        draws = [draw.take(~draw.is_resolved) for draw in draws]
    signs = false_sources.signs_of_false_sources(band, draws, others)
    return signs.objections() if signs else None


def _resolved_light(problem: Problem, draws: Sequence[Catalog]) -> Floats:
    """Roughly, in the first band. It is NaN on the objects that have structure, whose knots do cluster."""
    band, sources = problem.bands[0], Catalog.joined(draws)
    sources, core = sources.take(sources.is_resolved), GaussianBeam(band.beam.core, band.beam.peak)
    image = render_band(replace(band, beam=core, transfer=None), sources, sources.flux[:, 0] / len(draws))
    y, x = np.indices(image.shape, float)
    for host in (each for each in find_objects(problem, draws) if each.has_structure):
        image[host.covers(Catalog(x, y, x))] = np.nan
    return image


def crowd_warnings(problem: Problem, draws: Sequence[Catalog]) -> list[str]:
    few = draws[:: max(1, len(draws) // 20)]
    crowds = find_crowds(problem.bands[0], without_knots(problem, few, find_objects(problem, draws)))
    places = "; ".join(
        f"{name_place(problem.bands[0], x, y)}, with {number:.0f} where chance gives {expected:.2g}"
        for x, y, number, expected in crowds[:3]
    )
    advice = (
        "That is how a resolved object looks, or a bright source under the wrong beam. "
        "Mask it, fit it with a template, or give the measured beam."
    )
    if problem.resolved:
        advice = "That is how a cluster of sources looks, or a bright source under the wrong beam."
    return [f"Sources crowd together at {places}. {advice}"] if crowds else []


def disagreement_warnings(problem: Problem, local: LocalRhat) -> list[str]:
    places = "; ".join(
        f"{name_place(problem.bands[0], place.x, place.y)}, "
        f"R-hat {min(place.rhat, 99):.2f} in {place.quantity}"
        for place in local.worst_places()
    )
    return [f"The chains disagree locally, worst at {places}. Treat the sources there with care."] * bool(
        places
    )
