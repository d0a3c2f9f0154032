"""Peak memory during the timed pass, sampled from the host."""

import math
import time
from pathlib import Path

from loaderbench.system import proctree
from loaderbench.system.heartbeat import Phase

# A sweep of PSS costs some 50 ms of CPU, which the loader then lacks. So between rare regular sweeps,
# the machine's own totals, which cost nothing, say when another could find a new peak.
FIRST_SWEEP_S, SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S = 0.15, 1.0, 5.0
NOTABLE_GROWTH = 0.1
MEMINFO = Path("/proc/meminfo")


class MemoryWatch:
    def __init__(self) -> None:
        self.peak_pss_bytes: int | None = None
        # Batches in a queue are mapped by no process, so only the system's total shows them.
        self.peak_shm_bytes: int | None = None
        self._shared_before = proctree.read_kilobyte_fields(MEMINFO, "Shmem")
        self._earliest = self._latest = math.inf
        self._most_mapped = 0

    def __call__(self, root: int, phase: Phase) -> None:
        if phase != Phase.TIMED:
            return
        now = time.monotonic()
        if self.peak_shm_bytes is None:
            self._earliest = self._latest = now + FIRST_SWEEP_S
        shared = proctree.read_kilobyte_fields(MEMINFO, "Shmem") - self._shared_before
        self.peak_shm_bytes = max(self.peak_shm_bytes or 0, shared)
        if now < self._earliest:
            return
        mapped = proctree.read_kilobyte_fields(MEMINFO, "AnonPages", "Mapped")
        if now >= self._latest or mapped > self._most_mapped + NOTABLE_GROWTH * (self.peak_pss_bytes or 0):
            self._earliest, self._latest = now + SHORTEST_INTERVAL_S, now + LONGEST_INTERVAL_S
            self._most_mapped = max(self._most_mapped, mapped)
            self.peak_pss_bytes = max(self.peak_pss_bytes or 0, proctree.pss_bytes(root)) or None
