"""`loaderbench check` on whole scripts: what it finds, how it ends, and that it does no harm."""

import os
import signal
import subprocess
import sys
import time

import pytest
from checking import (
    contents,
    copy_scripts,
    kinds,
    python_of,
    report_of,
    run_check,
    watched_server,
    write_files,
)
from support import Folder

from loaderbench.files import PACKAGE

TORCHRUN = ["python", "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
TRAIN = ["--", "python", "train.py"]
LARGE_BATCHES = """
import time, torch
def load(rows):
    time.sleep(0.02)  # so that the queues stay short while the check reads
    return torch.zeros(2 << 20, dtype=torch.int8)
def usual(**options):
    return torch.utils.data.DataLoader(range(100), 2, shuffle=True, num_workers=1, collate_fn=load, **options)
def deep():
    return usual(prefetch_factor=40)
"""


@pytest.fixture
def scripts(tmp_path):
    return copy_scripts(tmp_path / "my work")


def test_under_torchrun_it_finds_a_forgotten_set_epoch_and_names_the_line(scripts):
    before = contents(scripts)
    done = run_check(
        scripts, "--", *TORCHRUN, "train.py", "same_order", "--habit", "forgets", GLOO_SOCKET_IFNAME="lo"
    )
    lines = (scripts / "loaders.py").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "return kind(dataset" in text)
    assert done.returncode == 1, done.stdout
    assert f"loaders.py:{line}: training loader of Numbers, 480 samples on 2 ranks" in done.stdout
    assert "validation loader of Numbers, 100 samples" in done.stdout
    assert "FAULT same_order: Epochs 1 to 3 share an order: 480 of 480 places" in done.stdout
    assert "The step waits for it" in done.stdout
    assert done.stdout.endswith("1 fault: same_order.\n")
    assert contents(scripts) == before


def test_spawned_workers_are_watched_too(scripts):
    report = report_of(
        scripts, "--epochs", "2", *TRAIN, "same_order_in_lasting_workers", "--faulty", START_METHOD="spawn"
    )
    assert kinds(report) == {"same_order"}


def test_a_loader_that_is_made_anew_each_epoch_is_one_loader(scripts):
    report = report_of(scripts, "--ranks", "2", *TRAIN, "same_draws", "--habit", "remakes")
    assert [(one["role"], one["epochs"]) for one in report["loaders"]] == [("training", 3), ("validation", 3)]
    assert (report["findings"], report["error"]) == ([], None)


def test_a_script_that_counts_its_batches_runs_again_uncut(scripts):
    report = report_of(scripts, *TRAIN, "not_shuffled", "--faulty", "--habit", "counts")
    assert (kinds(report), report["error"]) == ({"not_shuffled"}, None)


def test_a_script_that_replays_its_first_epoch_is_stopped(scripts):
    report = report_of(scripts, *TRAIN, "missing", "--habit", "cycles")
    assert any("itertools.cycle" in one["why"] for one in report["unchecked"])


def test_a_crash_shows_the_scripts_own_first_error_and_is_not_run_again(scripts):
    arguments = ["--", *TORCHRUN, "train.py", "missing", "--habit", "crashes"]
    done = run_check(scripts, *arguments, GLOO_SOCKET_IFNAME="lo")
    assert (done.returncode, "again" in done.stderr) == (2, False)
    error = done.stdout.partition("Its first error:")[2].split("\n\n")[1]
    assert error.endswith("ValueError: a bug of the script's own")
    assert "ChildFailedError" not in done.stdout


def test_a_crash_that_a_pipe_hides_is_not_clean(scripts):
    report = report_of(scripts, "--", "sh", "-c", "python train.py missing --habit crashes 2>&1 | tee log")
    assert "though its command ended with status 0" in report["error"]
    assert "ValueError: a bug of the script's own" in report["error"]


def test_a_function_cannot_write_through_what_its_caller_had_open(scripts):
    code = """
import numpy, torch
from loaderbench.check import check_loader
log, cache = open("train.log", "a", buffering=1), numpy.memmap("cache", mode="r+")
def make():
    cache[0] = 7
    print("checked", file=log)
    assert open("cache").read() == "\\7amples" and open("train.log").read().endswith("checked\\n")
    return torch.utils.data.DataLoader(range(100), 4, shuffle=True)
assert not check_loader(make).faults
"""
    write_files(scripts, {"train.log": "earlier\n", "cache": "samples"})
    before, variables = contents(scripts), os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    subprocess.run([python_of(), "-B", "-c", code], cwd=scripts, env=variables, check=True)
    assert contents(scripts) == before


def test_uneven_ranks_are_named_as_the_cause_of_their_hang(scripts):
    report = report_of(scripts, "--ranks", "2", "--timeout", "3", *TRAIN, "uneven_stream", "--faulty")
    assert [one["evidence"] for one in report["findings"]] == [
        "The ranks' batches in an epoch number 8, at least 9."
    ]


def nappers(seconds):
    return subprocess.run(["pgrep", "-f", f"^sleep {seconds}$"], capture_output=True).stdout.split()


def test_a_hang_shows_each_ranks_stack_and_leaves_no_process(scripts):
    nap = str(10**6 + os.getpid())
    report = report_of(
        scripts, "--ranks", "2", "--timeout", "3", *TRAIN, "missing", "--habit", "hangs", NAP=nap
    )
    first, second = report["error"].split("Rank 0")[1].split("Rank 1")
    assert "in backward" in first
    assert "subprocess.py" in second
    assert not nappers(nap)


def test_killing_the_check_ends_the_script_and_removes_its_files(tmp_path):
    nap = str(2 * 10**6 + os.getpid())
    (temporary := tmp_path / "tmp").mkdir()
    command = [*Folder.COMMAND, "check", "--", "sh", "-c", f"setsid sleep {nap} & wait"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        while not nappers(nap):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (nappers(nap), list(temporary.iterdir())) == ([], [])


@pytest.mark.parametrize("kernel", ["new", "bare"])
def test_a_script_that_saves_leaves_its_folder_and_its_bucket_as_they_were(scripts, kernel):
    write_files(scripts, {"runs/last.pt": "a month of training", "runs/best.pt": "its best"})
    write_files(scripts, {"tensorboard/events": "curves", "train.log": "earlier\n"})
    before, python = contents(scripts), python_of("hf_datasets")
    with watched_server() as (address, changes):
        command = ["--", "python", "saving.py", address]
        report = report_of(scripts, *command, python=python, kernel=kernel, TORCH_HOME=".")
    assert (report["error"], report["loaders"][0]["epochs"]) == (None, 2)
    assert (contents(scripts), changes) == (before, [])


def test_a_factory_is_named_by_its_file(scripts):
    (scripts / "make.py").write_text("import loaders\ndef forgetful(): return loaders.resume(True)")
    assert kinds(report_of(scripts.parent, "my work/make.py:forgetful", "--ranks", "2")) == {"resume"}


def test_queues_that_would_not_fit_into_shared_memory_are_found(scripts):
    write_files(scripts, {"large.py": LARGE_BATCHES})
    small = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    small += ['mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"', "sh"]
    options = "--epochs", "1", "--timeout", "3"  # if the memory does fill up, the loader hangs
    reports = [report_of(scripts, *options, f"large.py:{name}", wrapper=small) for name in ("deep", "usual")]
    assert list(map(kinds, reports)) == [{"shared_memory"}, set()]
    assert "41 batches of 2.0 MiB" in reports[0]["findings"][0]["evidence"]


def test_a_stream_that_each_epoch_starts_again_is_told_to_go_on(scripts):
    report = report_of(scripts, *TRAIN, "same_order_in_lasting_workers", "--faulty", "--habit", "stops")
    assert "never gets past its first 80 samples" in report["findings"][0]["fix"]


def test_a_torch_that_cannot_be_hooked_is_named(scripts):
    script = (
        "from loaderbench.check.patching import when_imported\n"
        "def age(module): del module._BaseDataLoaderIter._reset\n"
        "when_imported('torch.utils.data.dataloader', age)\n"
        "import torch"
    )
    assert (
        "which lacks torch.utils.data.dataloader._BaseDataLoaderIter._reset"
        in (report_of(scripts, "--", "python", "-c", script)["error"])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give either FILE.py:FUNCTION"),
        (["train.py"], "names no function"),
        (["trian.py:make"], "trian.py does not exist"),
        (["scripts/train.PY:make"], "Name it NAME.py"),
        (["--", "train.py"], "Put `python` before train.py"),
        (["--", "SEED=1", "python", "train.py"], "Set that variable before"),
        (["--", "python", "-uI", "train.py"], "would not load the check"),
        (["--ranks", "2", "--", "torchrun", "train.py"], "Leave out --ranks"),
        (["--nodes", "2", "--", "torchrun", "train.py"], "Leave out --ranks and --nodes"),
        (["--ranks", "3", "--nodes", "2", "loaders.py:staged"], "cannot be spread evenly"),
        (["--ignore", "leek", "--", "python", "train.py"], "Did you mean 'leak'"),
        (["--report", "train.py", "--", "python", "train.py"], "takes the name of a page"),
        (["--epochs", "0", "loaders.py:staged"], "must be above 0"),
        (["--python", "nowhere", "loaders.py:staged"], "nowhere is not an interpreter"),
        (["--python", sys.executable, "loaders.py:staged"], "That Python has no torch"),
    ],
)
def test_bad_input_gets_its_cause_and_the_next_step(scripts, arguments, message):
    done = run_check(scripts, *arguments, python=sys.executable)
    assert (done.returncode, message in done.stdout + done.stderr) == (2, True), done.stdout + done.stderr


def test_the_check_and_its_command_need_only_the_standard_library():
    script = "import loaderbench.cli; from loaderbench.check import check_loader"
    subprocess.run([sys.executable, "-S", "-c", script], env={"PYTHONPATH": str(PACKAGE.parent)}, check=True)
