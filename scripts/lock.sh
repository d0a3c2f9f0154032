#!/usr/bin/env bash
# Rewrites envs/<name>.txt from envs/<name>.in. Usage: scripts/lock.sh NAME...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/venv.sh"
cd "$root/envs"
for name in "$@"; do
    uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
        --no-header --no-annotate "$name.in" --output-file "$name.txt"
done
