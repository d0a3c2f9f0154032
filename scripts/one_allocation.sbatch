#!/usr/bin/env bash
# Runs the whole workflow on one node. Submit it from the working folder, with the workflow's arguments:
#   sbatch scripts/one_allocation.sbatch --configfile config/paper.yaml
# Submitted again, it waits for the earlier job and carries on from there.
#SBATCH --job-name=loaderbench
#SBATCH --dependency=singleton
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
set -euo pipefail

# Slurm runs a copy of this file, so a checkout can only be found from the working folder.
if [[ -x scripts/run.sh && -d src/loaderbench ]]; then
    exec scripts/run.sh "$@"
elif command -v loaderbench >/dev/null; then
    exec loaderbench run "$@"
fi
echo "loaderbench is not on PATH. Submit from its checkout, or activate its environment first." >&2
exit 1
