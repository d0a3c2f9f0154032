"""Upload a file of any size with botocore alone."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..pipeline.buckets import S3Access

LARGEST_SINGLE_PUT, PART_BYTES = 1 << 30, 1 << 25
MOST_PARTS, PARTS_IN_FLIGHT = 10_000, 8


def upload(s3: S3Access, file: Path, **place: str) -> None:
    """Upload a large file in parts, since one request takes at most 5 GB."""
    client, size = s3.client(), file.stat().st_size
    if size <= LARGEST_SINGLE_PUT:
        with file.open("rb") as content:
            client.put_object(**place, Body=content)
        return
    part_bytes = max(PART_BYTES, math.ceil(size / MOST_PARTS))
    place["UploadId"] = client.create_multipart_upload(**place, ChecksumAlgorithm="CRC32")["UploadId"]

    def send(number: int) -> dict[str, Any]:
        with file.open("rb") as content:
            content.seek((number - 1) * part_bytes)
            body = content.read(part_bytes)
        sent = client.upload_part(**place, PartNumber=number, Body=body, ChecksumAlgorithm="CRC32")
        checksums = {name: sent[name] for name in ("ETag", "ChecksumCRC32") if name in sent}
        return {"PartNumber": number, **checksums}

    try:
        with ThreadPoolExecutor(PARTS_IN_FLIGHT) as pool:
            parts = list(pool.map(send, range(1, math.ceil(size / part_bytes) + 1)))
        client.complete_multipart_upload(**place, MultipartUpload={"Parts": parts})
    except BaseException:
        client.abort_multipart_upload(**place)  # or the parts would stay, unseen and billed
        raise
