"""List and read the files of a data set that lies in a bucket."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import IO, Any

from botocore import exceptions
from botocore.session import Session
from urllib3.exceptions import HTTPError

from loaderbench.api import S3Access
from loaderbench.config.dataset_bases import FileSettings
from loaderbench.datasets.retries import changed_error, with_retries
from loaderbench.datasets.trees import Tree, is_visible
from loaderbench.errors import FetchError, UserError
from loaderbench.hints import setting, setting_or_option
from loaderbench.storage.bucket import CONNECTIONS, DEFAULT_REGION, REFUSALS, Bucket, Refused, explain

# botocore would not ask again for a body that breaks off, so all retrying is left to `with_retries`.
FETCH_CONFIG = {"retries": {"total_max_attempts": 1}, "connect_timeout": 10, "read_timeout": 30}
BROKEN_BODY = (EOFError, HTTPError, exceptions.ResponseStreamingError, exceptions.IncompleteReadError)


class BucketTree(Tree):
    """Holds the objects below a prefix, or only the one that the whole path names."""

    concurrent_reads = CONNECTIONS
    seeks_cheaply = False

    def __init__(self, settings: FileSettings) -> None:
        super().__init__()
        url = settings.path
        self.root = url.rstrip("/")
        name, _, prefix = self.root.removeprefix("s3://").partition("/")
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise UserError(f"{url} names no bucket. Write it as s3://bucket/folder.")
        access = settings.model_dump(include={"profile", "anonymous", "requester_pays"})
        try:
            self._bucket = Bucket.open(name, prefix, settings.endpoint, **access)
        except Refused as error:
            if settings.anonymous:
                raise UserError(
                    f"{url} cannot be listed without credentials. Leave out {setting('anonymous')}."
                ) from None
            raise UserError(
                f"{error} A public data set needs {setting_or_option('anonymous', 'true')}, "
                f"and one whose reader pays {setting_or_option('requester_pays', 'true')}."
            ) from None
        self._s3 = self._bucket.client(FETCH_CONFIG)
        ways = {way: access[way] for way in ("anonymous", "requester_pays")}
        self.access = S3Access(settings.endpoint, self._bucket.region or DEFAULT_REGION, **ways)
        self._stamps: dict[str, tuple[int, str]] = {}
        self.only: str | None = None
        if "." in prefix.rpartition("/")[2] and not url.endswith("/"):
            self._narrow_to_object(prefix)

    def _narrow_to_object(self, key: str) -> None:
        bucket = self._bucket
        with bucket.explaining_errors("list"):
            size_and_etag = bucket.find(key)
        if size_and_etag and size_and_etag[0]:
            prefix, _, only = key.rpartition("/")
            self._bucket, self.root = replace(bucket, prefix=prefix), self.root.rpartition("/")[0]
            self._stamps[only], self.only = size_and_etag, only

    def _list(self) -> Iterator[str]:
        if self.only:
            yield self.only
            return
        with self._bucket.explaining_errors("list"):
            for page in self._bucket.listing(self._bucket.key("")):
                for entry in page.get("Contents", ()):
                    if is_visible(name := entry["Key"].removeprefix(self._bucket.key(""))):
                        self._stamps[name] = entry["Size"], entry["ETag"]
                        yield name

    def size(self, name: str) -> int:
        return self._stamps[name][0]

    def stamp(self, name: str) -> object:
        return self._stamps.get(name)

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        if offset >= self.size(name) or not limit:
            return b""
        size = self.size(name) - offset if limit < 0 else min(limit, self.size(name) - offset)
        part = {"Range": f"bytes={offset}-{offset + size - 1}"} if offset or limit > 0 else {}

        def fetch() -> bytes:
            with closing(self._body(name, **part)) as body:
                content = bytes(body.read())
            if len(content) > size:
                raise changed_error(self.full_path(name))
            if len(content) < size:
                raise EOFError
            return content

        return with_retries(self.full_path(name), fetch, _network_fault)

    def stream(self, name: str) -> IO[bytes]:
        def body_from(offset: int) -> Any:
            rest = {"Range": f"bytes={offset}-", "IfMatch": self._stamps[name][1]} if offset else {}
            return self._body(name, **rest)

        return _Download(self.full_path(name), self.size(name), body_from)  # type: ignore[return-value]

    def _body(self, name: str, **part: str) -> Any:
        bucket, path = self._bucket, self.full_path(name)
        try:
            return self._s3.get_object(Bucket=bucket.name, Key=bucket.key(name), **part)["Body"]
        except exceptions.ClientError as error:
            match (details := error.response["Error"]).get("Code"):
                case "NoSuchKey":
                    raise FileNotFoundError(details.get("Message")) from None
                case "InvalidObjectState":  # it is archived
                    raise OSError(details.get("Message")) from None
                case "PreconditionFailed" | "InvalidRange":
                    raise changed_error(path) from None
                case "AccessDenied":
                    raise FetchError(f"permission to read {path} is denied. Allow getting it.") from None
                case code if code in REFUSALS:  # the file of credentials may have been renewed
                    session = Session(profile=bucket.session.profile)
                    self._s3 = replace(bucket, session=session).client(FETCH_CONFIG)
            raise


class _Download:
    """Reads an object from its start to its end, and carries on wherever the download breaks off."""

    def __init__(self, path: str, size: int, body_from: Callable[[int], Any]) -> None:
        self._path, self._size, self._body_from = path, size, body_from
        self._position = 0
        self._body: Any = None

    def read(self, size: int) -> bytes:
        if not size or self._position >= self._size:
            return b""
        return with_retries(self._path, lambda: self._next_bytes(size), _network_fault)

    def _next_bytes(self, size: int) -> bytes:
        try:
            self._body = self._body or self._body_from(self._position)
            if not (content := bytes(self._body.read(size))):
                raise EOFError
        except Exception:
            self.close()
            raise
        self._position += len(content)
        return content

    def close(self) -> None:
        if self._body:
            self._body.close()
        self._body = None


def _network_fault(error: Exception) -> str | None:
    if isinstance(error, BROKEN_BODY):
        return "its download broke off. Check the network"
    # botocore raises the last if renewed credentials have expired too.
    is_botocores = isinstance(error, exceptions.BotoCoreError | exceptions.ClientError | RuntimeError)
    return explain(error) if is_botocores else None
