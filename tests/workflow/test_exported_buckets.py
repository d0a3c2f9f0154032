"""The exported modules read from a real MinIO and write to it, with the user's own credentials."""

import json
import random
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import botocore.config
import pytest
from outside import BUCKET, REGION, Outside, allow
from spoiling import Proxy, Server

from loaderbench.pipeline import buckets
from loaderbench.pipeline.buckets import S3Access
from loaderbench.training import uploading

CONTENT, KEY = random.Random(0).randbytes(300_000), "data/a shard.tar"
URL = f"s3://{BUCKET}/{KEY}"


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with Outside(tmp_path_factory.mktemp("server"), secure=False).running() as minio:
        minio.s3.put_object(Bucket=BUCKET, Key=KEY, Body=CONTENT)
        minio.access = S3Access(minio.url, REGION, minio.user, minio.password)
        yield minio


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Forget the clients and their credentials, and do not wait between tries."""
    monkeypatch.setattr(buckets, "PAUSES_S", (0, 0))
    buckets._client.cache_clear()
    buckets._session.cache_clear()
    yield
    buckets._session.cache_clear()


@pytest.fixture
def proxy(minio, monkeypatch):
    monkeypatch.setitem(botocore.config.Config.OPTION_DEFAULTS, "read_timeout", 0.5)
    with Server(("127.0.0.1", 0), Proxy) as proxy:
        proxy.minio = minio
        proxy.access = replace(minio.access, endpoint_url=f"http://127.0.0.1:{proxy.server_port}")
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy
        proxy.shutdown()


def streamed(access):
    with access.open(URL) as stream:
        return b"".join(iter(lambda: stream.read(10_240), b""))


@pytest.mark.parametrize("fault", ["cut", "stalled"])
@pytest.mark.parametrize("read", [streamed, lambda access: access.read(URL)], ids=["streamed", "whole"])
def test_a_body_that_breaks_off_is_fetched_again_and_then_an_error_that_names_it(proxy, read, fault):
    faults = iter([fault, fault, None])
    proxy.fault_of = lambda path: next(faults)
    assert read(proxy.access) == CONTENT
    assert list(faults) == []
    proxy.fault_of = lambda path: "cut"  # each time at the half, which a stream gains on until near its end
    with pytest.raises(OSError, match=f"{URL} keeps breaking off"):
        read(proxy.access)


def test_a_stream_does_not_go_on_in_another_version_of_its_object(minio):
    minio.s3.put_object(Bucket=BUCKET, Key="changing", Body=CONTENT)
    stream = minio.access.open(f"s3://{BUCKET}/changing")
    stream.read(10)
    stream.close()  # as when it breaks off
    minio.s3.put_object(Bucket=BUCKET, Key="changing", Body=CONTENT[::-1])
    with pytest.raises(OSError, match=r"changing cannot be fetched: .*PreconditionFailed"):
        stream.read(10)


def test_credentials_that_expire_are_renewed(minio, tmp_path, monkeypatch):
    def issue():
        user, password = minio.add_user(allow("s3:GetObject", prefix="data/"))
        soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        keys = {"Version": 1, "AccessKeyId": user, "SecretAccessKey": password, "Expiration": soon}
        (tmp_path / "keys").write_text(json.dumps(keys))
        return user

    (tmp_path / "config").write_text(f"[default]\ncredential_process = /bin/cat '{tmp_path}/keys'\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    access, first = S3Access(minio.url, REGION), issue()
    assert access.read(URL) == CONTENT
    minio.admin().user_remove(first)
    with pytest.raises(OSError, match="InvalidAccessKeyId"):
        access.read(URL)
    issue()
    assert access.read(URL) == CONTENT


def test_a_public_bucket_needs_no_credentials(minio):
    minio.s3.create_bucket(Bucket="public")
    minio.s3.put_object(Bucket="public", Key="a", Body=b"open")
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": "arn:aws:s3:::public/*",
    }
    minio.s3.put_bucket_policy(
        Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    )
    with pytest.raises(OSError, match="s3://public/a cannot be fetched: Unable to locate credentials"):
        S3Access(minio.url, REGION).read("s3://public/a")
    assert S3Access(minio.url, REGION, anonymous=True).read("s3://public/a") == b"open"


@pytest.mark.parametrize("pays", [False, True])
def test_the_reader_agrees_to_pay_only_if_told_to(minio, pays):
    access, sent = replace(minio.access, requester_pays=pays), []
    access.client().meta.events.register("before-send.s3", lambda request, **_: sent.append(request.headers))
    assert access.read(URL) == CONTENT
    assert ["x-amz-request-payer" in headers for headers in sent] == [pays]


def test_a_large_file_is_uploaded_in_parts(minio, tmp_path, monkeypatch):
    for limit in ("LARGEST_SINGLE_PUT", "PART_BYTES"):
        monkeypatch.setattr(uploading, limit, 5 << 20)  # the least that S3 allows for a part
    (file := tmp_path / "large").write_bytes(content := random.Random(1).randbytes(11 << 20))
    uploading.upload(minio.access, file, Bucket=BUCKET, Key="large")
    assert minio.objects()["large"]["ETag"].endswith('-3"')
    assert minio.access.read(f"s3://{BUCKET}/large") == content
