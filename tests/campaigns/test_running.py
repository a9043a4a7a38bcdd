"""The bookkeeping of campaigns, on the toy sampler."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pcatde_dist
from pcatde_dist import InputError
from pcatde_dist.analysis.pooling.text import describe
from pcatde_dist.store.campaign import CampaignFolder
from tests.campaigns.examples import HALO, MOCKS, field_config, write_map

pytestmark = pytest.mark.usefixtures("toy_cluster")


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and ".lease" not in p.parts}


@pytest.fixture
def campaign(tmp_path):
    assert pcatde_dist.run(MOCKS, tmp_path / "c", quiet=True).exit_status == 0
    return tmp_path / "c"


def test_a_member_is_the_mock_that_the_mock_command_writes(tmp_path):
    config = MOCKS | {"grid": {"mock": {"cirrus": {"level": [8]}}}}
    pcatde_dist.run(config, tmp_path / "c", quiet=True)
    written = pcatde_dist.mock(config, tmp_path / "mocks")[1]
    assert written.parent.name == "level-8_001"
    folder = CampaignFolder(tmp_path / "c")
    image = folder.store("level-8_001").problem.bands[0].image
    np.testing.assert_allclose(image, pcatde_dist.check(written).problem.bands[0].image)
    assert 0.7 < np.std(image - sum(folder.known("level-8_001").maps.values())) < 1.3


def test_only_what_is_new_is_sampled_again(campaign, toy_cluster):
    assert "2 members; 2 done" in str(pcatde_dist.run(MOCKS, campaign, quiet=True))
    pcatde_dist.resume(campaign, ["mock.realizations=3"], quiet=True)
    assert toy_cluster == ["000", "001", "002"]
    pcatde_dist.resume(campaign, ["run.draws=16"], quiet=True)
    assert [member.draws for member in pcatde_dist.status(campaign).members] == [16] * 3


def test_other_settings_are_refused_and_change_nothing(campaign, tmp_path):
    before = contents(campaign)
    for override, message in {
        "mock.seed=2": "000 differs in bands.PSW.image",
        "run.seed=2": "differs in run.seed",
        "mock.realizations=1": "holds the member 001",
    }.items():
        with pytest.raises(InputError, match=message):
            pcatde_dist.run(MOCKS, campaign, [override])
    for override in ("sources.slope=2", "run.chains=3", "inject.realizations=3"):
        with pytest.raises(InputError, match="resumed campaign can"):
            pcatde_dist.resume(campaign, [override])
    with pytest.raises(InputError, match="is not a campaign"):
        pcatde_dist.run(MOCKS, tmp_path)
    with CampaignFolder(campaign).held(), pytest.raises(InputError, match="another run"):
        pcatde_dist.resume(campaign)
    assert contents(campaign) == before


def test_a_config_that_no_member_can_use_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="min_flux"):
        pcatde_dist.run(MOCKS, tmp_path / "c", ["sources.min_flux=3 adu"])
    assert not (tmp_path / "c").exists()


def test_a_limit_leaves_the_campaign_resumable(tmp_path):
    summary = pcatde_dist.run(MOCKS, tmp_path / "c", ["run.max_time=1 ms"], quiet=True)
    assert summary.exit_status == 3 and "2 waiting" in str(summary) and "pcatde resume" in str(summary)
    with pytest.raises(InputError, match="nothing to pool yet"):
        pcatde_dist.pool(tmp_path / "c")
    moved = shutil.move(tmp_path / "c", tmp_path / "moved")
    assert pcatde_dist.resume(moved, ["run.max_time="], quiet=True).exit_status == 0


def test_a_bad_field_fails_alone_and_can_be_mended(tmp_path, toy_cluster):
    fields = {name: {"maps": str(tmp_path / f"{name}.fits"), "center": "150 60"} for name in "abc"}
    config, store = field_config(fields=fields, templates=[HALO]), tmp_path / "c"
    write_map(fields["b"]["maps"], 1), write_map(fields["c"]["maps"], 2)
    with pytest.raises(InputError, match=r"a\.fits.*\(in a\)$"):
        pcatde_dist.check(config)
    summary = pcatde_dist.run(config, store, quiet=True)
    assert [member.state for member in summary.members] == ["failed", "done", "done"]
    assert summary.exit_status == 1 and "a.fits" in str(pcatde_dist.status(store))
    assert list(pcatde_dist.pool(store).members["state"]) == ["failed", "not converged", "not converged"]

    write_map(fields["a"]["maps"])
    write_map(fields["b"]["maps"], 1)  # a new file with the same pixels
    assert pcatde_dist.run(config, store, quiet=True).exit_status == 0
    assert toy_cluster == ["b", "c", "a"]
    assert sum("usable pixels" in note for note in pcatde_dist.check(config).notes) == 3

    write_map(fields["c"]["maps"], 3)
    with pytest.raises(InputError, match=r"c differs in bands\.PSW\.image"):
        pcatde_dist.run(config, store)
    Path(fields["c"]["maps"]).unlink()
    assert pcatde_dist.resume(store, ["run.draws=16"], quiet=True).exit_status == 0


def test_a_damaged_member_is_reported_and_the_rest_go_on(campaign):
    (campaign / "members/000.zarr/zarr.json").write_text("{")
    summary = pcatde_dist.resume(campaign, ["run.draws=16"], quiet=True)
    assert [member.state for member in summary.members] == ["failed", "done"]
    assert list(pcatde_dist.pool(campaign).left_out) == ["000"]


def test_members_that_are_done_but_not_right_are_named(campaign):
    for summary in (pcatde_dist.resume(campaign, quiet=True), pcatde_dist.status(campaign)):
        assert not summary.converged and summary.exit_status == 0
        assert "warning: 2 of 2 members have not converged: 000 (R-hat" in str(summary)
        assert "warning: 001: PSW: chi2 is" in str(summary)
    assert "001: PSW: chi2 is" in describe(pcatde_dist.pool(campaign))
    lenient = pcatde_dist.resume(campaign, ["run.target_rhat=9", "run.target_ess=1"], quiet=True)
    assert lenient.converged and "not converged" not in str(lenient)
