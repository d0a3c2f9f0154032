"""Read from a folder or from S3, and give credentials the forms that libraries want."""

import os
from pathlib import Path
from typing import Any

from ...pipeline.buckets import S3Access, aws_arguments
from ...pipeline.dataset import read_file


def open_stream(path: str, s3: S3Access | None) -> Any:
    return s3.open(path) if s3 else Path(path).open("rb")


def read_bytes(path: str, s3: S3Access | None) -> bytes:
    return s3.read(path) if s3 else read_file(path)


def credential_variables(s3: S3Access) -> dict[str, str]:
    variables = {name.upper(): value for name, value in aws_arguments(s3).items()}
    if endpoint := variables.pop("ENDPOINT_URL", None):
        variables |= dict.fromkeys(("AWS_ENDPOINT_URL", "S3_ENDPOINT_URL"), endpoint)
    return variables | dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), s3.region)


def export_credentials(s3: S3Access) -> None:
    """Put the keys into environment variables, for a library that takes them from nowhere else.

    Without keys this is a user's own process, whose other clients must not be led to this endpoint.
    """
    if s3.access_key:
        os.environ.update(credential_variables(s3))


def activeloop_creds(s3: S3Access | None) -> dict[str, str] | None:
    return {**aws_arguments(s3), "aws_region": s3.region} if s3 else None


def fsspec_options(s3: S3Access | None) -> dict[str, Any]:
    if s3 is None:
        return {}
    return {
        "key": s3.access_key,
        "secret": s3.secret_key,
        "token": s3.session_token,
        "endpoint_url": s3.endpoint_url,
        "client_kwargs": {"region_name": s3.region},
    }
