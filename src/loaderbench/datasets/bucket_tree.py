"""List and read the files of a data set that lies in a bucket."""

import re
from collections.abc import Iterator
from contextlib import closing

from botocore.exceptions import ClientError

from loaderbench.datasets.trees import Tree, is_hidden
from loaderbench.errors import UserError
from loaderbench.storage.bucket import CONNECTIONS, Bucket

UNREADABLE_OBJECT_CODES = ("NoSuchKey", "InvalidObjectState")


class BucketTree(Tree):
    concurrent_reads = CONNECTIONS

    def __init__(self, url: str, endpoint_url: str | None, profile: str | None) -> None:
        super().__init__()
        self.root = url.rstrip("/")
        name, _, prefix = self.root.removeprefix("s3://").partition("/")
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise UserError(f"{url} names no bucket. Write it as s3://bucket/folder.")
        self._bucket = Bucket.open(name, prefix, endpoint_url, profile=profile)
        self._stamps: dict[str, object] = {}

    def _list(self) -> Iterator[str]:
        with self._bucket.explaining_errors("list"):
            for page in self._bucket.listing(self._bucket.key("")):
                for entry in page.get("Contents", ()):
                    name = entry["Key"].removeprefix(self._bucket.key(""))
                    if all(part and not is_hidden(part) for part in name.split("/")):
                        self._stamps[name] = entry["Size"], entry["ETag"]
                        yield name

    def stamp(self, name: str) -> object:
        return self._stamps.get(name)

    def read(self, name: str, limit: int = -1) -> bytes:
        bucket = self._bucket
        with bucket.explaining_errors(f"read {name} from"):
            try:
                body = bucket.s3.get_object(Bucket=bucket.name, Key=bucket.key(name))["Body"]
            except ClientError as error:
                if (details := error.response["Error"]).get("Code") in UNREADABLE_OBJECT_CODES:
                    raise OSError(details.get("Message")) from None
                raise
            with closing(body):
                return bytes(body.read(None if limit < 0 else limit))
