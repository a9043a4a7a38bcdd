"""A campaign's posteriors for ArviZ, laid out so that no R-hat can compare different data."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from pcatde_dist.analysis.pooling.members import Measured, spread

ONLY_CASE = "all"


def pooled_tree(members: Sequence[Measured], cases: Mapping[str, Sequence[Measured]]) -> xr.DataTree:
    """`posterior` has the members along a dimension of their own, each with its chains.

    `pooled/CASE` has a case's realizations, with equally many draws from each, as one chain.
    """
    groups = {"posterior": _side_by_side(members)}
    for name, own in cases.items():
        merged = _side_by_side(own).drop_vars(["chain", "draw", "member", "converged"])
        merged = merged.rename(draw="step").stack(draw=("member", "chain", "step"), create_index=False)
        # Shuffled, so that the halves that a split R-hat compares hold the same mixture.
        merged = merged.isel(draw=np.random.default_rng(0).permutation(merged.sizes["draw"]))
        merged = merged.assign_coords(draw=np.arange(merged.sizes["draw"]))
        groups[f"pooled/{name or ONLY_CASE}"] = merged.expand_dims(chain=[0]).transpose("chain", "draw", ...)
    return xr.DataTree.from_dict(groups)


def _side_by_side(members: Sequence[Measured]) -> xr.Dataset:
    """Thinned to the shortest, since padding would make every R-hat NaN."""
    chains, draws = (min(each.posterior.sizes[dim] for each in members) for dim in ("chain", "draw"))
    parts = [
        each.posterior.isel(chain=slice(chains), draw=spread(each.posterior.sizes["draw"], draws))
        for each in members
    ]
    joined = xr.concat(
        parts, "member", "all", "minimal", compat="override", join="outer", combine_attrs="drop_conflicts"
    )
    labels = {
        "chain": np.arange(chains),
        "draw": np.arange(draws),
        "member": np.array([each.entry.name for each in members], object),
        "converged": ("member", [each.verdict.converged for each in members]),
    }
    return joined.assign_coords(labels).transpose("chain", "draw", "member", ...)
