"""Serve one job from the user's bucket, or from the embedded MinIO behind its link."""

import contextlib
import logging
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from loaderbench.api import S3Access
from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.files import locked
from loaderbench.records import CellError
from loaderbench.storage.bucket import Bucket, Refused, StorageError
from loaderbench.storage.embedded import BUCKET, MinioServer, running_minio
from loaderbench.storage.link import EmulatedLink
from loaderbench.storage.location import DataLocation
from loaderbench.storage.remote_copy import RemoteCopy
from loaderbench.terminal import format_bytes

logger = logging.getLogger(__name__)

# A loader that has lost its server may retry until the timeout, so a stall prompts a probe.
PROBE_AFTER_STALL_S = 5


@dataclass(frozen=True)
class Connection:
    copy: RemoteCopy
    server: MinioServer | None


@contextlib.contextmanager
def connect(
    settings: MinioSettings | S3Settings, files: Path, state: Path, log: Path, find_minio: Callable[[], Path]
) -> Iterator[Connection]:
    """Connect to the storage of the converted copy in `files`. This upload keeps its state in `state`."""
    try:
        if isinstance(settings, S3Settings):
            yield Connection(RemoteCopy(files, Bucket.from_settings(settings), state / "etags"), None)
        else:
            # Two servers on one folder would start without complaint, say on two nodes.
            with locked(state / "minio.lock"), running_minio(find_minio(), state / "minio", log) as server:
                yield Connection(RemoteCopy(files, server.bucket, state / "etags"), server)
    except StorageError as error:
        raise CellError("failed", str(error)) from None


@contextlib.contextmanager
def serve(
    settings: MinioSettings | S3Settings, connection: Connection, *, seed: int
) -> Iterator[DataLocation]:
    """Yield the copy's location, and verify the copy before the measurement and after it."""
    copy, server = connection.copy, connection.server
    if missing := copy.missing_objects():
        amount = f"{len(missing):,} of its objects again ({format_bytes(copy.size_of(missing))})"
        logger.info(f"{copy.location} was changed or deleted. Uploading {amount}.")
        copy.upload(missing)

    access = copy.bucket.access()
    data = DataLocation(copy.location, s3=access, on_stall=StallProbe(copy.bucket, access))
    try:
        if server is None:
            data.notes["measured_rtt_ms"] = copy.bucket.round_trip_ms()
            yield data
        else:
            assert isinstance(settings, MinioSettings)
            with EmulatedLink(server.port, settings, seed).running() as link:
                yield replace(
                    data,
                    on_disk=server.folder / BUCKET,
                    s3=replace(server.access, endpoint_url=f"http://127.0.0.1:{link.port}"),
                    link=link,
                    helpers={"server": str(server.pid), "link": link.task},
                )
            data.notes["measured_rtt_ms"] = 1000 * statistics.fmean(link.waits) if link.waits else None
    except CellError:
        # The storage's fault is the likelier cause, and no fault of the library's.
        _check_server(copy.bucket, access)
        _verify(copy)
        raise
    _check_server(copy.bucket)
    _verify(copy)


def _verify(copy: RemoteCopy) -> None:
    if missing := copy.missing_objects():
        raise StorageError(f"{copy.location} changed during the measurement, such as in {missing[0]}.")


def _check_server(bucket: Bucket, access: S3Access | None = None) -> None:
    """Ask with the credentials that the library was given, if any: the host renews its own."""
    try:
        bucket.ping(access)
    except Refused:
        raise StorageError(
            f"the credentials for {bucket} expired or were withdrawn during the measurement. "
            "Renew them, and use ones that outlast a cell."
        ) from None
    except StorageError as error:
        raise StorageError(f"the storage was lost during the measurement: {error}") from None


class StallProbe:
    def __init__(self, bucket: Bucket, access: S3Access) -> None:
        self._bucket, self._access = bucket, access
        self._probed_at = 0.0

    def __call__(self, stalled_s: float) -> None:
        if min(stalled_s, time.monotonic() - self._probed_at) > PROBE_AFTER_STALL_S:
            _check_server(self._bucket, self._access)
            self._probed_at = time.monotonic()
