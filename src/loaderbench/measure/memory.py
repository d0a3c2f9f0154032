"""Peak memory during the timed pass, sampled from the host."""

import time
from pathlib import Path

from loaderbench.runtime import proctree
from loaderbench.runtime.heartbeat import Phase

# A sweep costs some 30 ms of CPU, which the loader then lacks.
FIRST_SWEEP_S, SWEEP_INTERVAL_S = 0.15, 1.0


def _shared_bytes() -> int:
    return proctree.kilobytes_field(Path("/proc/meminfo"), "Shmem")


class MemoryWatch:
    def __init__(self) -> None:
        self.peak_pss_bytes: int | None = None
        # Batches in a queue are mapped by no process, so only the system's total shows them.
        self.peak_shm_bytes: int | None = None
        self._shared_before = _shared_bytes()
        self._due: float | None = None

    def __call__(self, root: int, phase: Phase) -> None:
        if phase != Phase.TIMED:
            return
        now = time.monotonic()
        self.peak_shm_bytes = max(self.peak_shm_bytes or 0, _shared_bytes() - self._shared_before)
        if self._due is None:
            self._due = now + FIRST_SWEEP_S
        elif now >= self._due:
            self._due = now + SWEEP_INTERVAL_S
            self.peak_pss_bytes = max(self.peak_pss_bytes or 0, proctree.pss_bytes(root)) or None
