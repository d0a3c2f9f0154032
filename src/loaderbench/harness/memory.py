"""Sample the peak memory of the timed pass from the host."""

import math
import time
from pathlib import Path

from loaderbench.system import proctree
from loaderbench.system.heartbeat import Phase

# A sweep of PSS costs some 50 ms of CPU, which the loader then lacks. So between rare regular sweeps,
# the machine's totals, which cost nothing, say when another could find a new peak.
FIRST_SWEEP_S, MIN_INTERVAL_S, MAX_INTERVAL_S = 0.15, 1.0, 5.0
NOTABLE_GROWTH = 0.1
MEMINFO = Path("/proc/meminfo")


class MemoryWatch:
    def __init__(self) -> None:
        self.peak_pss_bytes: int | None = None
        # Batches in a queue are mapped by no process, so only the system's total shows them.
        self.peak_shm_bytes: int | None = None
        self._shared_before = proctree.read_kilobyte_fields(MEMINFO, "Shmem")
        self._earliest_sweep = self._latest_sweep = math.inf
        self._peak_mapped = 0

    def __call__(self, root: int, phase: Phase) -> None:
        if phase != Phase.TIMED:
            return
        now = time.monotonic()
        if self.peak_shm_bytes is None:
            self._earliest_sweep = self._latest_sweep = now + FIRST_SWEEP_S
        shared = proctree.read_kilobyte_fields(MEMINFO, "Shmem") - self._shared_before
        self.peak_shm_bytes = max(self.peak_shm_bytes or 0, shared)
        if now < self._earliest_sweep:
            return
        mapped = proctree.read_kilobyte_fields(MEMINFO, "AnonPages", "Mapped")
        has_grown = mapped > self._peak_mapped + NOTABLE_GROWTH * (self.peak_pss_bytes or 0)
        if now >= self._latest_sweep or has_grown:
            self._earliest_sweep, self._latest_sweep = now + MIN_INTERVAL_S, now + MAX_INTERVAL_S
            self._peak_mapped = max(self._peak_mapped, mapped)
            self.peak_pss_bytes = max(self.peak_pss_bytes or 0, proctree.pss_bytes(root)) or None
