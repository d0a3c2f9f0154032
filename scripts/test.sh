#!/usr/bin/env bash
# Lints, type-checks and tests. Every argument goes to pytest.
set -euo pipefail
extras=dev
source "$(dirname "${BASH_SOURCE[0]}")/venv.sh"
cd "$root"

ruff check .
ruff format --check .
mypy
lint-imports --no-cache --no-logo
snakefmt --check Snakefile workflow
pytest "$@"
