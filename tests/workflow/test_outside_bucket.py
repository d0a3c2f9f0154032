"""Libraries read from a user's own MinIO: over HTTPS, with temporary credentials from a profile."""

import os
import select
import socket

import pytest
from outside import BUCKET, Outside, allow
from support import PAPER_LIBRARIES, Folder

from loaderbench.files import files_in
from loaderbench.libraries import built_in

CHOSEN = os.environ.get("LOADERBENCH_LIBRARIES", "").split() or PAPER_LIBRARIES
REMOTE_LIBRARIES = [library for library in CHOSEN if "remote" not in built_in(library).unsupported]
STRANGERS = ["top.txt", "team/bench-2/a", "team/bench/notes", "team/bench/copy-0123456789ab/manifest.json"]
IMAGES = 1010


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Measure each library once, while the environment names another endpoint as a decoy."""
    folder, home = Folder(tmp_path_factory.mktemp("outside")), tmp_path_factory.mktemp("server")
    with Outside(home, secure=True).running() as server, socket.create_server(("127.0.0.1", 0)) as decoy:
        for key in STRANGERS:
            server.s3.put_object(Bucket=BUCKET, Key=key, Body=b'{"../notes": [1, "x"]}')
        user = server.add_user(allow("s3:GetObject", "s3:PutObject", "s3:DeleteObject"))
        keys = server.client("sts", *user).assume_role(
            RoleArn="arn:minio:iam:::role/any", RoleSessionName="test"
        )
        folder.secrets = [keys["Credentials"][name] for name in ("SecretAccessKey", "SessionToken")]
        (home / "profiles").write_text(
            f"[profile lab]\nca_bundle = {server.ca_bundle}\n"
            f"aws_access_key_id = {keys['Credentials']['AccessKeyId']}\n"
            "aws_secret_access_key = {}\naws_session_token = {}\n".format(*folder.secrets)
        )
        decoy_url = f"http://127.0.0.1:{decoy.getsockname()[1]}"
        folder.variables = {
            "AWS_CONFIG_FILE": str(home / "profiles"),
            **dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "FSSPEC_S3_ENDPOINT_URL"), decoy_url),
        }
        grid = {"dataset": "cifar10", "storage": "bucket", "start": "cold", "workers": 2, "ranks": 2}
        folder.configure(
            libraries=REMOTE_LIBRARIES,
            datasets={"cifar10": {"limit": IMAGES}},
            storage={"bucket": server.storage(profile="lab")},
            experiments={"mine": grid},
        )
        folder.output, folder.server, folder.decoy = folder.run("summarise"), server, decoy
        yield folder


@pytest.mark.parametrize("library", REMOTE_LIBRARIES)
def test_each_library_reads_the_bucket_with_two_workers_on_two_ranks(run, library):
    [row] = run.rows(library=library)
    assert (row["status"], row["reason"], row["samples"]) == ("ok", "", str(IMAGES))
    assert float(row["measured_rtt_ms"]) > 0
    assert row["emulated"] == row["bytes_fetched"] == row["server_cpu_s"] == ""


def test_the_environments_endpoint_gets_no_connection(run):
    assert select.select([run.decoy], [], [], 0)[0] == []


def test_the_run_says_how_much_it_uploads(run):
    assert f"MB in {IMAGES + 2:,} objects" in run.output


def test_no_secret_is_left_in_the_working_folder(run):
    contents = [run.output.encode(), *(path.read_bytes() for path in files_in(run.path))]
    assert not any(secret.encode() in content for secret in run.secrets for content in contents)


def test_clean_remote_removes_just_what_was_written(run):
    assert len(run.server.objects()) > IMAGES
    folder = next(key for key in run.server.objects() if key.endswith("/targets.json")).rpartition("/")[0]
    run.server.s3.put_object(Bucket=BUCKET, Key=f"{folder}/theirs", Body=b"")
    (run.path / "data").rename(run.path / "lost")
    assert f"Removed {len(run.table('formats.csv'))} copies" in run.run("clean_remote")
    assert set(run.server.objects()) == {*STRANGERS, f"{folder}/theirs"}
    assert len(run.table()) == len(REMOTE_LIBRARIES)
    assert "Removed 0 copies" in run.run("clean_remote")  # it looks again each time
