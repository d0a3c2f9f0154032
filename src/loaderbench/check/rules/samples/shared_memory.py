"""Find workers whose queues of batches would not fit into /dev/shm."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from loaderbench.check.facts import BatchBytes
from loaderbench.check.report import Finding
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result

SHARED_MEMORY, MIB = Path("/dev/shm"), 1 << 20
FIX = (
    "Enlarge it, as with Docker's `--shm-size`. Or lower `prefetch_factor` or `num_workers`, "
    "or send uint8 and convert it on the GPU."
)


def check(case: Case) -> Iterator[Result]:
    loader, sizes, first = case.usage.loader, case.facts(BatchBytes), case.usage.epochs[0]
    if not (loader.workers and sizes and SHARED_MEMORY.is_dir()):
        return
    batch, ranks = max(sizes).value, len({one.local_rank for one in first})
    queued = loader.prefetched + 1  # the step holds one more
    queued = min(queued, first[0].batches) if first[0].is_whole else queued
    # The script has ended, so what it held is free again.
    if (needed := batch * queued * ranks) > (free := shutil.disk_usage(SHARED_MEMORY).free):
        evidence = (
            f"Once the step is the slower part, {queued * ranks:,} batches of {batch / MIB:,.1f} MiB wait in "
            f"/dev/shm. That is {needed / MIB:,.0f} MiB, and {free / MIB:,.0f} are free."
        )
        yield Finding("shared_memory", "fault", evidence, FIX)
