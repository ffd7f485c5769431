# One image for the head and both kinds of worker: PyPI's torch brings its own CUDA libraries.
# Build it from the repository's root: docker build -f cluster/Dockerfile -t toxspans:0.1.0 .
FROM python:3.14-slim-bookworm

# Ray's launcher starts workers from the head with ssh and rsync; KubeRay's probes use wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/toxspans
COPY pyproject.toml requirements-dev.txt README.md LICENSE NOTICE ./
COPY toxspans toxspans
COPY jobs jobs
# As constraints, the pins select the tested versions and install no development tool.
RUN pip install --no-cache-dir --constraint requirements-dev.txt --editable ".[all]"

ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    HF_HUB_DISABLE_TELEMETRY=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
