"""Downloads, from a server on loopback."""

import io
import logging
import tarfile
import zipfile

import pytest
from archives import serving_archives

from loaderbench.config.datasets import Cifar10Settings
from loaderbench.config.loading import load_config
from loaderbench.datasets import cifar10
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.download import download, logger
from loaderbench.datasets.sources import archives_of, locate, reader_of
from loaderbench.errors import UserError
from loaderbench.files import PROJECT


@pytest.fixture
def server():
    with serving_archives() as server:
        yield server


def settings_for(path, archive):
    return Cifar10Settings(kind="cifar10", path=str(path), if_missing="download", archives=[archive])


def reader_at(path):
    return reader_of(Cifar10Settings(kind="cifar10", path=str(path)))


def test_a_download_resumes_within_a_run_and_across_runs(server, tmp_path):
    settings = settings_for(tmp_path, server.offer(cifar10, "train", "gztar"))
    planned = locate(settings)
    server.cuts = [100] * 5
    with pytest.raises(UserError, match="again to resume"):
        download(settings)
    download(settings)
    download(settings)
    assert server.starts == [0, 100, 200, 300, 400, 500]
    assert len(reader_at(tmp_path).read("train").entries) == 10
    assert (locate(settings).key, locate(settings).needs_download) == (planned.key, False)


def test_a_server_without_ranges_starts_over(server, tmp_path):
    server.cuts, server.knows_ranges = [100], False
    download(settings_for(tmp_path, server.offer(cifar10, "train", "gztar")))
    assert len(reader_at(tmp_path).read("train").entries) == 10


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda archive: {"sha256": "0" * 64}, "checksum"),
        (lambda archive: {"url": archive["url"] + "x"}, "404"),
    ],
)
def test_a_wrong_archive_leaves_no_data(server, tmp_path, spoil, message):
    archive = server.offer(cifar10, "train", "gztar")
    with pytest.raises(UserError, match=message):
        download(settings_for(tmp_path, archive | spoil(archive)))
    assert reader_at(tmp_path).splits == []


def test_a_part_that_is_named_by_its_checksum_alone_is_resumed(server, tmp_path):
    archive = server.offer(cifar10, "train", "gztar", "data.tar.gz")
    (tmp_path / ".download").mkdir()
    (tmp_path / ".download" / archive["sha256"]).write_bytes(server.files["/data.tar.gz"][:100])
    download(settings_for(tmp_path, archive))
    assert (server.starts, reader_at(tmp_path).splits) == ([100], ["train"])


@pytest.mark.parametrize(
    ("packing", "name"), [("gztar", "a.tgz"), ("xztar", "get"), ("zip", "get?id=a.tar"), ("tar", "a.zip")]
)
def test_an_archive_is_known_by_its_content(server, tmp_path, packing, name):
    download(settings_for(tmp_path, server.offer(cifar10, "train", packing, name)))
    assert reader_at(tmp_path).splits == ["train"]


def test_a_zip_member_may_have_two_dots_in_its_name(server, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("test_batch.bin", bytes(cifar10.RAW_BYTES))
        archive.writestr("a..jpg", b"")
    download(settings_for(tmp_path, server.offer_bytes("a.zip", packed.getvalue())))
    assert DiskTree(tmp_path).names == ["a..jpg", "test_batch.bin"]


@pytest.mark.parametrize("link", ["", "../../escaped"])
def test_a_tar_member_cannot_leave_the_folder(server, tmp_path, link):
    member = tarfile.TarInfo("inside" if link else "../escaped")
    member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(member)
        archive.addfile(tarfile.TarInfo("inside/file"))
    with pytest.raises(UserError, match="could not unpack"):
        download(settings_for(tmp_path, server.offer_bytes("a.tar", packed.getvalue())))
    assert not list(tmp_path.rglob("escaped"))


def test_the_log_names_the_address_and_the_checksum_but_no_signature(server, tmp_path, caplog, monkeypatch):
    archive = server.offer(cifar10, "train", "zip", "a.zip?signature=secret")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    with caplog.at_level(logging.DEBUG, "loaderbench"):
        download(settings_for(tmp_path, archive))
    assert all(text in caplog.text for text in ("/a.zip", archive["sha256"], "Unpacking"))
    assert "secret" not in caplog.text


@pytest.mark.parametrize(("files", "images"), [([], "val2017.zip"), (["paper.yaml"], "train2017.zip")])
def test_each_config_asks_for_its_split_of_coco(files, images):
    config, _ = load_config([PROJECT / "config" / name for name in files])
    names = [archive.url.rpartition("/")[2] for archive in archives_of(config.datasets["coco"])]
    assert names == ["annotations_trainval2017.zip", images]
