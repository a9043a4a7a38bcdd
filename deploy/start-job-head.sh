#!/bin/bash
# Keeps a head that also takes Ray jobs, until it is interrupted. It needs ray[default].
#
#     start-job-head.sh OWN_IP [OPTION of ray start]...
#
# Workers join with `pcatde node --join OWN_IP:6379`, and jobs come in on 127.0.0.1:8265.
set -euo pipefail

own=${1:?usage: start-job-head.sh OWN_IP [OPTION]...}
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
if [[ -z ${RAY_AUTH_TOKEN:-} && ! -e $RAY_AUTH_TOKEN_PATH ]]; then
    (
        umask 077
        mkdir -p "$(dirname "$RAY_AUTH_TOKEN_PATH")"
        python -c 'import secrets; print(secrets.token_hex(32))' >"$RAY_AUTH_TOKEN_PATH"
    )
    echo "Made a token. Copy $RAY_AUTH_TOKEN_PATH to the other nodes."
fi

# No usage report, and no route look-up to a public address.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL='' RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0

# With this file in its home, the head asks no cloud metadata address. Jobs inherit that home.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
export HOME=$XDG_CACHE_HOME/pcatde-dist/head
mkdir -p "$HOME"
echo '{}' >"$HOME/ray_bootstrap_config.yaml"

# Ray opens its own folder to all users, so that lies inside a private one.
private=$(mktemp -d /tmp/pcXXXXXX)
echo "Ray's logs go in $private."
exec ray start --block --head --node-ip-address="$own" --port=6379 --dashboard-host=127.0.0.1 \
    --temp-dir="$private/r" "${@:2}"
