"""A cluster of several nodes on loopback."""

import os
import subprocess
import sys

import pytest

from verification.faults.cluster import Cluster
from verification.faults.command import Command, settings
from verification.faults.nodes import run_with_lost_node

HOLD_CORES = """
import sys
from pcatde_dist.ensemble.session import Session
with Session(sys.argv[1]) as session:
    session.connect()
    import ray
    group = ray.util.placement_group([{"CPU": int(sys.argv[2])}])
    group.wait()
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture
def attempt(cluster, undisturbed, tmp_path):
    def run(*words, **environment):
        place = ["--store", tmp_path / "run.zarr", "--address", cluster.address]
        with Command(
            "run", undisturbed.config, *place, *words, environment=cluster.environment | environment
        ) as command:
            status = command.finish()
            assert "Traceback" not in command.output
            return status, command.output

    return run


def test_a_wrong_token_is_named(attempt):
    status, output = attempt(RAY_AUTH_TOKEN="0" * 64)
    assert status == 2 and "RAY_AUTH_TOKEN" in output.splitlines()[-1]


def test_the_node_command_joins_and_leaves_nothing_behind(cluster):
    with Command("node", "--join", cluster.address, "--cores", 0, environment=cluster.environment) as node:
        assert node.wait_until(lambda: node.output == cluster.address + "\n"), node.output
        assert len(node.family()) > 2
        node.process.terminate()
        assert (node.finish(), node.survivors()) == (0, [])


def test_a_cluster_with_no_room_is_given_up(attempt):
    status, output = attempt(*settings(threads=64, cluster_wait="0.1 s"))
    assert status == 2 and "needs 64 cores (run.threads) on one node" in output


@pytest.mark.parametrize("held", [1, 4])
def test_cores_that_another_job_holds_are_not_waited_for(cluster, attempt, held):
    node = cluster.add_node(4)
    holder = subprocess.Popen(
        [sys.executable, "-c", HOLD_CORES, cluster.address, str(held)],
        env=os.environ | cluster.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with holder:
        assert b"held\n" in holder.stdout  # Ray may print first
        status, output = attempt(*settings(chains=1, burn_in=2, draws=5, cluster_wait="1 s"))
    cluster.remove_node(node)
    assert status == 0 if held == 1 else (status == 2 and "the most that any has free is 0" in output), output


def test_a_late_node_is_used_and_a_lost_one_changes_no_draw(cluster, undisturbed):
    assert run_with_lost_node(cluster, undisturbed.config, undisturbed.run, undisturbed.draws) == []


def test_other_software_on_a_worker_is_named(cluster, attempt, tmp_path):
    other = tmp_path / "site" / "pcatde_dist-0.0.1.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: pcatde-dist\nVersion: 0.0.1\n")
    node = cluster.add_node(
        environment={"PYTHONPATH": os.pathsep.join([str(other.parent), os.environ.get("PYTHONPATH", "")])}
    )
    status, output = attempt()
    cluster.remove_node(node)
    assert status == 2 and "has pcatde-dist 0.0.1 " in output
