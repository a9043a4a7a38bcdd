"""The posterior that `pcatde run` gives, against integrated means."""

import numpy as np
import xarray as xr

from pcatde_dist.diagnostics.mixing import mixing
from verification.faults.command import Command, settings


def sampled(config, store, draws):
    with Command(
        "run", config, "--store", store, "--set", "model.ideal=true", *settings(draws=draws)
    ) as command:
        assert command.finish() == 0, command.output
    return xr.open_datatree(store, engine="zarr")["posterior"].to_dataset().load()


def score(draws, mean, error):
    """In combined standard errors."""
    draws = draws.values.astype(float)
    return round(float((draws.mean() - mean) / np.hypot(error, draws.std() / np.sqrt(mixing(draws).ess))), 2)
