"""Measure the reading ceiling: how fast the storage gives a copy's bytes when nothing else is done."""

import contextlib
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from loaderbench.files import files_in
from loaderbench.harness.timing.signed_reads import Piece, SignedReads
from loaderbench.storage import page_cache
from loaderbench.storage.location import DataLocation
from loaderbench.system.limits import usable_cores

MAX_DURATION_S = 3
WARM_TURNS, WARM_TURN_S = 2, 0.1
STREAMS, MAX_PIECES = 32, 5000
BLOCK_BYTES, MAX_PIECE_BYTES = 1 << 18, 1 << 23


class ReadingSpeed(NamedTuple):
    bytes_per_s: float
    busy_cores: float


Reader = Callable[[Piece], Iterator[int]]  # yields the size of each block as it arrives


def reading_speed(
    files: Path, data: DataLocation, *, warm: bool, after_turn: Callable[[], None] = lambda: None
) -> ReadingSpeed:
    """Return how fast a copy can be read, judged by a random part if the whole would take long.

    From the page cache it is read in short turns, so that the yardstick can run `after_turn`.
    """
    sizes = {path.relative_to(files).as_posix(): path.stat().st_size for path in files_in(files)}
    step = min(max(sum(sizes.values()) // STREAMS, BLOCK_BYTES), MAX_PIECE_BYTES)
    pieces = [
        Piece(name, at, min(step, size - at)) for name, size in sizes.items() for at in range(0, size, step)
    ]
    pieces = random.Random(0).sample(pieces, min(len(pieces), MAX_PIECES))
    read = _bucket_reader(data, pieces) if data.s3 else _disk_reader(data.location)
    page_cache.prepare(data.on_disk, is_warm=warm)
    if data.s3 or not warm:
        return _speed(read, pieces, STREAMS, 0)
    # From memory, small files go fastest in one thread, which need not share Python's lock.
    speeds: dict[int, list[ReadingSpeed]] = {1: [], usable_cores(): []}
    for _ in range(WARM_TURNS):
        for streams, turns in speeds.items():
            turns.append(_speed(read, pieces, streams, WARM_TURN_S))
            after_turn()
    return max(ReadingSpeed(*map(statistics.fmean, zip(*turns, strict=True))) for turns in speeds.values())


def _speed(read: Reader, pieces: list[Piece], streams: int, min_duration_s: float) -> ReadingSpeed:
    def drain(queue: Iterator[Piece]) -> int:
        total = 0
        for piece in queue:
            for size in read(piece):
                total += size
                if time.monotonic() - start > MAX_DURATION_S:
                    return total
        return total

    total, start, start_cpu_s = 0, time.monotonic(), time.process_time()
    with ThreadPoolExecutor(streams) as pool:
        while not total or time.monotonic() - start < min_duration_s:
            total += sum(pool.map(drain, [iter(pieces)] * streams))
        seconds = time.monotonic() - start
        return ReadingSpeed(total / seconds, (time.process_time() - start_cpu_s) / seconds)


def _disk_reader(folder: str) -> Reader:
    def read(piece: Piece) -> Iterator[int]:
        with open(f"{folder}/{piece.name}", "rb", buffering=0) as file:  # noqa: PTH123  # a Path is slow to make
            file.seek(piece.start)
            for at in range(0, piece.size, BLOCK_BYTES):
                yield len(file.read(min(BLOCK_BYTES, piece.size - at)))

    return read


def _bucket_reader(data: DataLocation, pieces: list[Piece]) -> Reader:
    from loaderbench.storage.bucket import StorageError

    reads = SignedReads(data, pieces, STREAMS)

    def read(piece: Piece) -> Iterator[int]:
        try:
            response = reads.send(piece)
            if response.status_code >= 300:
                raise StorageError(f"{data.location} answered {response.status_code} for {piece.name}")
            with contextlib.closing(response.raw):
                yield from map(len, response.raw.stream(BLOCK_BYTES))
        except StorageError:
            raise
        except Exception as error:  # its text would hold the signed URL
            raise StorageError(f"{data.location} could not be read: {type(error).__name__}") from None

    return read
