"""A place that is read-only, full or of the wrong kind is named, with the next step."""

import errno
import logging
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import WITHOUT_PRIVILEGES, write_image_folder

from loaderbench.errors import describe_os_error
from loaderbench.files import check_writable, is_writable
from loaderbench.jobs.output import snakemake_logger

STORED = Path(__file__).parents[1] / "version1"


@pytest.mark.parametrize(
    ("spoil", "command", "message"),
    [
        ("chmod a-w .", "advise pets", "{} is read-only. Make it writable"),
        ("touch results", "advise pets", "{}/results is a file, where a folder is needed. Move it away"),
        ("chmod a-w old", "report old", "{}/old is read-only. Make it writable"),
        ("ln -s nowhere out", "compare old old --csv out/a.csv", "{}/out is a link to nothing"),
        ("mkdir out", "compare old old --csv out", "out is a folder, where a file is needed"),
    ],
)
def test_each_command_names_the_place(folder, spoil, command, message):
    shutil.copytree(STORED, folder.path / "old")
    write_image_folder(folder.path / "pets", 3)
    subprocess.run(spoil, shell=True, cwd=folder.path, check=True)
    verb, *arguments = command.split()
    output = folder.run(*arguments, verb=verb, succeeds=False, wrapper=WITHOUT_PRIVILEGES)
    assert output.strip().startswith(f"loaderbench: {message.format(folder.path)}")


@pytest.mark.parametrize("verb", ["run", "advise", "check"])
def test_a_disk_without_room_stops_a_command_before_it_starts(folder, verb):
    # Only root can mount a small disk. A limit on the size of files makes the same write fail.
    output = folder.run("any", verb=verb, succeeds=False, wrapper=["prlimit", "--fsize=100000"])
    assert output.strip().startswith("loaderbench: File too large for /")


def test_a_full_disk_is_named_even_if_the_error_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e9 * (path.name != "data")))
    with pytest.raises(OSError, match="No space") as raised:
        Path("/dev/full").write_text("any")
    message = describe_os_error(raised.value)
    assert message.startswith(f"No space left on device for {tmp_path / 'data'}. Free some space")


def test_the_check_makes_nothing_and_takes_no_file_for_a_folder(tmp_path):
    check_writable(tmp_path / "new" / "deep")
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").touch()
    assert (is_writable(tmp_path / "file"), is_writable(tmp_path / "file" / "below")) == (True, False)


@pytest.fixture
def shown_for(monkeypatch):
    """Return a function that sends Snakemake's errors through the plugin, and returns what it shows."""
    shown = []
    monkeypatch.setattr(snakemake_logger, "logger", SimpleNamespace(error=shown.append, info=shown.append))
    monkeypatch.setattr(snakemake_logger._Handler, "display", None, raising=False)
    flags = ("dryrun", "verbose", "printshellcmds", "debug_dag", "show_failed_logs")
    handler = snakemake_logger._Handler(SimpleNamespace(**dict.fromkeys(flags, False)), None)

    def shown_for(*messages):
        for message in messages:
            handler.handle(logging.makeLogRecord({"msg": message, "levelno": logging.ERROR}))
        return shown

    return shown_for


@pytest.mark.parametrize("kind", [str, Path])
def test_a_disk_that_fills_under_snakemake_is_named_once(shown_for, tmp_path, kind):
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), kind(tmp_path / "it's new"))
    traceback = f"Traceback (most recent call last):\n  File 'persistence.py'\nOSError: {error}\n"
    [message] = shown_for(traceback, traceback)
    assert message.startswith(f"No space left on device for {tmp_path}. Free some space")


def test_a_killed_job_and_snakemakes_other_errors_still_show(shown_for):
    killed = f"CalledProcessError in file x:\n{subprocess.CalledProcessError(-9, 'job')}"
    failed = f"CalledProcessError in file x:\n{subprocess.CalledProcessError(1, 'job')}"
    other = "MissingRuleException:\nNo rule to produce a/b"
    assert shown_for(killed, failed, other) == [
        "a job was ended by SIGKILL. If nobody sent that, the memory ran out.",
        other,
    ]
