"""The reading ceiling: a copy's stored bytes and nothing else, as fast as the storage gives them."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from loaderbench.files import files_in
from loaderbench.storage import page_cache
from loaderbench.storage.location import DataLocation
from loaderbench.system.limits import usable_cores

LONGEST_S, SHORTEST_WARM_S = 3, 0.2
STREAMS, MOST_PIECES = 32, 5000
BLOCK_BYTES, LARGEST_PIECE_BYTES = 1 << 18, 1 << 23


class Piece(NamedTuple):
    name: str
    start: int
    size: int


Reader = Callable[[Piece], Iterator[int]]  # yields the size of each block as it arrives


def read_bytes_per_s(files: Path, data: DataLocation, *, warm: bool) -> float:
    """Of a random part, if the whole would take long."""
    sizes = {path.relative_to(files).as_posix(): path.stat().st_size for path in files_in(files)}
    step = min(max(sum(sizes.values()) // STREAMS, BLOCK_BYTES), LARGEST_PIECE_BYTES)
    pieces = [
        Piece(name, at, min(step, size - at)) for name, size in sizes.items() for at in range(0, size, step)
    ]
    pieces = random.Random(0).sample(pieces, min(len(pieces), MOST_PIECES))
    read = _from_bucket(data, pieces) if data.s3 else _from_disk(data.location)
    if data.on_disk:
        (page_cache.warm if warm else page_cache.evict)(data.on_disk)
    if data.s3 or not warm:
        return _speed(read, pieces, STREAMS, 0)
    # From memory, small files go fastest in one thread, which need not share Python's lock.
    return max(_speed(read, pieces, streams, SHORTEST_WARM_S) for streams in {1, usable_cores()})


def _speed(read: Reader, pieces: list[Piece], streams: int, shortest_s: float) -> float:
    def drain(queue: Iterator[Piece]) -> int:
        total = 0
        for piece in queue:
            for size in read(piece):
                total += size
                if time.monotonic() - start > LONGEST_S:
                    return total
        return total

    total, start = 0, time.monotonic()
    with ThreadPoolExecutor(streams) as pool:
        while not total or time.monotonic() - start < shortest_s:
            total += sum(pool.map(drain, [iter(pieces)] * streams))
        return total / (time.monotonic() - start)


def _from_disk(folder: str) -> Reader:
    def read(piece: Piece) -> Iterator[int]:
        with open(f"{folder}/{piece.name}", "rb", buffering=0) as file:  # noqa: PTH123  # a Path costs as much
            file.seek(piece.start)
            for at in range(0, piece.size, BLOCK_BYTES):
                yield len(file.read(min(BLOCK_BYTES, piece.size - at)))

    return read


def _from_bucket(data: DataLocation, pieces: list[Piece]) -> Reader:
    """Signed beforehand, since that takes boto3 longer than the request does."""
    from botocore.awsrequest import AWSRequest
    from botocore.httpsession import URLLib3Session
    from botocore.utils import get_environ_proxies

    from loaderbench.storage.bucket import Bucket, StorageError

    assert data.s3
    name, _, folder = data.location.removeprefix("s3://").partition("/")
    bucket, requests = Bucket.with_access(data.s3, name), {}
    s3 = bucket.client({"signature_version": "s3v4"})
    for piece in pieces:
        url = s3.generate_presigned_url("get_object", {"Bucket": name, "Key": f"{folder}/{piece.name}"})
        span = {"Range": f"bytes={piece.start}-{piece.start + piece.size - 1}"}
        requests[piece] = AWSRequest("GET", url, span, stream_output=True).prepare()
    proxies = {} if data.link else get_environ_proxies(s3.meta.endpoint_url)
    session = URLLib3Session(data.s3.ca_bundle or True, proxies, max_pool_connections=STREAMS)

    def read(piece: Piece) -> Iterator[int]:
        try:
            answer = session.send(requests[piece])
            if answer.status_code >= 300:
                raise StorageError(f"{data.location} answered {answer.status_code} for {piece.name}")
            with contextlib.closing(answer.raw):
                yield from map(len, answer.raw.stream(BLOCK_BYTES))
        except StorageError:
            raise
        except Exception as error:  # its text would hold the signed URL
            raise StorageError(f"{data.location} could not be read: {type(error).__name__}") from None

    return read
