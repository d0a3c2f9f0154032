"""The embedded MinIO, its link, and a data set in a bucket."""

import io
import json
import socket
import time
from pathlib import Path

import pytest
from PIL import Image
from support import COPY_CONTENT

from loaderbench.config.storage import MinioSettings
from loaderbench.datasets.inspection import find, inspect
from loaderbench.errors import UserError
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.libraries.shared.locations import read_bytes
from loaderbench.storage import embedded, remote
from loaderbench.storage.bucket import Bucket
from loaderbench.storage.embedded import BUCKET

LOOPBACK_4, LOOPBACK_6 = "0100007F", "0" * 24 + "01000000"  # as /proc/net writes them


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with embedded.running_minio(minio_program(), folder / "minio", folder / "log") as server:
        yield server


def test_an_upload_comes_back_through_the_link_and_the_server_ends(copy, tmp_path):
    settings, log = MinioSettings(kind="minio", rtt_ms=50, mbit_per_s=20, first_byte_ms=200), tmp_path / "log"
    with (
        remote.connect(settings, copy, tmp_path / "state", log, minio_program) as connection,
        remote.serve(settings, connection, seed=0) as data,
    ):
        for _ in range(2):
            start = time.monotonic()
            assert read_bytes(f"{data.location}/deep/a file", data.s3) == COPY_CONTENT
        # Only a lower bound, which load cannot break: most of a round trip, the service, and 2 Mbit at 20.
        assert time.monotonic() - start > 0.03 + 0.2 + 0.09
        assert len(data.link.requests) == 2
        assert 0 < sum(size for _, size in data.link.deliveries) - 2 * len(COPY_CONTENT) < 4000
    assert not Path("/proc", str(connection.server.pid)).exists()
    assert data.s3.secret_key not in log.read_text() + repr(data)


def listening_addresses(pid):
    sockets = {path.readlink().name for path in Path("/proc", str(pid), "fd").iterdir() if path.exists()}
    rows = (
        line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()
    )
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_minio_leaves_a_taken_port_and_listens_on_loopback_with_new_credentials(
    server, tmp_path, monkeypatch
):
    ports = iter([server.port, embedded._free_port()])
    monkeypatch.setattr(embedded, "_free_port", lambda: next(ports))
    with embedded.running_minio(minio_program(), tmp_path / "second", tmp_path / "log") as second:
        assert second.port != server.port
        assert second.access.secret_key != server.access.secret_key
        assert listening_addresses(second.pid) - {LOOPBACK_6} == {LOOPBACK_4}


def test_minio_starts_whatever_profile_proxy_and_endpoint_the_user_has_set(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "START_TIMEOUT_S", 20)
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("AWS_PROFILE", "missing")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "HTTP_PROXY", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{refusing.getsockname()[1]}")
        for _ in range(2):  # the second start finds its bucket
            with embedded.running_minio(minio_program(), tmp_path / "minio", tmp_path / "log") as server:
                assert server.bucket.ping()["KeyCount"] == 0


def test_a_bucket_reads_like_a_folder(server, tmp_path, monkeypatch):
    def inspected(path):
        return inspect(find({"path": str(path)}))

    Image.new("RGB", (48, 32)).save(jpeg := io.BytesIO(), "JPEG")
    names = ["train/cat/a b+é.jpg", "train/dog/1.png", "train/.DS_Store", "val/cat/1.jpg"]
    for name, content in (dict.fromkeys(names, jpeg.getvalue()) | {"train/dog/2.jpg": b""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
        server.bucket.s3.put_object(Bucket=BUCKET, Key=f"my pets/{name}", Body=content)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", server.access.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", server.access.secret_key)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.access.endpoint_url)
    assert inspected(f"s3://{BUCKET}/my pets/") == inspected(tmp_path)
    assert server.bucket.s3.list_objects_v2(Bucket=BUCKET)["KeyCount"] == 5
    with pytest.raises(UserError, match="the bucket does not exist"):
        inspected("s3://no-such-bucket/pets")


def test_a_public_bucket_is_read_without_credentials(server):
    s3, entry = server.bucket.s3, {"path": "s3://public", "endpoint_url": server.access.endpoint_url}
    s3.create_bucket(Bucket="public")
    Image.new("RGB", (48, 32)).save(jpeg := io.BytesIO(), "JPEG")
    for name in ("cat/1.jpg", "dog/1.jpg"):
        s3.put_object(Bucket="public", Key=name, Body=jpeg.getvalue())
    with pytest.raises(UserError, match="cannot be listed without credentials"):
        find(entry | {"anonymous": True})
    rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:ListBucket", "s3:GetObject"]}
    rule["Resource"] = ["arn:aws:s3:::public", "arn:aws:s3:::public/*"]
    s3.put_bucket_policy(Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    with pytest.raises(UserError, match="A public data set needs `anonymous: true`"):
        find(entry)
    assert inspect(find(entry | {"anonymous": True}))["classes"] == {"cat": 1, "dog": 1}


@pytest.mark.parametrize("pays", [True, False])
def test_each_request_says_whether_its_sender_pays(server, monkeypatch, pays):
    """MinIO bills nobody, so the headers are all that can be seen."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", server.access.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", server.access.secret_key)
    server.bucket.s3.create_bucket(Bucket=(name := f"pays-{pays}".lower()))
    server.bucket.s3.put_object(Bucket=name, Key="a", Body=b"a")
    bucket = Bucket.open(name, "", server.access.endpoint_url, profile=None, requester_pays=pays)
    said = []
    bucket.s3.meta.events.register(
        "before-send.s3", lambda request, **_: said.append("x-amz-request-payer" in request.headers)
    )
    assert bucket.s3.list_objects_v2(Bucket=name)["KeyCount"] == 1
    assert bucket.s3.get_object(Bucket=name, Key="a")["Body"].read() == b"a"
    assert said == [pays, pays]
