"""Archives are read in place and once, and a bad one is refused."""

import gzip
import io
import json
import os
import tarfile
import zipfile

import pytest
from layouts import (
    PACKINGS,
    check_pixels,
    class_folders,
    coco_json,
    ingested,
    pets,
    tarred,
    write,
    written,
    zipped,
)

from loaderbench.datasets import archives, inspection
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.ingest import ingest
from loaderbench.datasets.inspection import find, inspect_path
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError

pytestmark = pytest.mark.forks  # tars are listed in other processes

JPEG = pets(1)[0].file()
FILES = {"cat/1.jpg": JPEG, "dog/1.jpg": JPEG}


def inspected(root, name, content, **options):
    return inspect_path({"path": str(write(root, {name: content}) / name)}, **options)


@pytest.mark.parametrize("packing", PACKINGS)
def test_an_archive_gives_the_samples_of_its_folder(tmp_path, packing):
    files = class_folders(pets(9), pets(3))
    loose, _ = ingested(written(tmp_path, files), tmp_path / "loose", limit=6)
    assert ingested(written(tmp_path, files, packing), tmp_path / "packed", limit=6)[0] == loose
    assert len(list((tmp_path / "packed").iterdir())) == len(list((tmp_path / "loose").iterdir()))


@pytest.mark.parametrize(("name", "compression"), [("a.tar.bz2", "bz2"), ("a.txz", "xz"), ("download", "gz")])
def test_other_compressions(tmp_path, name, compression):
    assert inspected(tmp_path, name, tarred(FILES, compression))["images"] == 2


@pytest.mark.parametrize("packing", PACKINGS)
def test_no_member_escapes(tmp_path, packing):
    hostile = {"../../out/1.jpg": JPEG, "cat/../../2.jpg": JPEG, "/dog/2.jpg": JPEG, "dog\\3.jpg": JPEG}
    path = (
        write(tmp_path / "a" / "b", {f"set.{packing}": PACKINGS[packing](FILES | hostile)}) / f"set.{packing}"
    )
    _, summary = ingested(path, tmp_path / "a" / "b" / "samples")
    assert summary.images_by_class == [1, 3]
    assert summary.skipped == [
        (name, "its path leads out of the archive") for name in ("../../out/1.jpg", "../2.jpg")
    ]
    assert not list(tmp_path.rglob("*.jpg"))


def test_a_link_is_followed_only_within_its_archive(tmp_path):
    write(tmp_path, {"private.jpg": JPEG})
    with tarfile.open(fileobj=(buffer := io.BytesIO(tarred(FILES))), mode="a") as tar:
        for name, target in (("cat/2.jpg", "../dog/1.jpg"), ("cat/3.jpg", str(tmp_path / "private.jpg"))):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
    findings = inspected(tmp_path, "a.tar", buffer.getvalue())
    assert (findings["classes"], [one["path"] for one in findings["skipped"]]) == (
        {"cat": 2, "dog": 1},
        ["cat/3.jpg"],
    )


def test_a_zip_of_macos_keeps_its_accents(tmp_path):
    content = zipped({"cafXX/1.jpg": JPEG, "dog/1.jpg": JPEG}).replace(b"cafXX", "café".encode())
    assert list(inspected(tmp_path, "a.zip", content)["classes"]) == ["café", "dog"]


def long_name_bomb():
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 1 << 32
    return gzip.compress(header.tobuf() + bytes(3_000_000))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.zip", lambda: zipped(FILES | {"cat/2.jpg": bytes(3_000_000)})),
        ("a.zip", lambda: zipped({"noise": os.urandom(100_000), "a.json": bytes(3_000_000)})),
        ("a.zip", lambda: zipped({f"cat/{number}.jpg": bytes(500_000) for number in range(6)})),
        ("a.tar.gz", lambda: tarred(FILES | {"cat/2.jpg": bytes(3_000_000)}, "gz")),
        ("a.tar.gz", long_name_bomb),
    ],
)
def test_what_expands_past_the_limit_is_refused(tmp_path, monkeypatch, name, make):
    monkeypatch.setattr(archives.base, "FREE_BYTES", 2_000_000)
    with pytest.raises(UserError, match="expands past the limit of 100 times its size and 2 MB"):
        inspected(tmp_path, name, make())


def with_byte_flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place:][1:]


def locked_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("cat/1.jpg", JPEG)
        archive.infolist()[0].flag_bits |= 1
    return buffer.getvalue()


TAR, SECOND_HEADER = tarred(FILES), 512 + -(-len(JPEG) // 512) * 512


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", zipped(FILES)[:-30], "a.zip is damaged or cut short"),
        ("a.zip", b"", "a.zip is damaged or cut short"),
        ("a.zip", locked_zip(), "needs a password"),
        ("a.tar", TAR[: SECOND_HEADER + 100], "damaged or cut short"),
        ("a.tar", TAR[: SECOND_HEADER + 600], "damaged or cut short"),
        ("a.tar", with_byte_flipped(TAR, SECOND_HEADER + 1), "damaged or cut short"),
        ("a.tgz", gzip.compress(TAR)[:-20], "damaged or cut short"),
        ("a.tgz", with_byte_flipped(gzip.compress(TAR), -6), "CRC"),
        ("a.zip", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("labels.csv", b"id,label", "Give the data's folder"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_bad_archive_is_never_read_in_part(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        inspected(tmp_path, name, content)


def test_a_compressed_tar_is_streamed_once_and_not_to_plan(tmp_path, monkeypatch):
    path, streams, stream = (
        written(tmp_path, class_folders(pets(6), pets(3)), "tar.gz"),
        [],
        DiskTree.stream,
    )
    monkeypatch.setattr(DiskTree, "stream", lambda tree, name: streams.append(name) or stream(tree, name))
    found = find({"path": str(path)})
    assert inspection.inspect(found)["images"] == 6
    source = locate(found.settings)
    assert len(streams) == 1
    assert (ingest(found.settings, source, tmp_path / "samples").count, len(streams)) == (6, 2)


def test_a_stream_that_outlasts_the_time_gives_estimates(tmp_path, monkeypatch):
    files = {f"{number % 2}/{number}.jpg": JPEG + os.urandom(20_000) for number in range(200)}
    checks = iter(range(10**6))
    monkeypatch.setattr(inspection.Budget, "is_spent", property(lambda _: next(checks) >= 100))
    findings = inspected(tmp_path, "a.tgz", tarred(files, "gz"))
    assert findings["estimated"] and findings["images"] == pytest.approx(200, rel=0.1)
    assert findings["listed_share"] == pytest.approx(0.5, abs=0.1)


def test_inspect_keeps_only_a_preview_of_a_streams_images(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "PREVIEW_BYTES", 1)
    content = tarred(FILES, "gz")
    assert [inspected(tmp_path, "a.tgz", content, opens_all=all)["unopened"] for all in (False, True)] == [
        1,
        0,
    ]


def test_images_that_a_stream_has_not_reached_are_not_called_missing(tmp_path, monkeypatch):
    own, checks = pets(40), iter(range(10**6))
    files = {"a.json": json.dumps(coco_json(own))} | {
        f"{pet.id}.jpg": JPEG + os.urandom(50_000) for pet in own
    }
    monkeypatch.setattr(inspection.Budget, "is_spent", property(lambda _: next(checks) >= 20))
    findings = inspected(tmp_path, "a.tgz", tarred(files, "gz"))
    assert (findings["estimated"], findings["skipped"], findings["box_changes"]) == (True, [], {})


def sample(key, pet, fields=("jpg", "cls")):
    contents = {"jpg": pet.file(), "png": pet.file("PNG"), "cls": pet.name}
    return [(f"{key}.{field}", contents[field]) for field in fields]


CAT, _, DOG = pets(3)


@pytest.mark.parametrize("name", ["shard-0.tar", "set/shard-0.tar", "set/shard-0.tar.gz"])
@pytest.mark.parametrize(
    ("members", "counts"),
    [
        ([*sample(0, CAT), *sample(1, CAT), *sample(2, DOG), *sample(0, DOG), *sample(1, CAT)], [3, 2]),
        ([*sample(0, CAT), *sample(0, DOG), *sample(0, DOG, ("cls", "jpg"))], [1, 2]),
        ([*sample(0, CAT), *sample(1, CAT), *sample(0, DOG, ("cls", "png"))], [2, 1]),
        ([*sample(0, CAT, ["jpg"]), *sample(1, DOG), *sample(0, CAT, ["cls"])], [1, 1]),
    ],
    ids=["apart", "in a row", "in another format", "unsorted"],
)
def test_samples_whose_key_comes_again_are_all_read(tmp_path, name, members, counts):
    write(tmp_path, {name: tarred(members, "gz" * name.endswith("gz"))})
    samples, summary = ingested(tmp_path / name.partition("/")[0], tmp_path / "samples")
    assert (summary.images_by_class, summary.skipped, summary.notes) == (counts, [], [])
    check_pixels(samples, summary.classes)


def test_a_repeated_key_lends_nothing_to_another_sample(tmp_path):
    members = [*sample(0, CAT, ["jpg"]), *sample(1, CAT), *sample(0, DOG), *sample(1, DOG, ["cls"])]
    samples, summary = ingested(write(tmp_path / "set", {"0.tar": tarred(members)}), tmp_path / "samples")
    check_pixels(samples, summary.classes)
    assert summary.skipped == [
        ("0.tar/1.cls", "it comes again, without an image"),
        ("0.tar/occurrence 1 of 0.jpg", "it has no label"),
    ]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("labels", [[], [("a.csv", "id,label\ncat/1,dog\ndog/1,cat")]])
def test_of_other_files_with_one_name_the_last_is_read_and_a_note_says_so(tmp_path, packing, labels):
    members = [("./cat/1.jpg", b"damaged"), *FILES.items(), *labels]
    findings = inspected(tmp_path, f"a.{packing}", PACKINGS[packing](members))
    assert (findings["images"], findings["skipped"]) == (2, [])
    assert any("only the last" in note and "cat/1.jpg" in note for note in findings["notes"])
