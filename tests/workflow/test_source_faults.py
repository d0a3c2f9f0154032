"""A data set in a real MinIO, behind a proxy that spoils some answers."""

import contextlib
import threading
from collections import Counter

import layouts
import pytest
from layouts import ingested, pets, tarred, write, zipped
from outside import BUCKET, REGION, Outside, allow
from spoiling import Proxy, Server

from loaderbench.config.datasets import AutoSettings
from loaderbench.datasets import bucket_tree, retries
from loaderbench.datasets.ingest import ingest
from loaderbench.datasets.inspection import find, inspect, inspect_path
from loaderbench.datasets.sources import locate
from loaderbench.errors import FetchError

TRAIN, VAL = pets(6), pets(3, "v")
FOLDERS = {f"{pet.name}/{pet.id}.jpg": pet.file() for pet in TRAIN}
# Each set's files, and the one that cannot be fetched.
SETS = {
    "folders": (FOLDERS, "cat/p000.jpg"),
    "sniffed": (FOLDERS | {"cat/bare": TRAIN[0].file()}, "cat/bare"),
    "table": (FOLDERS | {"labels.csv": "id,label\np000,a\np001,b\np002,b\np003,a\n"}, "labels.csv"),
    "coco": (layouts.resized_coco(TRAIN, VAL), "train/_annotations.coco.json"),
    "voc": (layouts.voc(TRAIN, VAL), "VOC2012/Annotations/p000.xml"),
    "yolo": (layouts.yolo(TRAIN, VAL), "labels/train/p000.txt"),
    "parquet": (layouts.parquet(TRAIN, VAL), "data/train-00001-of-00002.parquet"),
    "shards": (layouts.shards(TRAIN, VAL), "pets-train-000001.tar"),
    "zip": ({"a.zip": zipped(FOLDERS)}, "a.zip"),
    "tgz": ({"a.tgz": tarred(FOLDERS, "gz")}, "a.tgz"),
}
CAUSES = {
    **{"throttled": "SlowDown", "broken": "InternalError", "expired": "credentials have expired"},
    **{"reset": "does not answer", "stalled": "does not answer", "cut": "broke off", "short": "broke off"},
}


@pytest.fixture(scope="module")
def shared_proxy(tmp_path_factory):
    with (
        Outside(tmp_path_factory.mktemp("server"), secure=False).running() as minio,
        Server(("127.0.0.1", 0), Proxy) as proxy,
    ):
        for name, (files, _) in SETS.items():
            for path, content in files.items():
                minio.s3.put_object(Bucket=BUCKET, Key=f"{name}/{path}", Body=content)
        proxy.minio = minio
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture
def proxy(shared_proxy, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", shared_proxy.minio.user)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", shared_proxy.minio.password)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{shared_proxy.server_port}")
    monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
    monkeypatch.setattr(retries, "PAUSES_S", (0, 0))
    shared_proxy.fault_of = lambda path: None
    return shared_proxy


def path_of(name, root=f"s3://{BUCKET}"):
    files, victim = SETS[name]
    return f"{root}/{name}" + f"/{victim}" * (len(files) == 1)


@pytest.mark.parametrize("name", SETS)
def test_what_fails_at_times_gives_the_samples_of_a_disk(proxy, tmp_path, monkeypatch, name):
    monkeypatch.setattr(retries, "PAUSES_S", (0,) * 50)  # several threads share an archive's turns
    requests, faults = Counter(), ["cut", "throttled", None, "short", "reset", None, "broken", None]

    def fault_of(path):
        requests[path] += 1
        return faults[(requests[path] - 1) % len(faults)]

    proxy.fault_of = fault_of
    write(tmp_path / name, SETS[name][0])
    samples, summary = ingested(path_of(name), tmp_path / "fetched")
    expected, local = ingested(path_of(name, tmp_path), tmp_path / "local")
    assert (summary.content, summary.skipped, len(samples)) == (local.content, [], len(expected))


@pytest.mark.parametrize(
    ("name", "fault"), [*((name, "short") for name in SETS), *(("folders", fault) for fault in CAUSES)]
)
def test_what_always_fails_is_an_error_that_names_it(proxy, monkeypatch, name, fault):
    if fault == "stalled":
        monkeypatch.setitem(bucket_tree.FETCH_CONFIG, "read_timeout", 0.3)
    victim = f"{BUCKET}/{name}/{SETS[name][1]}"
    proxy.fault_of = lambda path: fault if path.endswith(victim) else None
    with pytest.raises(FetchError, match=f"s3://{victim} .*3 attempts.*{CAUSES[fault]}.*same command again"):
        inspect_path({"path": path_of(name)})


@pytest.mark.parametrize("name", ["folders", "parquet", "zip", "tgz"])
def test_an_ingest_stops_and_keeps_nothing_whichever_request_is_the_first_to_fail(proxy, tmp_path, name):
    settings, requests = find({"path": path_of(name)}).settings, []
    source, proxy.fault_of = locate(settings), requests.append
    ingest(settings, source, tmp_path / "whole")
    for sound in (len(requests) // 2, len(requests) - 1):
        faults = iter([None] * sound)
        proxy.fault_of = lambda path, faults=faults: next(faults, "broken")
        with pytest.raises(FetchError, match="InternalError"):
            ingest(settings, source, tmp_path / "samples")
        assert [path.name for path in tmp_path.iterdir()] == ["whole"]


def test_a_stream_carries_on_where_it_broke_off_unless_its_object_has_changed(proxy):
    s3, content = proxy.minio.s3, bytes(range(256)) * 40
    s3.put_object(Bucket=BUCKET, Key="stream/a.tar", Body=content)
    tree = bucket_tree.BucketTree(AutoSettings(kind="auto", path=f"s3://{BUCKET}/stream"))
    assert tree.names == ["a.tar"]
    faults = iter(["cut", "short"] * 4)
    proxy.fault_of = lambda path: next(faults, None)
    with contextlib.closing(tree.stream("a.tar")) as stream:
        assert b"".join(iter(lambda: stream.read(10), b"")) == content
    proxy.fault_of = lambda path: "short"
    with contextlib.closing(tree.stream("a.tar")) as stream:
        stream.read(len(content) // 2)
        s3.put_object(Bucket=BUCKET, Key="stream/a.tar", Body=content[::-1])
        proxy.fault_of = lambda path: None
        with pytest.raises(FetchError, match=r"a\.tar changed while it was read"):
            stream.read(10)


def test_an_image_that_is_gone_is_skipped_but_an_archive_is_not(proxy):
    s3, files = proxy.minio.s3, FOLDERS | {"cat/bad.jpg": b"damaged", "a.zip": zipped(FOLDERS)}
    for path, content in files.items():
        s3.put_object(Bucket=BUCKET, Key=f"gone/{path}", Body=content)
    folder, archive = find({"path": f"s3://{BUCKET}/gone"}), find({"path": f"s3://{BUCKET}/gone/a.zip"})
    for path in ("cat/p000.jpg", "a.zip"):
        s3.delete_object(Bucket=BUCKET, Key=f"gone/{path}")
    bad, gone = inspect(folder)["skipped"]
    assert (bad["path"], gone) == ("cat/bad.jpg", {"path": "cat/p000.jpg", "reason": "it is missing"})
    with pytest.raises(FetchError, match=r"a\.zip changed while it was read"):
        inspect(archive)


def test_credentials_that_are_renewed_in_their_file_are_taken_up(proxy, tmp_path, monkeypatch):
    def log_in(user, password):
        write(tmp_path, {"keys": f"[default]\naws_access_key_id={user}\naws_secret_access_key={password}\n"})

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    log_in(*(first := proxy.minio.add_user(allow("s3:GetObject", prefix="folders/"))))
    found = find({"path": path_of("folders")})
    proxy.minio.admin().user_remove(first[0])
    log_in(*proxy.minio.add_user(allow("s3:GetObject", prefix="folders/")))
    assert inspect(found)["images"] == 6


def test_a_denied_label_file_is_not_passed_by_for_the_folders(proxy, monkeypatch):
    user, password = proxy.minio.add_user(allow("s3:PutObject", prefix="table/"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", password)
    with pytest.raises(FetchError, match=r"labels\.csv.*Allow getting"):
        find({"path": path_of("table")})
