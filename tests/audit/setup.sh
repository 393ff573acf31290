#!/bin/sh
# Installs what the audit's service tests need: Go with x/mod, and MinIO. Needs Debian, root and micromamba.
set -eu
tools="$(cd "$(dirname "$0")/../.." && pwd)/.venv/minio"
dpkg -s golang-go golang-golang-x-mod-dev >/dev/null 2>&1 ||
    apt-get install -y -q --no-install-recommends golang-go golang-golang-x-mod-dev
[ -x "$tools/bin/minio" ] || micromamba create -y -q -p "$tools" -c conda-forge minio-server
