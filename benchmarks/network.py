"""Measures the emulated link from outside, and the upload against a serial loop.

Run it on an idle machine.
"""

import contextlib
import http.client
import os
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from result import Result, report

from loaderbench.config.storage import MinioSettings
from loaderbench.files import files_in
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.storage.bucket import Bucket
from loaderbench.storage.embedded import BUCKET, MinioServer, running_minio
from loaderbench.storage.link import EmulatedLink
from loaderbench.storage.remote_copy import RemoteCopy

SMALL_FILES, SMALL_BYTES = 2000, 4000


@contextlib.contextmanager
def linked(server: MinioServer, **settings: float) -> Iterator[tuple[int, Bucket]]:
    with EmulatedLink(
        server.port, MinioSettings.model_validate({"kind": "minio", **settings}), seed=0
    ).running() as link:
        access = replace(server.access, endpoint_url=f"http://127.0.0.1:{link.port}")
        yield link.port, Bucket.with_access(access, BUCKET)


def request_ms(port: int, count: int, pause_ms: float = 0) -> list[float]:
    """Return the times of empty requests on one open connection."""
    times = []
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for _ in range(count + 1):
            time.sleep(pause_ms / 1000)
            start = time.monotonic()
            connection.request("GET", "/minio/health/live")
            connection.getresponse().read()
            times.append(1000 * (time.monotonic() - start))
    return times[1:]


def round_trip() -> Iterator[Result]:
    with running_minio(minio_program(), Path("minio"), Path("log")) as server:
        for rtt_ms, jitter_ms, count in ((2, 0, 200), (17.3, 1.3, 200), (59.2, 58.5, 600)):
            # A server that has been idle for a round trip answers more slowly, which is not the link's doing.
            direct = statistics.fmean(request_ms(server.port, 100, pause_ms=rtt_ms))
            with linked(server, rtt_ms=rtt_ms, jitter_ms=jitter_ms) as (port, _):
                times = request_ms(port, count)
            slack = max(2, 0.1 * rtt_ms)
            what = f"Round trip set to {rtt_ms:g} ± {jitter_ms:g} ms, over a direct request"
            deviation = f"± {statistics.stdev(times):.1f}"
            yield Result(what, statistics.fmean(times) - direct, rtt_ms - slack, rtt_ms + slack, deviation)


def bandwidth() -> Iterator[Result]:
    with running_minio(minio_program(), Path("minio"), Path("log")) as server:
        for mbit_per_s in (20, 150, 400, 1000):
            size = 3 * mbit_per_s * 125_000
            place = {"Bucket": BUCKET, "Key": "large"}
            server.bucket.s3.put_object(**place, Body=os.urandom(size))
            with linked(server, rtt_ms=17.3, mbit_per_s=mbit_per_s) as (_, bucket):
                body = bucket.s3.get_object(**place)["Body"]
                start = time.monotonic()
                received = sum(map(len, body.iter_chunks(1 << 20)))
                rate = received / 125_000 / (time.monotonic() - start)
            yield Result(
                f"Bandwidth over its setting of {mbit_per_s:,} Mbit/s", rate / mbit_per_s, 0.95, 1.05
            )


def upload() -> Iterator[Result]:
    (files := Path("copy", "files")).mkdir(parents=True)
    for number in range(SMALL_FILES):
        (files / str(number)).write_bytes(os.urandom(SMALL_BYTES))
    with (
        running_minio(minio_program(), Path("minio"), Path("log")) as server,
        linked(server, rtt_ms=17) as (_, bucket),
    ):
        start = time.monotonic()
        for path in files_in(files):
            bucket.s3.put_object(Bucket=BUCKET, Key=f"serial/{path.name}", Body=path.read_bytes())
        serial_s, start = time.monotonic() - start, time.monotonic()
        copy = RemoteCopy(files, bucket, Path("etags"))
        copy.upload(copy.missing_objects())
        ours_s = time.monotonic() - start
    what = f"Speed of a verified upload of {SMALL_FILES:,} small files at 17 ms, over a serial boto3 loop's"
    yield Result(what, serial_s / ours_s, 5, detail=f"{ours_s:.1f} s against {serial_s:.1f} s")


if __name__ == "__main__":
    report(__doc__, round_trip, bandwidth, upload)
