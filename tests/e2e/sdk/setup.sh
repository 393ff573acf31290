#!/bin/sh
# Installs the SDKs that can't live in .venv: Python's 0.3, and JavaScript's. Needs `make install` and Node 20.
set -eu
cd "$(dirname "$0")"

if ! cmp -s requirements-0.3.txt .venv-sdk03/installed; then
    ../../../.venv/bin/python -m venv --clear .venv-sdk03
    .venv-sdk03/bin/pip install -q --disable-pip-version-check --no-deps -r requirements-0.3.txt
    cp requirements-0.3.txt .venv-sdk03/installed
fi

if ! cmp -s package.json node_modules/installed; then
    # A lock file would record the registry's address.
    npm install --silent --no-package-lock --ignore-scripts --no-audit --no-fund
    cp package.json node_modules/installed
fi
