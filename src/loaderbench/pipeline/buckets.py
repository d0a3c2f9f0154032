"""Read objects from S3."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO

REQUESTS_IN_FLIGHT = 16  # for each worker of a tuned loader
MOST_CONNECTIONS = 1024  # boto3 would close all but ten after each use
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

    def open(self, url: str) -> BinaryIO:
        """Open an object through one streamed GET."""
        bucket, _, key = url.removeprefix("s3://").partition("/")
        body: BinaryIO = self.client().get_object(Bucket=bucket, Key=key)["Body"]
        return body

    def read(self, url: str) -> bytes:
        with self.open(url) as stream:
            return stream.read()


@cache
def _client(s3: S3Access, pid: int) -> Any:
    """Return this process's client: forked workers must not share their parent's sockets."""
    import boto3
    from botocore.config import Config

    config = Config(max_pool_connections=MOST_CONNECTIONS)
    return boto3.client("s3", region_name=s3.region, config=config, **aws_arguments(s3))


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
