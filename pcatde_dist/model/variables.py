"""What each draw records, declared once for the sampler, the store and the convergence checks."""

from typing import Any, Literal, NamedTuple

import numpy as np

from pcatde_dist.model.problem import Problem

MOVES = ("single", "pair", "split_merge", "birth_death", "recolor", "recolor_pair", "exchange", "slide")


class Variable(NamedTuple):
    group: Literal["posterior", "sample_stats"]
    dims: tuple[str, ...]  # after chain and draw
    dtype: str
    units: str | tuple[str, ...]  # one for all, or one for each label of its only dimension
    description: str
    monitored: bool = True  # whether R-hat and ESS must reach their targets

    @property
    def attributes(self) -> dict[str, Any]:
        if isinstance(self.units, str):
            return {"units": self.units, "description": self.description}
        return {"units": "see label_units", "label_units": list(self.units), "description": self.description}


def variables(problem: Problem) -> dict[str, Variable]:
    flux, level = problem.bands[0].flux_unit, problem.bands[0].level_unit
    declared = {
        "n_sources": Variable(
            "posterior",
            (),
            "int32",
            "1",
            "Number of sources above min_flux in the whole domain, and of known ones",
        ),
        "total_flux": Variable("posterior", ("band",), "float64", flux, "Summed flux of those sources"),
        "background": Variable("posterior", ("band",), "float64", level, "Uniform level of the map"),
        "chi2": Variable("sample_stats", ("band",), "float64", "1", "Chi-squared over the usable pixels"),
        "acceptance": Variable(
            "sample_stats", ("move",), "float32", "1", "Share accepted; NaN if none was made", monitored=False
        ),
        "time": Variable("sample_stats", (), "float32", "s", "Processor time of the draw", monitored=False),
    }
    if problem.templates:
        units = tuple(template.unit or "1" for template in problem.templates)
        shared = units[0] if len(set(units)) == 1 else units
        declared["template_amplitude"] = Variable(
            "posterior", ("template",), "float64", shared, "Factor on each template's map"
        )
    if problem.fourier:
        declared["fourier_coefficient"] = Variable(
            "posterior", ("wave_y", "wave_x"), "float32", level, "Diffuse field's series", monitored=False
        )
    return declared | _known_sources(problem) | _hyperparameters(problem)


def _unmonitored(dims: tuple[str, ...], units: str, description: str) -> Variable:
    return Variable("posterior", dims, "float32", units, description, monitored=False)


def _known_sources(problem: Problem) -> dict[str, Variable]:
    if not problem.known:
        return {}
    return {
        "known_flux": _unmonitored(
            ("known", "band"), problem.bands[0].flux_unit, "Flux of each known source"
        ),
        "known_x": _unmonitored(("known",), "pix", "Its column in the reference map"),
        "known_y": _unmonitored(("known",), "pix", "Its row in the reference map"),
    }


def _hyperparameters(problem: Problem) -> dict[str, Variable]:
    inferred, first = problem.inferred, problem.bands[0]
    counts = inferred.slope or problem.sources.confusion_flux
    listed = problem.known and np.isnan(problem.known.log_flux_mean).any()
    density = f"{first.per_flux_unit} {'deg-2' if first.pixel_size else 'pix-1'}"
    table = {
        "counts": (counts, ("knot",), density, "dN/dS of the sources that are not known, at each flux"),
        "slope": (counts, ("knot",), "1", "-d ln(dN/dS) / d ln S, from each flux to the next"),
        "color_ratio": (inferred.color_ratio, ("color",), "1", "Median of flux over reference flux"),
        "color_dex": (inferred.color_dex, ("color",), "dex", "Scatter of that ratio"),
        "color_correlation": (inferred.color_correlation, ("color_pair",), "1", "Between two log ratios"),
        "known_median_flux": (listed, (), first.flux_unit, "Of the known sources that have no flux prior"),
        "known_dex": (listed, (), "dex", "Scatter of their fluxes"),
        "fourier_rms": (inferred.fourier_rms, (), first.level_unit, "Amplitude of the diffuse field"),
        "fourier_index": (inferred.fourier_index, (), "1", "Index of its power spectrum"),
        "fourier_color": (inferred.fourier_color, ("band",), "1", "Its factor in each band"),
        "error_scale": (inferred.error_scale, ("band",), "1", "Factor on each band's errors"),
    }
    return {name: _unmonitored(*entry[1:]) for name, entry in table.items() if entry[0]}


def coordinates(problem: Problem) -> dict[str, list[str]]:
    """The labels along each dimension that `variables` names."""
    bands = [band.name for band in problem.bands]
    orders = range(1, problem.fourier.order + 1) if problem.fourier else ()
    waves = [f"{kind}{n}" for n in orders for kind in ("sin", "cos")]
    labels = {
        "band": bands,
        "move": list(MOVES),
        "template": [template.label for template in problem.templates],
        "wave_y": waves,
        "wave_x": waves,
        "known": list(problem.known.names) if problem.known else [],
        "knot": [f"{flux:.6g}" for flux in problem.sources.knots],
        "color": bands[1:],
        "color_pair": [f"{a}_{b}" for i, b in enumerate(bands[1:], 1) for a in bands[1:i]],
    }
    used = {dim for variable in variables(problem).values() for dim in variable.dims}
    return {dim: names for dim, names in labels.items() if dim in used}
