"""The command line against posteriors that were integrated elsewhere."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from pcatde_dist.diagnostics.mixing import mixing
from verification.faults.command import Command, settings

EXACT = Path(__file__).parents[3] / "shared" / "exact"


@pytest.mark.skipif(not EXACT.exists(), reason="needs the shared problems")
@pytest.mark.parametrize("name", ["blend", "edge", "twoband"])
def test_an_integrated_posterior_is_reproduced(name, tmp_path):
    store = tmp_path / "run.zarr"
    with Command("run", EXACT / name / "config.toml", "--store", store, *settings(draws=2500)) as command:
        assert command.finish() == 0, command.output
    posterior = xr.open_datatree(store, engine="zarr")["posterior"].to_dataset().load()
    found = {"n_sources": posterior.n_sources} | {f"p_n{n}": posterior.n_sources == n for n in range(14)}
    for band in posterior.band.values:
        found |= {f"{key}_{band}": posterior[key].sel(band=band) for key in ("total_flux", "background")}
    for label in posterior.template.values if "template" in posterior.dims else ():
        found[f"template_{label}"] = posterior.template_amplitude.sel(template=label)

    scores = {}
    for key, answer in json.loads((EXACT / name / "answer.json").read_text()).items():
        if not key.startswith("p_n") or answer["mean"] > 0.01:
            draws = found[key].values.astype(float)
            error = np.hypot(answer["error"], draws.std() / np.sqrt(mixing(draws).ess))
            scores[key] = round(float((draws.mean() - answer["mean"]) / error), 2)
    print(scores)
    assert max(map(abs, scores.values())) < 4, scores
