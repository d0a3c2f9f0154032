#!/usr/bin/env bash
# Runs the workflow in the current folder. Every argument goes to Snakemake.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/venv.sh"
exec loaderbench run "$@"
