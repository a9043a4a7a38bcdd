"""What can be checked of deploy/ without a cluster."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement
from typer.main import get_command

from pcatde_dist.cli.main import app

ROOT = Path(__file__).parents[2]
DEFINITION = ROOT.parent / "shared/data/rayjob_crd.yaml"
CLAIM, JOB = yaml.safe_load_all((ROOT / "deploy/rayjob.yaml").read_text())
SCRIPTS = [ROOT / "deploy/slurm.sbatch", *(ROOT / "deploy").glob("*.sh")]


def forbid_unknown_keys(schema):
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
        for inner in schema["properties"].values():
            forbid_unknown_keys(inner)
    if "items" in schema:
        forbid_unknown_keys(schema["items"])
    return schema


@pytest.mark.skipif(not DEFINITION.exists(), reason="needs KubeRay's definition of a RayJob")
def test_the_rayjob_fits_kuberays_schema():
    versions = yaml.load(DEFINITION.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"][
        "versions"
    ]
    schema = next(each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == "v1")
    validator = jsonschema.Draft4Validator(forbid_unknown_keys(schema))
    validator.validate(JOB)
    assert not validator.is_valid(JOB | {"spec": JOB["spec"] | {"backofLimit": 1}})


def test_the_rayjob_has_a_token_our_ray_and_its_store_on_the_volume():
    cluster = JOB["spec"]["rayClusterSpec"]
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert cluster["rayVersion"] in next(each for each in needs if each.name == "ray").specifier
    assert cluster["authOptions"]["mode"] == "token"
    script, *words = shlex.split(JOB["spec"]["entrypoint"])
    assert f"COPY deploy/{script} " in (ROOT / "deploy/Dockerfile").read_text()
    options = get_command(app).commands["run"].make_context("run", words).params
    head = cluster["headGroupSpec"]["template"]["spec"]
    assert Path(options["store"]).is_relative_to(head["containers"][0]["volumeMounts"][0]["mountPath"])
    assert head["volumes"][0]["persistentVolumeClaim"]["claimName"] == CLAIM["metadata"]["name"]


def run_script(name, folder, stand_ins, **environment):
    for command, body in stand_ins.items():
        (folder / command).write_text(f"#!/bin/bash\n{body}\n")
        (folder / command).chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["bash", ROOT / "deploy" / name, "field.toml"]
    return subprocess.run(
        script, env={"PATH": path, **environment}, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("status", [0, 1, 2, 3, 143])
def test_a_job_is_stopped_where_a_retry_would_not_help(tmp_path, status):
    config = json.dumps({"metadata": {"job_submission_id": "job-7"}})
    stand_ins = {"pcatde": f"exit {status}", "ray": 'echo "ray $1 $2 $4"'}
    ended = run_script("run-as-job.sh", tmp_path, stand_ins, RAY_JOB_CONFIG_JSON_ENV_VAR=config)
    assert ended.returncode == status and ("ray job stop job-7" in ended.stdout) == (status in (2, 3))


@pytest.mark.parametrize(("address", "status"), [("127.0.1.1", 2), ("10.1.2.3", 0)])
def test_slurms_head_takes_the_address_that_other_nodes_know(tmp_path, address, status):
    stand_ins = {
        "scontrol": "echo NodeAddr=first",
        "srun": f"echo {address}",
        "scancel": "true",
        "pcatde": 'if [[ $1 == node ]]; then echo "$3"; exec sleep 60; fi; echo "$@"',
    }
    job = {"SLURMD_NODENAME": "first", "SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_PER_TASK": "1"}
    ended = run_script("slurm.sbatch", tmp_path, stand_ins, SLURM_JOB_ID="1", **job)
    assert ended.returncode == status
    assert address in ended.stderr if status else f"--address {address}:0" in ended.stdout


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", *SCRIPTS], check=True)
