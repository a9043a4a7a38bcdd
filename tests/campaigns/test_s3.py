import pytest

import pcatde_dist
from pcatde_dist import InputError
from tests.campaigns.examples import MOCKS
from tests.store.test_s3 import bucket  # noqa: F401  # a fixture: a server on loopback


def test_a_campaign_lives_in_a_bucket_and_pools_into_a_folder(toy_cluster, tmp_path):
    store = "s3://runs/mocks"
    assert pcatde_dist.run(MOCKS, store, ["mock.realizations=1"], quiet=True).exit_status == 0
    assert pcatde_dist.resume(store, quiet=True).exit_status == 0 and toy_cluster == ["000"]
    with pytest.raises(InputError, match="--output"):
        pcatde_dist.pool(store)
    assert len(pcatde_dist.pool(store, output=tmp_path / "new").members) == 1
    assert (tmp_path / "new/report.html").exists()
