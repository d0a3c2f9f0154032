#!/usr/bin/env bash
# Runs the workflow in the current folder. Every argument goes to Snakemake.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/venv.sh"

cores=(--cores 8)
for argument in "$@"; do
    case $argument in -c* | --cores* | -j* | --jobs*) cores=() ;; esac
done
exec snakemake --snakefile "$root/Snakefile" "${cores[@]}" "$@"
