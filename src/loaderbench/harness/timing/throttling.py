"""See when a storage throttles a job. Every client retries in silence, and would be charged for its waits."""

import contextlib
import itertools
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loaderbench.files import files_in
from loaderbench.harness.timing.signed_reads import Piece, SignedReads
from loaderbench.hints import either, retry_hint
from loaderbench.records import CellError
from loaderbench.storage.location import DataLocation
from loaderbench.system.refusals import TRY_LATER, noted_refusals
from loaderbench.system.scratch import scratch_folder

# A healthy service refuses a request now and then. boto3 waits 0.5 s on average before its first retry,
# so one refusal in this many seconds costs under 2% of them.
SECONDS_PER_HARMLESS_REFUSAL = 30
PROBE_EVERY_S, PROBED_OBJECTS = 0.1, 64


@dataclass(frozen=True)
class Refusals:
    """Holds the times at which the storage answered "try later"."""

    seen: list[float] = field(default_factory=list)  # by the host
    notes: Path | None = None  # where the library's processes add theirs

    def count(self, start: float, end: float) -> int:
        noted = noted_refusals(self.notes) if self.notes else []
        return sum(start <= when <= end for when in (*self.seen, *noted))

    def were_many(self, start: float, end: float) -> bool:
        return self.count(start, end) > (end - start) / SECONDS_PER_HARMLESS_REFUSAL


@contextlib.contextmanager
def watching_for_refusals(data: DataLocation, files: Path) -> Iterator[Refusals]:
    """Watch the storage of the copy whose local files are `files`.

    A library that it refused may give up or skip samples, so any error is then a failure that says so.
    """
    with _refusals_of(data, files) as refusals:
        start = time.monotonic()
        try:
            yield refusals
        except CellError as error:
            if not (count := refusals.count(start, time.monotonic())):
                raise
            raise CellError(
                "failed",
                f"the storage throttled the job, and refused {count:,} or more of its requests, as with "
                f"503 SlowDown: {error.reason}. "
                f"Wait,{either(' or lower `workers`;', '')} then {retry_hint()}",
            ) from None


@contextlib.contextmanager
def _refusals_of(data: DataLocation, files: Path) -> Iterator[Refusals]:
    """Gather the refusals. The emulated link sees every answer, and of a bucket's botocore reports its own.

    A native client reports none, so the host meanwhile asks for the same objects, and is refused as often.
    """
    if data.link or not data.s3:
        yield Refusals(data.link.refusals if data.link else [])
        return
    paths = files_in(files)
    chosen = random.Random(0).sample(paths, min(len(paths), PROBED_OBJECTS))
    pieces = [Piece(path.relative_to(files).as_posix(), start=0, size=1) for path in chosen]
    reads, seen, ended = SignedReads(data, pieces, connections=1), list[float](), threading.Event()
    threading.Thread(target=_probe, args=(reads, pieces, seen, ended), daemon=True).start()
    try:
        with scratch_folder() as scratch:
            yield Refusals(seen, scratch / "refusals")
    finally:
        ended.set()


def _probe(reads: SignedReads, pieces: list[Piece], refusals: list[float], ended: threading.Event) -> None:
    for piece in itertools.cycle(pieces):
        if ended.wait(PROBE_EVERY_S):
            return
        with contextlib.suppress(Exception):  # a storage that is lost is noticed, and named, elsewhere
            response = reads.send(piece)
            if response.status_code in TRY_LATER:
                refusals.append(time.monotonic())
            response.raw.drain_conn()
