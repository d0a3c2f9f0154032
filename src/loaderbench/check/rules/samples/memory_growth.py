"""Find workers whose memory grows from epoch to epoch, or as they read a data set of Python objects."""

from collections.abc import Iterator
from itertools import pairwise

from loaderbench.check.facts import PythonObjects
from loaderbench.check.observations import WorkerMemory
from loaderbench.check.report import Finding, Unchecked, count
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result, Usage
from loaderbench.system import limits

MIB, GROWTH_MIB, FEWEST_EPOCHS = 1 << 20, 16, 3
NOTE_MIB, FAULT_SHARE_OF_MEMORY = 64, 0.25
FIX = "Look for a list or a cache that the data set fills. A cache of bounded size is harmless."
HOLD_IN_ARRAYS = (
    "Hold it in a NumPy array of numbers or bytes, a tensor or an Arrow table, which reading leaves shared."
)


def check(case: Case) -> Iterator[Result]:
    if case.usage.is_training and case.usage.loader.workers:
        yield from _copied_on_read(case)
        yield from _kept_between_epochs(case.usage)


def _copied_on_read(case: Case) -> Iterator[Result]:
    objects = case.fact(PythonObjects)
    if not (objects and case.usage.loader.forks_workers) or objects.size < NOTE_MIB * MIB:
        return
    workers = case.usage.loader.workers * len({one.local_rank for one in case.usage.epochs[0]})
    copied, memory = workers * objects.size, limits.SystemMemory().total
    evidence = (
        f"The data set's `{objects.holder}` has {objects.entries:,} Python objects. Reading them "
        "makes a worker "
        f"copy about {objects.size / MIB:,.0f} MiB, and {count(workers, 'worker')} "
        f"{copied / memory:.0%} of the memory."
    )
    is_fault = copied >= FAULT_SHARE_OF_MEMORY * memory
    yield Finding("memory_growth", "fault" if is_fault else "note", evidence, HOLD_IN_ARRAYS)


def _kept_between_epochs(usage: Usage) -> Iterator[Result]:
    if not usage.loader.keeps_workers:
        return  # what they gather ends with each epoch
    # For each worker, its memory after each epoch.
    by_epoch = [[memory for one in epoch for memory in one.memory] for epoch in usage.epochs]
    by_epoch = [found for found in by_epoch if len(found) == usage.ranks * usage.loader.workers]
    if len(by_epoch) < FEWEST_EPOCHS:
        yield Unchecked("memory_growth", f"it takes {FEWEST_EPOCHS} epochs.")
        return
    workers = list(zip(*by_epoch, strict=True))
    growing = [worker for worker in workers if _least_growth(worker) >= GROWTH_MIB * MIB]
    if 2 * len(growing) >= len(workers):
        sizes = ", ".join(f"{memory.private / MIB:,.0f}" for memory in growing[0])
        evidence = (
            f"{len(growing)} of {len(workers)} workers grew in every epoch. One held {sizes} MiB of its own."
        )
        yield Finding("memory_growth", "fault", evidence, FIX)


def _least_growth(worker: tuple[WorkerMemory, ...]) -> int:
    return min(
        now - then for before, after in pairwise(worker) for then, now in zip(before, after, strict=True)
    )
