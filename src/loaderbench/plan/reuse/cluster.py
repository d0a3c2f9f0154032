"""What the submitting host can learn about the nodes that will measure."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

SINFO_TIMEOUT_S = 30


@dataclass(frozen=True)
class Cluster:
    """Says what a timed job asks of the scheduler."""

    resources: Mapping[str, str]
    uses_slurm: bool

    def gives_gpus(self) -> bool | None:
        """Tell whether a timed job gets a GPU, or return None if only running one would show that."""
        extra = self.resources.get("slurm_extra", "")
        has_flag = re.search(r"--gpus|--gres[= ]\S*gpu|(^| )-G", extra)
        if has_flag or "gpu" in self.resources.get("gres", "") or self.resources.get("gpu", "0") != "0":
            return True
        answers = {"gpu" in gres for gres in self._generic_resources()} if self.uses_slurm else set()
        if answers == {False}:
            return False
        # Slurm gives an exclusive job all of its node's GPUs.
        return True if answers == {True} and "--exclusive" in extra else None

    def _generic_resources(self) -> list[str]:
        """Return those of each kind of node in the job's partitions, such as `gpu:a100:4`."""
        wanted = self.resources.get("slurm_partition", os.environ.get("SBATCH_PARTITION", ""))
        command = ["sinfo", "--noheader", "--format=%P %G"]
        try:
            listing = subprocess.run(command, capture_output=True, text=True, timeout=SINFO_TIMEOUT_S).stdout
        except (OSError, subprocess.TimeoutExpired):
            return []
        kinds = (line.partition(" ")[::2] for line in listing.splitlines())
        if not wanted:
            return [gres for partition, gres in kinds if partition.endswith("*")]  # the default one
        return [gres for partition, gres in kinds if partition.removesuffix("*") in wanted.split(",")]
