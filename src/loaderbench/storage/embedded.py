"""A real MinIO that lives as long as one job."""

import contextlib
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import urllib3
from minio import Minio
from minio.error import MinioException

from loaderbench.api import S3Access
from loaderbench.records import CellError
from loaderbench.system.proctree import die_with_parent

BUCKET = "loaderbench"
REGION = "us-east-1"
PORT_ATTEMPTS = 3
START_TIMEOUT_S = 60


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    folder: Path
    access: S3Access


@contextlib.contextmanager
def running_minio(executable: Path, folder: Path, log: Path) -> Iterator[Server]:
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
            if _make_bucket(process, port, user, password):
                access = S3Access(f"http://127.0.0.1:{port}", REGION, user, password)
                yield Server(process.pid, port, folder, access)
                return
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()
    raise CellError("failed", f"the embedded MinIO did not start (log: {log})")


def _make_bucket(process: subprocess.Popen[bytes], port: int, user: str, password: str) -> bool:
    """Only our server knows the password, so an answer also proves that the port is not another's."""
    http = urllib3.PoolManager(retries=False, timeout=5)
    client = Minio(f"127.0.0.1:{port}", user, password, secure=False, region=REGION, http_client=http)
    deadline = time.monotonic() + START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(MinioException, urllib3.exceptions.HTTPError):
            if http.request("GET", f"http://127.0.0.1:{port}/minio/health/cluster").status == 200:
                if not client.bucket_exists(BUCKET):
                    client.make_bucket(BUCKET)
                return True
        time.sleep(0.05)
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
