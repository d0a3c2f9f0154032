"""Sample the peak memory of the timed passes from the host."""

import contextlib
import math
import re
import time
from collections import Counter
from pathlib import Path

from loaderbench.system import proctree

# A sweep of PSS costs some 50 ms of CPU, which the loader then lacks. So between rare regular sweeps,
# the machine's totals, which cost nothing, say when another could find a new peak.
FIRST_SWEEP_S, MIN_INTERVAL_S, MAX_INTERVAL_S = 0.15, 1.0, 5.0
NOTABLE_GROWTH = 0.1
MEMINFO = Path("/proc/meminfo")
# An entry of smaps: its file's device and inode, and its resident, proportional and private dirty kilobytes.
MAPPING = re.compile(
    rb" (\w+:\w+ \d+) .*\n(?:.*\n)*?Rss: +(\d+) kB\nPss: +(\d+) kB\n(?:.*\n)*?Private_Dirty: +(\d+)"
)
ANONYMOUS = b"00:00 0"


class MemoryWatch:
    def __init__(self, ranks: int) -> None:
        self._ranks = ranks
        self.peak_pss_bytes: int | None = None
        # Batches in a queue are mapped by no process, so only the system's total shows them.
        self.peak_shm_bytes: int | None = None
        self._shared_before = proctree.read_kilobyte_fields(MEMINFO, "Shmem")
        self._earliest_sweep = self._latest_sweep = math.inf
        self._peak_mapped = 0

    def sample(self, root: int) -> None:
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
            self.peak_pss_bytes = max(self.peak_pss_bytes or 0, unshared_bytes(root, self._ranks)) or None


def unshared_bytes(root: int, ranks: int = 1) -> int:
    """Return the PSS that a job would have if it shared no page with a server or with another program."""
    shares: Counter[bytes] = Counter()
    largest: Counter[bytes] = Counter()
    correction = 0
    for pid in (root, *proctree.descendants(root)):
        resident: Counter[bytes] = Counter()
        with contextlib.suppress(OSError):
            # One match at a time, so that the link's thread can run in between.
            for entry in MAPPING.finditer(Path(f"/proc/{pid}/smaps").read_bytes()):
                file, rss, pss, private = entry.groups()
                resident[file] += int(rss)
                shares[file] += int(pss)
                if pid == root and file == ANONYMOUS:
                    # What the ranks have copied counts in them. Started apart, each would also hold the rest.
                    correction += (ranks - 1) * (int(rss) - int(private)) - int(private)
        largest |= resident
    # Other programs that map a file lower our share of it, but not what one of our processes has resident.
    return 1024 * ((shares | largest).total() + correction)
