"""Reach a bucket and a prefix on any S3 service through boto3."""

import contextlib
import os
import re
import secrets
import socket
import statistics
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.session import Session

from loaderbench.api import S3Access
from loaderbench.config.storage import S3Settings
from loaderbench.errors import UserError
from loaderbench.files import user_path
from loaderbench.hints import either, setting
from loaderbench.pipeline.buckets import aws_arguments
from loaderbench.storage.directory_names import is_directory_bucket, region_in_name

CONNECTIONS = 32
DEFAULT_REGION = "us-east-1"
HANDSHAKES = 5
PROBE_NAME, PROBE_CONTENT = re.compile("probe-[0-9a-f]{16}"), b"loaderbench"
BASE_CONFIG = {
    "ignore_configured_endpoint_urls": True,
    # Not every service knows boto3's newer checksums; all know Content-MD5.
    "request_checksum_calculation": "when_required",
    "max_pool_connections": CONNECTIONS,
}
TRANSFER_CONFIG = {"retries": {"mode": "standard", "total_max_attempts": 8}}
PROBE_TIMEOUTS = {"connect_timeout": 5, "read_timeout": 8}
PROBE_CONFIG = {"retries": {"mode": "standard", "total_max_attempts": 2}, **PROBE_TIMEOUTS}
REFUSALS = ("InvalidAccessKeyId", "ExpiredToken", "InvalidToken", "InvalidTokenId", "AccessDenied")
Action = Literal["reach", "list", "make", "read from", "write to", "delete from"]


class StorageError(UserError):
    """The service refused or did not answer. The message names the cause and holds no secret."""


class Refused(StorageError):
    """The service does not accept the credentials, or there are none."""


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str
    endpoint_url: str | None
    region: str | None
    session: Session
    proxies: dict[str, str] | None = None
    anonymous: bool = False
    requester_pays: bool = False

    @classmethod
    def from_settings(cls, settings: S3Settings) -> Self:
        place = settings.bucket, settings.prefix, settings.endpoint_url
        return cls.open(*place, profile=settings.profile, region=settings.region)

    @classmethod
    def open(
        cls,
        name: str,
        prefix: str,
        endpoint: str | None,
        *,
        profile: str | None,
        region: str | None = None,
        anonymous: bool = False,
        requester_pays: bool = False,
    ) -> Self:
        """Open a bucket with credentials from boto3's usual chain, in the region that the bucket reports."""
        session = Session(profile=profile)
        bucket = cls(name, prefix, endpoint, region, session, None, anonymous, requester_pays)
        with bucket.explaining_errors("reach"):
            region = region or region_in_name(name) or session.get_config_variable("region")
            bucket = replace(bucket, region=region)
        # boto3 follows a redirect to the right region, but native clients do not.
        reported_region = bucket.ping()["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
        return replace(bucket, region=reported_region or bucket.region)

    @classmethod
    def with_access(cls, access: S3Access, name: str) -> Self:
        """Open a bucket with these credentials alone: the user's profiles and proxies are not for it."""
        files = dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
        session = Session({**files, **dict.fromkeys(("profile", "ca_bundle"), (None, None, None, None))})
        session.set_credentials(access.access_key, access.secret_key, access.session_token)
        return cls(name, "", access.endpoint_url, access.region, session, proxies={})

    def __str__(self) -> str:
        return f"s3://{self.name}/{self.prefix} at {self.endpoint_url or 'AWS'}"

    @property
    def is_directory(self) -> bool:
        """Tell whether it is a directory bucket, which takes no MD5 and lists only whole folders."""
        return is_directory_bucket(self.name)

    def key(self, name: str) -> str:
        return f"{self.prefix}/{name}" if self.prefix else name

    def client(self, options: dict[str, Any], access: S3Access | None = None) -> Any:
        """Return a client that signs with the current credentials, or with those of `access`."""
        signing = {"signature_version": UNSIGNED} if self.anonymous else {}
        config = Config(**BASE_CONFIG, **options, **signing, proxies=self.proxies)
        arguments = (aws_arguments(access) if access else {}) | {"endpoint_url": self.endpoint_url}
        s3 = self.session.create_client("s3", self.region or DEFAULT_REGION, config=config, **arguments)
        if self.requester_pays:
            s3.meta.events.register("provide-client-params.s3", _agree_to_pay)
        return s3

    @cached_property
    def s3(self) -> Any:
        return self.client(TRANSFER_CONFIG)

    def access(self) -> S3Access:
        """Return the current credentials as plain text, since a library's process cannot renew them."""
        with self.explaining_errors("reach"):
            credentials = self.session.get_credentials().get_frozen_credentials()
        ca_bundle = self.session.get_config_variable("ca_bundle")
        ca_bundle = ca_bundle and str(user_path(ca_bundle).absolute())
        keys = credentials.access_key, credentials.secret_key, credentials.token
        return S3Access(self.endpoint_url, self.region or DEFAULT_REGION, *keys, ca_bundle)

    def listing(self, folder: str, **options: str) -> Iterator[dict[str, Any]]:
        """Yield the pages that list the objects below a folder's key."""
        paginator = self.s3.get_paginator("list_objects_v2")
        yield from paginator.paginate(Bucket=self.name, Prefix=folder, **options)

    def objects(self, folder: str) -> dict[str, Any]:
        """Return the listing's entries by their keys, in no particular order."""
        return {entry["Key"]: entry for page in self.listing(folder) for entry in page.get("Contents", ())}

    def find(self, key: str) -> tuple[int, str] | None:
        """Return an object's size and ETag, or None if there is none."""
        if self.is_directory:
            try:
                found = self.s3.head_object(Bucket=self.name, Key=key)
            except exceptions.ClientError as error:
                if error.response["Error"]["Code"] == "404":
                    return None
                raise
            return found["ContentLength"], found["ETag"]
        # Where listing is allowed only for a prefix, HEAD takes a missing object for a forbidden one.
        first = self.s3.list_objects_v2(Bucket=self.name, Prefix=key, MaxKeys=1).get("Contents", ())
        return next(((entry["Size"], entry["ETag"]) for entry in first if entry["Key"] == key), None)

    def read(self, key: str) -> bytes | None:
        """Return an object's content, or None if there is none."""
        return self.find(key) and bytes(self.s3.get_object(Bucket=self.name, Key=key)["Body"].read())

    def delete(self, keys: Iterable[str]) -> None:
        """Delete the objects one by one, since DeleteObjects needs a checksum on which services disagree."""
        s3 = self.s3
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(lambda key: s3.delete_object(Bucket=self.name, Key=key), keys))

    def ping(self, access: S3Access | None = None) -> Any:
        """List one object. Unlike HeadBucket, that names any fault and needs no rights outside the prefix."""
        with self.explaining_errors("reach"):
            return self.client(PROBE_CONFIG, access).list_objects_v2(
                Bucket=self.name, Prefix=self.key(""), MaxKeys=1
            )

    def check_permissions(self) -> None:
        s3 = self.client(PROBE_CONFIG)
        probe = {"Bucket": self.name, "Key": self.key(f"probe-{secrets.token_hex(8)}")}
        with self.explaining_errors("write to"):
            s3.put_object(**probe, Body=PROBE_CONTENT)
        try:
            with self.explaining_errors("read from"):
                s3.get_object(**probe)["Body"].read()
        finally:
            # Only `clean_remote` needs the right to delete.
            with contextlib.suppress(StorageError), self.explaining_errors("delete from"):
                s3.delete_object(**probe)

    def round_trip_ms(self) -> float | None:
        """Return the median time of a TCP handshake, or None if only a proxy reaches the service."""
        url = urlsplit(self.s3.meta.endpoint_url)
        if self.is_directory:  # its zone has an endpoint of its own
            with self.explaining_errors("reach"):
                url = urlsplit(self.s3.generate_presigned_url("head_bucket", {"Bucket": self.name}))
        times = []
        try:
            port = url.port or socket.getservbyname(url.scheme)
            address = socket.getaddrinfo(url.hostname, port, type=socket.SOCK_STREAM)[0][4]
            for _ in range(HANDSHAKES):
                start = time.monotonic()
                with socket.create_connection((str(address[0]), port), timeout=2):
                    times.append(time.monotonic() - start)
        except OSError:
            return None
        return 1000 * statistics.median(times)

    @contextlib.contextmanager
    def explaining_errors(self, action: Action) -> Iterator[None]:
        try:
            yield
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            code = getattr(error, "response", None) and error.response.get("Error", {}).get("Code")
            is_refusal = code in REFUSALS or isinstance(error, exceptions.NoCredentialsError)
            kind = Refused if is_refusal else StorageError
            denied = f"permission is denied. Allow {self._permissions_to(action)}"
            cause = denied if code == "AccessDenied" else explain(error)
            raise kind(f"could not {action} {self}: {cause}.") from None

    def _permissions_to(self, action: Action) -> str:
        if self.is_directory:
            return "s3express:CreateSession on the bucket"
        return f"listing, getting and {'deleting' if action == 'delete from' else 'putting'} below the prefix"


def _agree_to_pay(params: dict[str, Any], **_: Any) -> None:
    params["RequestPayer"] = "requester"


def explain(error: Exception) -> str:
    profile, endpoint = either("`profile`", "AWS_PROFILE"), setting("endpoint_url")
    bucket, region = either("`bucket`", "its name"), either("`region`", "AWS_DEFAULT_REGION")
    by_code = {
        "InvalidAccessKeyId": f"the access key is unknown there. Check it, {profile} and {endpoint}",
        "SignatureDoesNotMatch": f"the secret key is wrong. Check your credentials and {profile}",
        "ExpiredToken": "the temporary credentials have expired. Renew them",
        "InvalidToken": "the session token is not valid. Renew your temporary credentials",
        "InvalidTokenId": "the session token is not valid. Renew your temporary credentials",
        "NoSuchBucket": f"the bucket does not exist. Create it, or correct {bucket}",
        "AuthorizationHeaderMalformed": f"the bucket is in another region. Correct {region}",
    }
    match error:
        case exceptions.ClientError():
            details = error.response.get("Error", {})
            code = details.get("Code")
            return by_code.get(code, f"it answered {code} ({details.get('Message')})")
        case exceptions.NoCredentialsError():
            return f"there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {profile}"
        case exceptions.SSLError():
            return f"{error}. Check {endpoint}, or name your certificate authority in AWS_CA_BUNDLE"
        case exceptions.ConnectionError() | exceptions.HTTPClientError():
            return f"the server does not answer. Check {endpoint}, and that it is running"
    return str(error).rstrip(".")
