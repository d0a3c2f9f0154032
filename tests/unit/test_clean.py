"""These tests run `loaderbench clean` in a working folder of the first release, beside a made-up cache."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from released import ARCHIVE, SECOND_ARCHIVE

from loaderbench import cli
from loaderbench.errors import UserError
from loaderbench.files import files_in, locked
from loaderbench.jobs import cleaning
from loaderbench.jobs.run_lock import RUN_LOCK, RUN_VARIABLE
from loaderbench.signatures import sign

PLAN = Path("results/stored/plan.json")
SAMPLES = "cifar10-be6c2e9bdb9f"
SHARDS = f"{SAMPLES}-6aa9dd9890af"
USED, OLD = "envs/pytorch-d271b07033e0", "envs/ffcv-000000000000"
OLD_COPY = f"data/copies/{SAMPLES}-000000000000"


def write(path, megabytes=0):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(megabytes * 1_000_000))
    return path


@pytest.fixture(scope="module")
def released_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        members = [member for member in archive if not re.search(r"/(logs|figures|minio)/", member.name)]
        archive.extractall(folder, members)
    return folder


@pytest.fixture(autouse=True)
def cache(released_folder, tmp_path, monkeypatch):
    """Change to the working folder, and return a cache whose two environments both link to torch."""
    monkeypatch.chdir(shutil.copytree(released_folder, tmp_path / "work"))
    monkeypatch.setenv("LOADERBENCH_CACHE", str(cache := tmp_path / "cache"))
    monkeypatch.setenv(RUN_VARIABLE, "")  # so that what `clean` puts there is undone
    for package, megabytes, environments in (("torch", 2, [USED, OLD]), ("ffcv", 1, [OLD])):
        unpacked = write(cache / "uv" / "archive-v0" / package / "code", megabytes)
        for environment in environments:
            write(cache / environment / "ready").with_name(package).hardlink_to(unpacked)
    write(cache / "programs" / "minio-000000000000" / "ready")
    write(f"{OLD_COPY}/copy.json")
    for folder in (cache / "uv", cache / USED, cache / OLD, *cache.glob("programs/*"), Path(OLD_COPY)):
        sign(folder)
    return cache


def clean(*options):
    arguments = cli.build_parser().parse_args(["clean", *options])
    return arguments.handler(arguments).text


def rows(text):
    return [re.split("  +", line) for line in text.splitlines() if "  " in line]


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in files_in(Path(folder))}


def change_plan(change):
    change(plan := json.loads(PLAN.read_text()))
    PLAN.write_text(json.dumps(plan))


def test_the_list_counts_hard_links_once_names_the_plans_and_removes_nothing(cache):
    before, listed = contents(".", cache), clean()
    assert [USED, "environment", "2.0 MB", "0.0 MB", "stored"] in rows(listed)
    assert [OLD, "environment", "3.0 MB", "0.0 MB", "no plan"] in rows(listed)
    by_folder = {row[0]: (row[1], row[-1]) for row in rows(listed)}
    assert by_folder["programs/minio-000000000000"] == ("program", "stored")
    assert by_folder[f"samples/{SAMPLES}"] == ("samples of cifar10", "stored")
    assert by_folder[f"uploads/{SHARDS}-minio"] == ("upload of cifar10 as tar", "stored")
    assert re.search(r"In all: 3\.\d MB", listed)
    assert "--unused` would free 1.0 MB" in listed
    assert contents(".", cache) == before


def test_unused_removes_what_no_plan_uses_and_what_killed_jobs_left(cache):
    before = contents(".", cache)
    sign(write(f"data/samples/.{SAMPLES}.partial/images.bin").parent)
    sign(write(cache / "envs" / "hub-000000000000" / "half").parent)
    assert "which freed 1.0 MB" in clean("--unused")
    after = {path: content for path, content in contents(".", cache).items() if path.suffix != ".lock"}
    del after[RUN_LOCK]
    gone = {cache / OLD, cache / "uv" / "archive-v0" / "ffcv", Path(OLD_COPY)}
    assert after == {path: content for path, content in before.items() if path.parent not in gone}


def test_a_copy_that_was_written_again_after_an_edit_is_ours_too():
    copy = write(f"{OLD_COPY}_111111111111/copy.json")
    upload = write(f"data/uploads/{copy.parent.name}-minio/upload.json")
    sign(copy.parent)
    sign(upload.parent)
    clean("--unused")
    assert (copy.parent.exists(), upload.parent.exists()) == (False, False)


def test_all_leaves_only_the_results_and_what_is_the_users(cache, tmp_path):
    outside = write(tmp_path / "pets" / "cat.jpg")
    mine = ["data/raw/cifar10/batch.bin", "data/pets/1.jpg", "data/samples/mine/1.jpg", cache / "envs/mine/a"]
    mine = [outside, *map(write, mine)]
    Path(OLD_COPY, "files").symlink_to(outside.parent)
    (link := Path("data/samples/coco-000000000000")).symlink_to(outside.parent)
    results = contents("results/stored")
    output = clean("--all")
    assert f"Kept {link}: it lies behind a symbolic link.\nKept data/raw: it is your data." in output
    assert set(contents("data", cache, outside.parent)) == {*mine, cache / "uv" / ".loaderbench"}
    assert (contents("results/stored"), link.is_dir()) == (results, True)


@pytest.mark.parametrize("flag", ["--unused", "--all"])
@pytest.mark.parametrize("digits", ["202401011200", "0123456789ab"])
def test_the_users_folders_with_names_like_ours_stay(cache, flag, digits):
    names = [
        *(f"data/samples/coco-{digits}/{name}" for name in ("1.jpg", "samples.json")),
        f"data/samples/.voc-{digits}.partial/1.jpg",
        *(f"data/copies/coco-{digits}-{digits}/{name}" for name in ("copy.json", "files/1.jpg")),
        f"data/uploads/coco-{digits}-{digits}-minio/upload.json",
        *(cache / f"envs/{name}-{digits}/pyvenv.cfg" for name in ("pytorch", "mine")),
        *(cache / f"{parent}/mine-{digits}/ready" for parent in ("envs", "addons", "programs")),
        cache / "rattler/packages/mine/a",
    ]
    mine = list(map(write, names))
    output = clean(flag)
    assert [path for path in mine if not path.exists()] == []
    assert f"Kept data/samples/coco-{digits}: nothing proves that loaderbench made it." in output
    assert not Path(OLD_COPY).exists()


def test_the_users_backup_of_our_folder_stays_and_so_does_ours_with_their_file_in_it():
    unsigned = shutil.copytree(f"data/samples/{SAMPLES}", "data/samples/cifar10-202401011200")
    signed = shutil.copytree(OLD_COPY, f"data/copies/{SAMPLES}-0123456789ab")
    notes = write(f"{OLD_COPY}/notes.txt")
    assert "loaderbench did not write its 'notes.txt'" in clean("--all")
    assert sorted(map(str, Path("data").glob("*/*"))) == [str(notes.parent), signed, unsigned]


@pytest.mark.parametrize(("name", "is_ours"), [("loaderbench", True), (".cache", False)])
def test_unsigned_packages_are_ours_only_in_a_cache_of_our_name(tmp_path, monkeypatch, name, is_ours):
    monkeypatch.setenv("LOADERBENCH_CACHE", str(tmp_path / name))
    packages = [write(tmp_path / name / path) for path in ("uv/wheels-v5/a", "rattler/repodata/a")]
    clean("--all")
    assert [path.exists() for path in packages] == [not is_ours] * 2


@pytest.mark.parametrize("archive", [ARCHIVE, SECOND_ARCHIVE])
def test_all_that_an_earlier_release_made_is_removed(cache, tmp_path, monkeypatch, archive):
    shutil.unpack_archive(archive, tmp_path / "released")
    monkeypatch.chdir(tmp_path / "released")
    unsigned = {
        "envs/hub-111111111111": "pyvenv.cfg",
        "addons/simplejpeg-111111111111": "simplejpeg-1.dist-info/RECORD",
        "programs/minio-111111111111": "conda-meta/history",
    }
    for folder, file in unsigned.items():
        write(cache / folder / file)
        write(cache / folder / "ready")
    write(cache / "programs/minio-111111111111/bin/minio")
    assert len(list(Path("data").glob("*/*"))) >= 5
    assert "Kept" not in clean("--all")
    assert [*Path("data").glob("*/*"), *cache.glob("[aep]*/*")] == []


def test_a_data_set_or_a_python_inside_one_of_our_folders_keeps_it(cache):
    (python := cache / OLD / "bin" / "python").parent.mkdir()
    python.symlink_to(program := write(cache / "programs" / "python-000000000000" / "bin" / "python"))
    sign(program.parents[1])
    change_plan(lambda plan: plan["config"]["datasets"]["coco"].update(path=f"{OLD_COPY}/files"))
    change_plan(lambda plan: plan["config"]["adapters"]["threads"].update(python=str(python)))
    assert clean("--all").count("your data or your `python` lies in it") == 3
    assert (Path(OLD_COPY).exists(), python.exists(), program.exists()) == (True, True, True)
    assert not (cache / USED).exists()


def test_the_python_of_a_used_environment_is_used(cache):
    program = write(cache / "programs" / "python-000000000000" / "ready")
    sign(program.parent)
    (cache / USED / "bin").mkdir()
    (cache / USED / "bin" / "python").symlink_to(program)
    clean("--unused")
    assert (program.exists(), (cache / OLD).exists()) == (True, False)


def test_an_environment_that_another_folders_job_runs_in_is_kept(cache):
    with subprocess.Popen([shutil.copy(shutil.which("cat"), cache / OLD / "cat")], stdin=subprocess.PIPE):
        assert f"Kept {cache / OLD}: a running process uses it." in clean("--all")
    assert [path.name for path in (cache / "envs").iterdir()] == [Path(OLD).name]


def test_what_the_envs_target_prepared_is_used(cache):
    change_plan(lambda plan: plan.update(requested=[], adapters={}, cells=[]))
    PLAN.replace(PLAN.with_name(".running.json"))
    clean("--unused")
    assert [path.parent.name for path in sorted(cache.glob("*/*/ready"))] == [USED[5:], "minio-000000000000"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: shutil.rmtree("results"), "has no plan in results/. Change to the folder"),
        (lambda: PLAN.write_text("{"), f"{PLAN} cannot be read"),
        (lambda: change_plan(lambda plan: plan.update(format_version=99)), "upgrade loaderbench"),
    ],
    ids=["none", "damaged", "newer"],
)
def test_unused_is_refused_without_readable_plans(cache, damage, message):
    damage()
    before = contents("data", cache)
    with pytest.raises(UserError, match=f"nothing was removed: .*{message}"):
        clean("--unused")
    assert re.search(f"--unused` would refuse: .*{message}", clean())
    assert contents("data", cache) == before


def test_nothing_is_removed_during_a_run(cache):
    with locked(RUN_LOCK), pytest.raises(UserError, match="another run is using"):
        clean("--all")
    assert (cache / OLD).exists()


@pytest.mark.parametrize("lock", ["envs/lock", "programs/minio-000000000000.lock", "uv/.lock"])
def test_it_waits_for_a_build(cache, lock):
    with ThreadPoolExecutor() as pool, (cache / lock).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        assert not wait([removal := pool.submit(clean, "--all")], timeout=0.3).done
        assert (cache / OLD).exists()
    assert OLD in removal.result()
    assert ((cache / OLD).exists(), (cache / lock).exists()) == (False, True)


def test_a_folder_that_cannot_be_removed_is_named_and_no_longer_looks_whole(cache, monkeypatch):
    def refuse_folders(path):
        if path.exists():
            raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(cleaning, "remove", refuse_folders)
    with pytest.raises(UserError, match=f"check their permissions:(?s:.*){OLD}: Permission denied"):
        clean("--unused")
    assert not (cache / OLD / "ready").exists()
    assert not (cache / "uv" / "archive-v0" / "ffcv").exists()
