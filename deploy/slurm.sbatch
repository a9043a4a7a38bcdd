#!/bin/bash
# Runs pcatde on a Ray cluster made of this job's nodes, and requeues itself until the run is finished.
# With the environment that holds pcatde active:
#
#     sbatch --nodes=4 --time=8:00:00 slurm.sbatch field.toml --store field.zarr --set run.chains=16
#
#SBATCH --job-name=pcatde
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail

warned='' run=''
trap 'warned=yes; [[ -z $run ]] || kill -USR1 "$run" 2>/dev/null || true' USR1
trap '[[ -n $run ]] || exit 143; kill -TERM "$run" 2>/dev/null || true' TERM

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token

# A machine's own name often stands for a loopback address there, so another node looks it up.
if ((SLURM_JOB_NUM_NODES > 1)); then
    name=$(scontrol show node "$SLURMD_NODENAME" | grep -o 'NodeAddr=[^ ]*' | cut -d= -f2)
    host=$(srun --nodes=1 --ntasks=1 --exclude="$SLURMD_NODENAME" --export=ALL \
        python -c 'import socket, sys; print(socket.gethostbyname(sys.argv[1]))' "$name")
    if [[ $host == 127.* ]]; then
        echo "The other nodes know $SLURMD_NODENAME as $host, where they cannot reach it." >&2
        exit 2
    fi
else
    host=127.0.0.1
fi
coproc HEAD { exec pcatde node --head "$host:0" --cores "$SLURM_CPUS_PER_TASK"; }
head=$! workers=''
stop_cluster() {
    [[ -z $workers ]] || scancel --quiet --signal=TERM "$SLURM_JOB_ID" || true  # reaches the steps only
    kill "$head" 2>/dev/null || true
    wait "$head" || true
    for _ in {1..25}; do kill -0 "$workers" 2>/dev/null && sleep 0.2; done || true
}
trap stop_cluster EXIT
read -r address <&"${HEAD[0]}"

if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes="$others" --ntasks="$others" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        --exclude="$SLURMD_NODENAME" --export=ALL --kill-on-bad-exit=0 --wait=0 \
        pcatde node --join "$address" --cores "$SLURM_CPUS_PER_TASK" >/dev/null &
    workers=$!
fi

status=0
if [[ -z $warned ]]; then
    pcatde run "$@" --address "$address" &
    run=$!
    # A trapped signal ends a wait early, while the run is still committing.
    while kill -0 "$run" 2>/dev/null; do wait "$run" || true; done
    wait "$run" || status=$?
fi
if [[ -n $warned ]] && [[ -z $run || $status -gt 128 ]]; then
    trap - EXIT
    stop_cluster
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
