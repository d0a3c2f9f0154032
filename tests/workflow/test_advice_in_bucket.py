"""The advice's trial in a user's own MinIO, over HTTPS under a private authority."""

import contextlib
import math
import os
import shlex

import pytest
from outside import BUCKET, Outside, allow
from support import Folder, write_image_folder

from loaderbench.advise.advice_text import uploads_line
from loaderbench.advise.choice import Setup
from loaderbench.advise.export import write_export
from loaderbench.advise.question import ask
from loaderbench.advise.rounds import Rounds
from loaderbench.advise.script_run import try_script
from loaderbench.config.storage import S3Settings
from loaderbench.storage.bucket import Bucket, StorageError
from loaderbench.storage.remote_copy import RemoteCopy
from loaderbench.storage.removal import remove_ours
from loaderbench.storage.trial_folder import MARKER, trial_folder

DOCUMENTED = "s3:GetObject", "s3:PutObject"  # and listing the prefix
STRANGERS = {
    f"team/bench/{name}"
    for name in (
        "probe-0123456789abcdef",
        "trial-0123456789ab/classes.json",
        f"trial-0123456789ab/{MARKER}",
        "copy-0123456789ab/trial-0123456789ab/notes.txt",
    )
}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Outside(tmp_path_factory.mktemp("server"), secure=True).running() as server:
        yield server


@pytest.fixture
def server(shared_server, monkeypatch, tmp_path):
    """Leave only strangers' objects in the bucket, and change to an empty working folder."""
    for key in shared_server.objects():
        shared_server.s3.delete_object(Bucket=BUCKET, Key=key)
    for key in STRANGERS:
        shared_server.s3.put_object(Bucket=BUCKET, Key=key, Body=b"theirs")
    monkeypatch.setenv("AWS_CA_BUNDLE", shared_server.ca_bundle)
    monkeypatch.chdir(tmp_path)
    return shared_server


@pytest.fixture
def log_in(server, monkeypatch):
    """Return a function that changes to a user with these permissions, and opens the bucket."""

    def log_in(*actions):
        user, password = server.add_user(allow(*actions))
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", password)
        return Bucket.from_settings(S3Settings(**server.storage()))

    return log_in


def in_copies(server):
    return {key: entry for key, entry in server.objects().items() if "/copy-" in key}


def test_a_trial_that_may_not_delete_leaves_the_copy_and_the_printed_command_removes_all(
    server, log_in, tmp_path
):
    log_in(*DOCUMENTED)
    write_image_folder(tmp_path / "pets", 6)
    data, setup = {"path": "pets", "size": 32, "endpoint_url": server.url}, Setup("pytorch", 0)
    options = {"libraries": ["pytorch"], "consumer": "none", "batch_size": 2, "ranks": 1, "minutes": 1}
    rounds = Rounds(ask(data, name="advice", storage=f"s3://{BUCKET}/team/bench", **options))
    rounds.measure("dataloader", [setup._asdict() | {"start": "cold"}], deadline=math.inf)
    assert list(rounds.rows()["status"]) == ["ok"]

    before, plan = in_copies(server), rounds.plan()
    export = write_export(rounds.question, setup, rounds.results.folder)
    trial = try_script(export, plan, samples=6)
    assert trial.problem == ""
    assert in_copies(server) == before
    assert any(key.endswith(".done") for key in server.objects())

    log_in(*DOCUMENTED, "s3:DeleteObject")
    [line] = uploads_line(rounds.question, rounds.config_of("dataloader"))
    program, verb, *arguments = shlex.split(line.rpartition(": ")[2])
    Folder(tmp_path).run(*arguments, verb=verb)
    assert (program, set(server.objects())) == ("loaderbench", STRANGERS)


def test_a_trial_that_may_delete_leaves_nothing_even_if_it_fails(server, log_in):
    with contextlib.suppress(TimeoutError), trial_folder(log_in(*DOCUMENTED, "s3:DeleteObject")) as url:
        server.s3.put_object(Bucket=BUCKET, Key=f"{url.split('/', 3)[3]}/classes.json", Body=b"[]")
        raise TimeoutError
    assert set(server.objects()) == STRANGERS


@pytest.mark.parametrize("was_cleaned", [False, True], ids=["whole", "with only the trial left"])
def test_a_copy_that_holds_a_trial_of_format_2_works_and_is_removed_whole(
    server, log_in, tmp_path, was_cleaned
):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "0.jpg").write_bytes(os.urandom(100))
    copy = RemoteCopy(tmp_path / "files", log_in(*DOCUMENTED), tmp_path / "etags")
    trial = f"{copy.location.split('/', 3)[3].removesuffix('files')}trial-5f0c1d2e3a4b"
    for name in (
        "classes.json",
        "9a8b7c6d5e4f.done",
        "9a8b7c6d5e4f/index.json",
        "9a8b7c6d5e4f/images/0/0.jpg",
    ):
        server.s3.put_object(Bucket=BUCKET, Key=f"{trial}/{name}", Body=b"")
    if not was_cleaned:
        copy.upload(copy.missing_objects())
        assert copy.missing_objects() == []
    with pytest.raises(StorageError, match="Allow listing, getting and deleting"):
        remove_ours(copy.bucket)
    assert remove_ours(log_in(*DOCUMENTED, "s3:DeleteObject")) == (not was_cleaned)
    assert set(server.objects()) == STRANGERS
