"""S3 Express One Zone's directory buckets, against a stand-in that enforces their documented rules."""

import importlib
import os
import sys
from unittest import mock

import layouts
import pytest
from advised import export_of
from directory_bucket import NAME, DirectoryBucketStandIn

from loaderbench.config.storage import S3Settings
from loaderbench.datasets.inspection import inspect_path
from loaderbench.files import files_in
from loaderbench.storage import remote_copy
from loaderbench.storage.bucket import Bucket, StorageError
from loaderbench.storage.directory_names import region_in_name
from loaderbench.storage.remote_copy import RemoteCopy
from loaderbench.storage.removal import remove_ours


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    with DirectoryBucketStandIn().running() as server:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "user")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "password")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.chdir(tmp_path)
        yield server


@pytest.fixture
def bucket(stand_in):
    return Bucket.from_settings(S3Settings(**stand_in.storage()))


@pytest.fixture
def copy(bucket, tmp_path, monkeypatch):
    """Write thirty small files and one that goes up in parts, and return a function that opens their copy."""
    monkeypatch.setattr(remote_copy, "LARGEST_SINGLE_PUT", 10_000)
    layouts.write(tmp_path / "files", {str(number): os.urandom(number) for number in (*range(30), 9_000_000)})
    return lambda: RemoteCopy(tmp_path / "files", bucket, tmp_path / "etags")


def test_a_copy_is_uploaded_known_again_mended_and_removed(stand_in, bucket, copy, tmp_path):
    bucket.check_permissions()
    assert bucket.round_trip_ms() > 0
    (first := copy()).upload(first.missing_objects())
    folder = first.location.removeprefix(f"s3://{NAME}/")
    for path in files_in(tmp_path / "files"):
        assert stand_in.objects[f"{folder}/{path.name}"][0] == path.read_bytes()
    assert copy().missing_objects() == []
    stand_in.put(f"{folder}/7", bytes(7))
    assert copy().missing_objects() == ["files/7"]
    stand_in.uploads |= {"cut off": (f"{folder}/9000000", {}), "theirs": (f"{folder}/other", {})}
    assert (remove_ours(bucket), stand_in.objects, list(stand_in.uploads)) == (1, {}, ["theirs"])


def test_bytes_that_change_on_the_way_are_refused(stand_in, copy):
    stand_in.corrupts = True
    with pytest.raises(StorageError, match="BadDigest"):
        copy().upload(["files/7"])


def test_bytes_that_are_not_the_manifests_are_not_sent(stand_in, copy, tmp_path):
    first = copy()
    (tmp_path / "files" / "7").write_bytes(bytes(7))
    with pytest.raises(StorageError, match="files/7 was changed"):
        first.upload(["files/7"])
    assert stand_in.objects == {}


def test_a_refused_session_names_the_permission(stand_in):
    stand_in.gives_sessions = False
    with pytest.raises(StorageError, match="Allow s3express:CreateSession"):
        Bucket.from_settings(S3Settings(**stand_in.storage()))


def test_the_region_is_the_zones_whatever_the_usual_one(stand_in, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    assert Bucket.from_settings(S3Settings(**stand_in.storage())).access().region == "us-west-2"
    zones = {"apne1-az4": "ap-northeast-1", "aps1-az1": "ap-south-1", "usw2-lax1-az1": "us-west-2", "x": None}
    assert {zone: region_in_name(f"a--b--{zone}--x-s3") for zone in zones} == zones
    assert region_in_name("usw2-az1") is None


@pytest.mark.parametrize("name", ["pets", "pets.v2", "pets.zip"])
def test_data_is_read_from_a_folder_or_one_object_as_from_a_disk(stand_in, tmp_path, name):
    files = {f"{pet.name}/{pet.id}.jpg": pet.file() for pet in layouts.pets(30)}
    path = layouts.written(tmp_path, files, "zip" if name.endswith("zip") else None).rename(tmp_path / name)
    for file in files_in(path) or [path]:
        stand_in.put(f"data/{file.relative_to(tmp_path)}", file.read_bytes())
    remote, local = (inspect_path({"path": place}) for place in (f"s3://{NAME}/data/{name}", name))
    assert (remote["images"], remote["classes"]) == (30, local["classes"])


def test_the_script_reads_from_one_and_stores_in_one(stand_in, tmp_path, monkeypatch):
    for pet in layouts.pets(30):
        stand_in.put(f"data/{pet.name}/{pet.id}.jpg", pet.file())
    export = export_of(f"s3://{NAME}/data", library="webdataset", storage=f"s3://{NAME}/bench")
    assert export.path.read_text().count("region='us-west-2'") == 2
    monkeypatch.syspath_prepend(tmp_path / "out")
    written = []
    with mock.patch.dict(sys.modules):
        stored = importlib.import_module("loader.training.store").stored
        for _ in range(2):
            stored(*export.script.store, "tar", lambda folder: written.append((folder / "0.tar").touch()))
    assert len(written) == 1
