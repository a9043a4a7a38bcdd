# From the root of the checkout:  docker build -f deploy/Dockerfile -t pcatde-dist .
FROM python:3.12-slim

# KubeRay's health checks call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY pcatde_dist /src/pcatde_dist
RUN pip install --no-cache-dir "/src[s3]" "ray[default]" && rm -r /src
COPY deploy/run-as-job.sh /usr/local/bin/

# With this file in its home, a Ray head asks no cloud metadata address.
RUN useradd --create-home --uid 1000 pcatde && echo '{}' >/home/pcatde/ray_bootstrap_config.yaml \
    && install -d -o pcatde /data
ENV HOME=/home/pcatde RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
USER 1000
WORKDIR /data
CMD ["pcatde", "--help"]
