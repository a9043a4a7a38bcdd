"""The command line against posteriors that were integrated elsewhere."""

import json
from pathlib import Path

import pytest

from verification.command_posterior import sampled, score

EXACT = Path(__file__).parents[2] / "shared" / "exact"


@pytest.mark.skipif(not EXACT.exists(), reason="needs the shared problems")
@pytest.mark.parametrize("name", ["blend", "edge", "twoband"])
def test_a_posterior_that_was_integrated_elsewhere_is_reproduced(name, tmp_path):
    posterior = sampled(EXACT / name / "config.toml", tmp_path / "run.zarr", draws=2500)
    found = {"n_sources": posterior.n_sources} | {f"p_n{n}": posterior.n_sources == n for n in range(14)}
    for band in posterior.band.values:
        found |= {f"{key}_{band}": posterior[key].sel(band=band) for key in ("total_flux", "background")}
    for label in posterior.template.values if "template" in posterior.dims else ():
        found[f"template_{label}"] = posterior.template_amplitude.sel(template=label)

    scores = {}
    for key, answer in json.loads((EXACT / name / "answer.json").read_text()).items():
        if not key.startswith("p_n") or answer["mean"] > 0.01:
            scores[key] = score(found[key], answer["mean"], answer["error"])
    print(scores)
    assert max(map(abs, scores.values())) < 4, scores
