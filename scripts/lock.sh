#!/usr/bin/env bash
# Rewrites envs/<name>.txt from envs/<name>.in. Usage: scripts/lock.sh NAME... (or addons/NAME)
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/venv.sh"
cd "$root/envs"
for name in "$@"; do
    # An add-on takes NumPy from the environment that it is used in.
    [[ $name == addons/* ]] && own=(--constraints base.in --no-emit-package numpy) || own=()
    [[ $name != addons/torchdata ]] || own+=(--no-deps)  # every environment has torch
    [[ $name != addons/opencv5 ]] || own+=(--no-deps)    # its .in says why
    [[ $name != addons/tokenizers ]] || own+=(--no-deps) # only its downloads need more
    uv pip compile "${own[@]}" --quiet --universal --python-version 3.11 --generate-hashes \
        --no-header --no-annotate "$name.in" --output-file "$name.txt"
done
python -m loaderbench.plan.history.locks  # so that what the earlier locks measured stays in the tables
