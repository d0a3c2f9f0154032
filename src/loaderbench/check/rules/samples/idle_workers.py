"""Find workers of a stream that get nothing to read."""

from collections.abc import Iterator

from loaderbench.check.report import Finding, count
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.fixes import for_library
from loaderbench.check.rules.usage import Result

FEWEST_ROUNDS = 2
FIXES = {
    "datasets": (
        "A worker reads whole shards. Raise `num_shards` in `to_iterable_dataset`, or give it more files."
    ),
    "webdataset": "A worker reads whole shards. Write at least one for each worker of all ranks.",
    "": "Divide the stream into at least as many parts as all ranks have workers.",
}


def check(case: Case) -> Iterator[Result]:
    loader = case.usage.loader
    if not loader.is_stream or loader.workers < 2:
        return
    # Workers deliver in turn, so one that has not after some rounds has nothing.
    passes = [one for one in case.usage.passes if len(one.notes) >= FEWEST_ROUNDS * loader.workers]
    busy = min((len({note.worker for note in one.notes}) for one in passes), default=loader.workers)
    if busy < loader.workers:
        evidence = f"Only {count(busy, 'worker')} of a rank's {loader.workers} delivered anything."
        fix = f"{for_library(FIXES, case.usage)} Or set `num_workers={busy}`."
        yield Finding("idle_workers", "fault" if case.usage.is_training else "note", evidence, fix)
