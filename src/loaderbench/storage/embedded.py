"""Run a real MinIO for the length of one job."""

import logging
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from loaderbench.api import S3Access
from loaderbench.records import CellError
from loaderbench.storage.bucket import PROBE_CONFIG, Bucket, StorageError
from loaderbench.system.proctree import die_with_parent

logger = logging.getLogger(__name__)

BUCKET = "loaderbench"
REGION = "us-east-1"
PORT_ATTEMPTS = 3
START_TIMEOUT_S = 60


@dataclass(frozen=True)
class MinioServer:
    pid: int
    port: int
    folder: Path
    access: S3Access
    bucket: Bucket


@contextmanager
def running_minio(executable: Path, folder: Path, log: Path) -> Iterator[MinioServer]:
    """Serve `folder` on loopback, with the bucket made and credentials that are never stored."""
    folder.mkdir(parents=True, exist_ok=True)
    log.parent.mkdir(parents=True, exist_ok=True)
    user, password = secrets.token_hex(10), secrets.token_hex(20)
    variables = {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(folder.parent.absolute()),
    }
    for _ in range(PORT_ATTEMPTS):
        port = _free_port()
        command = [str(executable), "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder)]
        with log.open("ab") as output:
            process = subprocess.Popen(
                command,
                env=variables,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        try:
            access = S3Access(f"http://127.0.0.1:{port}", REGION, user, password)
            bucket = Bucket.with_access(access, BUCKET)
            if _make_bucket(process, port, bucket):
                logger.debug(f"Started MinIO as process {process.pid} on port {port}, serving {folder}")
                yield MinioServer(process.pid, port, folder, access, bucket)
                return
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()
    raise CellError("failed", f"the embedded MinIO did not start (log: {log})")


def _make_bucket(process: subprocess.Popen[bytes], port: int, bucket: Bucket) -> bool:
    """Wait for the server, make the bucket if it is missing, and return whether that worked."""
    s3, deadline = bucket.client(PROBE_CONFIG), time.monotonic() + START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        http = HTTPConnection("127.0.0.1", port, timeout=5)
        with suppress(OSError, HTTPException, StorageError), bucket.explaining_errors("make"), closing(http):
            http.request("GET", "/minio/health/cluster")
            if http.getresponse().status == 200:
                # Only our server knows the password, so an answer proves that the port is not another's.
                if all(entry["Name"] != BUCKET for entry in s3.list_buckets()["Buckets"]):
                    s3.create_bucket(Bucket=BUCKET)
                return True
        time.sleep(0.05)
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
