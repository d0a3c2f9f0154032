"""Copying a folder to S3."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from loaderbench.api import S3Access
from loaderbench.files import files_in
from loaderbench.libraries.shared.locations import aws_arguments
from loaderbench.records import CellError

THREADS = 16


def upload_folder(folder: Path, access: S3Access, bucket: str, prefix: str) -> int:
    """Returns the number of objects."""
    # The user's profiles and proxies are meant for their own account, not for this server.
    unread = {
        "profile": (None, None, None, None),
        "config_file": (None, None, os.devnull, None),
        "credentials_file": (None, None, os.devnull, None),
    }
    client = boto3.Session(botocore_session=Session(session_vars=unread)).client(
        "s3",
        region_name=access.region,
        config=Config(max_pool_connections=THREADS, proxies={}),
        **aws_arguments(access),
    )

    def put(path: Path) -> None:
        with path.open("rb") as file:
            client.put_object(Bucket=bucket, Key=f"{prefix}/{path.relative_to(folder)}", Body=file)

    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return len(list(pool.map(put, files_in(folder))))
    except (BotoCoreError, ClientError) as error:
        raise CellError("failed", f"the upload failed: {error}") from None
