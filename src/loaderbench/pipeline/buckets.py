"""Read objects from S3."""

import io
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any

REQUESTS_IN_FLIGHT = 16  # for each worker of a tuned loader
MOST_CONNECTIONS = 1024  # boto3 would close all but ten after each use
PAUSES_S = (0.1, 0.5, 2, 8)  # before each further try at a body that broke off
_making_client = threading.Lock()  # boto3's session is not safe for threads


@dataclass(frozen=True)
class S3Access:
    """Leads to an S3 service. Without keys, credentials come from the usual AWS variables and files."""

    endpoint_url: str | None  # None is AWS
    region: str
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)
    ca_bundle: str | None = None  # also in AWS_CA_BUNDLE and SSL_CERT_FILE
    anonymous: bool = False  # these two are for the bucket that holds the user's data
    requester_pays: bool = False

    def client(self) -> Any:
        with _making_client:
            return _client(self, os.getpid())

    def open(self, url: str) -> "Download":
        return Download(self, url)

    def read(self, url: str) -> bytes:
        with self.open(url) as stream:
            return stream.read()


class Download(io.RawIOBase):
    """Streams an object through one GET. If that breaks off or stalls, it asks for the rest."""

    def __init__(self, s3: S3Access, url: str) -> None:
        self._s3, self._url, self._position = s3, url, 0
        self._body: Any = None
        self._version = "*"

    def read(self, size: int = -1) -> bytes:
        pauses = iter(PAUSES_S)
        while True:
            self._body = self._body or self._get_rest()
            try:
                return self._take(size)
            except Exception as error:  # sockets, TLS, urllib3 and botocore each have their own
                self.close()
                if type(error).__name__ == "FlexibleChecksumError":  # a part that was passed on is wrong
                    raise OSError(f"{self._url} arrived damaged: {error}") from error
                if (pause := next(pauses, None)) is None:
                    raise OSError(f"{self._url} keeps breaking off: {error}") from error
                time.sleep(pause)

    def close(self) -> None:
        if self._body:
            self._body.close()
        self._body = None

    def _take(self, size: int) -> bytes:
        if size < 0:
            with self._body as raw:  # this leaves out botocore's checksum, which would slow each small file
                content: bytes = raw.read()
        else:
            content = self._body.read(size)
        self._position += len(content)
        return content

    def _get_rest(self) -> Any:
        bucket, _, key = self._url.removeprefix("s3://").partition("/")
        options = {"RequestPayer": "requester"} if self._s3.requester_pays else {}
        if self._position:
            options |= {"Range": f"bytes={self._position}-", "IfMatch": self._version}
        try:
            response = self._s3.client().get_object(Bucket=bucket, Key=key, **options)
        except Exception as error:  # boto3 has tried again where that may help
            raise OSError(f"{self._url} cannot be fetched: {error}") from error
        self._version = response.get("ETag", "*")
        return response["Body"]


@cache
def _client(s3: S3Access, pid: int) -> Any:
    """Return this process's client: forked workers must not share their parent's sockets."""
    from botocore import UNSIGNED
    from botocore.config import Config

    config = Config(
        max_pool_connections=MOST_CONNECTIONS, signature_version=UNSIGNED if s3.anonymous else None
    )
    return _session().create_client("s3", s3.region, config=config, **aws_arguments(s3))


@cache
def _session() -> Any:
    """Return what finds and renews the credentials. It is botocore's, since s3fs pins that without boto3."""
    import botocore.session

    return botocore.session.get_session()


def aws_arguments(s3: S3Access) -> dict[str, str]:
    arguments = {
        "aws_access_key_id": s3.access_key,
        "aws_secret_access_key": s3.secret_key,
        "aws_session_token": s3.session_token,
        "endpoint_url": s3.endpoint_url,
    }
    return {name: value for name, value in arguments.items() if value}


class ConcurrentFetches:
    """Has an `ImageDataset` fetch a batch's objects in many threads, and decode each as it arrives."""

    workers = 1  # where they are threads, they share one pool

    def __getitems__(self: Any, indexes: list[int]) -> list[Any]:
        return list(map(self.decode, fetching_pool(self.workers).map(self.fetch, indexes)))


def fetching_pool(workers: int) -> ThreadPoolExecutor:
    """Return this process's threads for requests."""
    from torch.utils.data import get_worker_info

    workers_here = 1 if get_worker_info() else max(1, workers)
    return _pool(REQUESTS_IN_FLIGHT * workers_here, os.getpid())


@cache
def _pool(threads: int, pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)
