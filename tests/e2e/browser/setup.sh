#!/bin/sh
# Installs what the browser tests need, on Debian: Chromium, an OIDC provider and an accessibility checker.
set -eu
cd "$(dirname "$0")"

missing=""
command -v chromium >/dev/null || missing="chromium fonts-dejavu-core"
command -v npm >/dev/null || missing="$missing nodejs npm"
if [ -n "$missing" ]; then
    apt-get update -qq
    # shellcheck disable=SC2086
    apt-get install -y -qq --no-install-recommends $missing
fi
npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
