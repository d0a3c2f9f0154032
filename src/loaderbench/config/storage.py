"""Define the entries of the config's `storage`."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from loaderbench.config.base import Endpoint, Settings
from loaderbench.files import digest, user_path
from loaderbench.hints import either


class LocalSettings(Settings):
    """The data lies on a disk or a shared file system."""

    kind: Literal["local"]
    path: str | None = Field(
        None, description="Each job copies its data here first, untimed, and expands `$VARIABLES` and `~`."
    )

    def folder(self) -> Path | None:
        """Return the expanded `path`, or None if it is unset or names a variable that this process lacks."""
        path = os.path.expandvars(self.path or "")
        return user_path(path).absolute() if path and "$" not in path else None


class MinioSettings(Settings):
    """Each job starts a real MinIO on loopback, behind an emulated link."""

    kind: Literal["minio"]
    rtt_ms: float = Field(0, ge=0, le=10_000, description="The mean round trip.")
    jitter_ms: float = Field(0, ge=0, le=10_000, description="The round trip's standard deviation.")
    mbit_per_s: float | None = Field(None, gt=0, description="The download bandwidth; unlimited if unset.")
    first_byte_ms: float = Field(
        0,
        ge=0,
        le=10_000,
        description="How long the service takes to begin each answer, beyond the round trip.",
    )

    @model_validator(mode="after")
    def check_jitter(self) -> Self:
        if self.jitter_ms and not self.rtt_ms:
            raise ValueError("`jitter_ms` needs an `rtt_ms` above 0.")
        return self

    @property
    def destination(self) -> str:
        """Return the end of an upload's key. All links have the same, and so share one upload."""
        return "minio"

    def describe(self) -> str:
        jitter = f" ± {self.jitter_ms:g}" if self.jitter_ms else ""
        bandwidth = f"{self.mbit_per_s:g} Mbit/s" if self.mbit_per_s else "unlimited bandwidth"
        service = f", {self.first_byte_ms:g} ms more to the first byte" if self.first_byte_ms else ""
        return f"round trip {self.rtt_ms:g}{jitter} ms{service}, {bandwidth}"


class S3Settings(Settings):
    """The data lies in a bucket on AWS or any other S3 service. Credentials come from boto3's usual chain."""

    kind: Literal["s3"]
    bucket: str = Field(description="Its name. It must exist.")
    prefix: str = Field("loaderbench", description="Nothing is written outside this folder.")
    region: str | None = Field(
        None, pattern=r"^[\w-]+$", description="By default the bucket's region, else the profile's."
    )
    profile: str | None = Field(None, description="A profile in your AWS files.")
    endpoint_url: Endpoint | None = Field(
        None, description="For a service other than AWS. `AWS_ENDPOINT_URL` is never used."
    )

    @field_validator("bucket")
    @classmethod
    def check_bucket(cls, bucket: str) -> str:
        if not re.fullmatch(r"[\w.-]{1,255}", bucket, re.ASCII):
            how = either("without `s3://`. A folder goes in `prefix`", "as in s3://bucket/prefix")
            raise ValueError(f"give the bucket's name alone, {how}.")
        return bucket

    @field_validator("prefix")
    @classmethod
    def check_prefix(cls, prefix: str) -> str:
        # Libraries read a location as a URL or as a pattern, so other characters would mean different things.
        parts = [part for part in prefix.split("/") if part]
        if not all(re.fullmatch(r"[\w.-]+", part, re.ASCII) and part.strip(".") for part in parts):
            raise ValueError(
                f"{prefix!r} cannot be a prefix. Use ASCII letters, digits, '_', '-', '.' and '/'."
            )
        return "/".join(parts)

    @property
    def destination(self) -> str:
        return digest(self.endpoint_url, self.bucket, self.prefix)


Storage = Annotated[LocalSettings | MinioSettings | S3Settings, Field(discriminator="kind")]
