"""Read parts of a copy's objects with requests that are signed beforehand, and are never retried."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from loaderbench.storage.location import DataLocation

LONGEST_VALIDITY_S = 7 * 24 * 3600  # that S3 allows a signature


class Piece(NamedTuple):
    name: str
    start: int
    size: int


class SignedReads:
    """Costs next to no CPU time while it reads, where signing takes boto3 longer than a request."""

    def __init__(self, data: DataLocation, pieces: Iterable[Piece], connections: int) -> None:
        from botocore.awsrequest import AWSRequest
        from botocore.httpsession import URLLib3Session
        from botocore.utils import get_environ_proxies

        from loaderbench.storage.bucket import Bucket

        assert data.s3
        name, _, folder = data.location.removeprefix("s3://").partition("/")
        s3 = Bucket.with_access(data.s3, name).client({"signature_version": "s3v4"})
        self._requests = {}
        for piece in pieces:
            place = {"Bucket": name, "Key": f"{folder}/{piece.name}"}
            url = s3.generate_presigned_url("get_object", place, LONGEST_VALIDITY_S)
            span = {"Range": f"bytes={piece.start}-{piece.start + piece.size - 1}"}
            self._requests[piece] = AWSRequest("GET", url, span, stream_output=True).prepare()
        proxies = {} if data.link else get_environ_proxies(s3.meta.endpoint_url)
        self._session = URLLib3Session(data.s3.ca_bundle or True, proxies, max_pool_connections=connections)

    def send(self, piece: Piece) -> Any:
        """Return the response, whose body is still to be read. An error's text holds the signed URL."""
        return self._session.send(self._requests[piece])
