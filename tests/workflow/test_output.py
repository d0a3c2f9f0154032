"""What a run prints in a log and on a terminal, and how it ends when something is in its way."""

import os
import pty
import re
import signal
import subprocess
import time

import kills
import pytest
from support import PLUGINS, WITHOUT_PRIVILEGES, Folder

GRID = {"dataset": "noise", "batch_size": 4, "workers": 0}
SNAKEMAKES_WORDS = re.compile(r"(?i)snakemake(?!/)|Job stats|Building DAG|profile|Exception|Error\b|jobid")
ONE_MORE = ("--config", "repetitions=2")


def configure(folder, **acts):
    """Measure the DataLoader, and a misbehaving library for each keyword."""
    plugin = str(PLUGINS / "misbehaving.py")
    return folder.configure(
        libraries=["pytorch", *acts],
        adapters={name: {"file": plugin, "options": {"act": act}} for name, act in acts.items()},
        datasets={"noise": {"kind": "random", "count": 8}},
        experiments={"mine": GRID},
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = configure(Folder(tmp_path_factory.mktemp("output")), broken="exits")
    folder.output = folder.run()
    return folder


@pytest.fixture
def later(finished, tmp_path):
    return finished.copy_to(tmp_path).with_private_tmpdir()


def test_a_log_gets_a_line_for_each_measurement_and_ends_with_the_report(finished):
    assert not SNAKEMAKES_WORDS.search(finished.output), finished.output
    assert not re.search("[\r\x1b]", finished.output)
    assert finished.output.startswith("Config:")
    assert len(re.findall(r"(?m)^\[\d done, \d left", finished.output)) == len(finished.records())
    assert finished.output.splitlines()[-1] == f"Report:   {finished.results / 'report.html'}"


def test_a_run_with_nothing_to_do_counts_the_cells_and_ends_with_the_report(finished):
    assert finished.run().splitlines() == [
        "Nothing to be done: all that you asked for is there.",
        "Cells:    1 ok, 1 failed",
        "  To measure those that did not finish again, add --config retry=true",
        f"Report:   {finished.results / 'report.html'}",
    ]


def test_a_terminal_gets_a_bar_and_keeps_only_the_failure_and_the_summary(later):
    screen, terminal = pty.openpty()
    later.variables |= {"TERM": "xterm", "COLUMNS": "200", "NO_COLOR": "1"}
    # As a user would who follows the hint, with a command that has --config already.
    with later.start("summarise", *ONE_MORE, "--config", "retry=true", stdout=terminal) as process:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError, match="Input/output error"):  # the last writer has closed it
            while True:
                shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert process.returncode == 0, shown
    drawn = re.sub(r"\x1b\[[\d;?]*[mhl]", "", shown.decode())
    assert re.search(r"\b0/(\d+) jobs.* Measure noise, pytorch.* \1/\1 jobs", drawn, re.S), drawn
    kept = "\n".join(line.rpartition("\x1b[2K")[2] for line in drawn.split("\r\n"))
    assert re.findall(r"\[\d done.*?\] noise, (\w+).*?: (\w+)", kept) == [("broken", "failed")] * 2
    # The target was the tables alone, so the report does not hold the new records.
    assert f"Tables:   {later.results}" in kept
    assert not SNAKEMAKES_WORDS.search(kept), kept


@pytest.mark.parametrize(("option", "words"), [("-p", "Building DAG"), ("--unlock", "Unlocked working")])
def test_an_option_that_asks_for_snakemakes_own_lines_gets_them(finished, option, words):
    assert words in finished.run(option)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("chmod -R a-w results", "results is read-only. Make it writable"),
        ("chmod a-w results/test/records", "records is read-only. Make it writable"),
        ("chmod -R a-w .", ".snakemake is read-only. Make it writable"),
        ("chmod a-w results/.jobs.lock", ".jobs.lock is read-only"),
        ("rm -r data && touch data", "data is a file, where a folder is needed. Move it away"),
    ],
)
def test_a_folder_that_cannot_be_written_is_named_before_any_job(later, spoil, message):
    subprocess.run(spoil, shell=True, cwd=later.path, check=True)
    output = later.run(*ONE_MORE, succeeds=False, wrapper=WITHOUT_PRIVILEGES)
    subprocess.run(["chmod", "-R", "u+w", later.path], check=True)
    [line] = output.strip().splitlines()
    assert line.startswith(f"loaderbench: {later.path}/")
    assert message in line


def start_interruptible(folder, *arguments):
    options = {"start_new_session": True, "preexec_fn": kills.heed_interrupts}
    return folder.start(*arguments, stdout=subprocess.PIPE, text=True, **options)


def check_ending(process, number, cause):
    output = process.communicate(timeout=60)[0]
    assert not re.search("Traceback|loaderbench:", output) and not SNAKEMAKES_WORDS.search(output), output
    assert output.splitlines()[-1] == f"Interrupted by {cause}. The same command carries on."
    assert process.returncode == 128 + number


@pytest.mark.parametrize(
    ("send", "number", "cause"), [(os.killpg, signal.SIGINT, "Ctrl-C"), (os.kill, signal.SIGTERM, "SIGTERM")]
)
def test_a_signal_ends_a_job_that_would_last_and_leaves_no_record_of_it(later, send, number, cause):
    records = configure(later, endless="hangs").records()
    with start_interruptible(later) as process:
        while not list(later.results.glob("logs/measure/*endless*")):
            assert process.poll() is None
            time.sleep(0.1)
        send(process.pid, number)
        check_ending(process, number, cause)
    assert later.records() == records
    assert not kills.soon_none(lambda: kills.processes_in(later.path))


def test_ctrl_c_before_the_first_job_is_as_plain(folder):
    os.mkfifo(config := folder.path / "slow.yaml")
    # Opening the pipe returns once the command has opened it too.
    with start_interruptible(folder, "--configfile", config) as process, config.open("w"):
        os.killpg(process.pid, signal.SIGINT)
        check_ending(process, signal.SIGINT, "Ctrl-C")
