"""The migration from format 1. It happens in memory, and reaches the store with a writer's first commit."""

import json
from typing import Any

import numpy as np

from pcatde_dist.model.problem import Problem
from pcatde_dist.model.state import State

# All that it could record, in the order of tables, by role and group.
VARIABLES = (
    ("headline", "posterior", "n_sources total_flux background template_amplitude"),
    ("headline", "sample_stats", "chi2"),
    ("hyperparameter", "posterior", "counts slope color_ratio color_dex color_correlation"),
    ("hyperparameter", "posterior", "known_median_flux known_dex"),
    ("hyperparameter", "posterior", "fourier_rms fourier_index fourier_color error_scale"),
    ("detail", "posterior", "fourier_coefficient known_flux known_x known_y"),
    ("detail", "sample_stats", "acceptance time"),
)
# The moves in the order of its arrays, and the acceptance to which each was tuned.
MOVES = {
    "single": 0.3,
    "pair": 0.3,
    "split_merge": np.nan,
    "birth_death": np.nan,
    "recolor": np.nan,
    "recolor_pair": 0.35,
    "exchange": np.nan,
    "slide": np.nan,
}
STEP = np.dtype([("size", "f8"), ("target_acceptance", "f8"), ("proposed", "i8"), ("accepted", "i8")])


def upgrade_metadata(attributes: dict[str, Any], documents: dict[str, Any]) -> None:
    if "observed_data" not in documents:  # it has no commit yet
        return
    observed = documents["observed_data"]["attributes"]
    recipe = _without_classes(json.loads(observed["recipe"]))
    inferred = recipe.get("inferred", {})
    recipe["inferred"] = {name: [] if bands is True else bands for name, bands in inferred.items() if bands}
    observed["recipe"] = json.dumps(recipe)
    attributes["settings"] = json.dumps(json.loads(attributes["settings"]) | {"model": {"ideal": True}})
    attributes["variables"] = json.dumps(
        {
            name: {"group": group, "role": role, "monitored": role == "headline"}
            for role, group, names in VARIABLES
            for name in names.split()
            if f"{group}/{name}" in documents
        }
    )


def upgrade_state(state: State, problem: Problem) -> State:
    """Its sources were the rows of one table, and its hyperparameters the slots of two vectors."""
    bands, sources = len(problem.bands), state["sources"]
    edges = np.cumsum([len(problem.sources.knots), bands - 1, bands - 1])
    slope, color_mean, color_log_width, color_partial = np.split(state["population"][:-2], edges)
    steps = zip(MOVES.items(), state["steps"], state["tally"], strict=True)
    upgraded = {
        "x": sources[:, 0],
        "y": sources[:, 1],
        "flux": sources[:, 2 : 2 + bands],
        "identity": (sources[:, -1] if problem.known else np.zeros(len(sources))).astype(np.int32),
        "slope": slope,
        "color_mean": color_mean,
        "color_log_width": color_log_width,
        "color_partial": color_partial,
        "known_log_median": state["population"][-2],
        "known_log_width": state["population"][-1],
        "fourier_log_rms": state["spectrum"][0],
        "fourier_index": state["spectrum"][1],
        "proposal_density": state["effort"],
        **{
            name: state[name] for name in ("linear", "fourier_color", "error_scale", "tile_side", "generator")
        },
        **{f"step.{move}": np.array((size, aim, *tally), STEP) for (move, aim), size, tally in steps},
    }
    return {name: np.array(values, order="C") for name, values in upgraded.items()}


def _without_classes(recipe: Any) -> Any:
    if not isinstance(recipe, dict) or "array" in recipe:
        return recipe
    members = {name: _without_classes(member) for name, member in recipe["members"].items()}
    return list(members.values()) if recipe["kind"] in ("tuple", "list") else members
