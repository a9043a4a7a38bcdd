#!/bin/bash
# `pcatde run` as the entry point of a Ray job on KubeRay, which retries a job that fails.
# Bad input (status 2) and a spent budget (3) would only recur, so the job is marked as stopped instead.
set -uo pipefail

trap : TERM  # the run gets the signal too, and needs a moment to commit
pcatde run "$@"
status=$?
if ((status == 2 || status == 3)); then
    echo "pcatde ended with status $status, so this job stops and is not retried."
    job=$(python -c 'import json, sys; print(json.load(sys.stdin)["metadata"]["job_submission_id"])' \
        <<<"$RAY_JOB_CONFIG_JSON_ENV_VAR")
    trap - TERM
    # This waits, and Ray ends it.
    ray job stop --address="${RAY_API_SERVER_ADDRESS:-http://127.0.0.1:8265}" "$job"
fi
exit "$status"
