"""The host's side of a job: starts a library process, watches it and ends all that it began."""

import contextlib
import os
import pickle
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from loaderbench.files import PACKAGE
from loaderbench.harness.watchdog import Watchdog
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import describe_exit, with_hint
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.system.imports import imported_files
from loaderbench.system.limits import out_of_memory_kills
from loaderbench.system.scratch import journal_processes, scratch_folder
from loaderbench.worker.child import PLUGIN_MODULE, SHOW_STACKS, AdapterCode, first_failure, pack

POLL_S = 0.05
MOST_STACKS = 8
LONGEST_SCRATCH = 64
ONE_THREAD = dict.fromkeys(
    [f"{pool}_NUM_THREADS" for pool in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)
# Variables that would change what is measured, or where a library connects.
NOT_INHERITED = (
    "PYTHON",
    "AWS_",
    "S3_",
    "FSSPEC_",
    "BOTO_",
    "OTEL_",
    "XDG_",
    "HF_",
    "NUMBA_",
    "SLURM_",
    "VIRTUAL_ENV",
)


def thread_limits() -> dict[str, str]:
    """Return the user's variables that limit threads, of those that a library's process inherits."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.endswith(("_THREADS", "_THREAD_LIMIT"))
        and name not in ONE_THREAD
        and not name.startswith(NOT_INHERITED)
    }


def run_in_library(
    python: Path,
    code: AdapterCode,
    module: str,
    task: Any,
    *,
    log: Path,
    timeout_s: float,
    variables: dict[str, str] | None = None,
    watch: Callable[[int, Phase, float], None] | None = None,
    imported: dict[str, str] | None = None,
) -> list[Any]:
    """Give `task` to `python -m module`, and return what each of its processes answered.

    The user's files that they imported are added to `imported`, even if they fail.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch, _temporary_folder(scratch) as temporary, log.open("ab") as output:
        heartbeat, kills_before = Heartbeat(scratch), out_of_memory_kills()
        heartbeat.beat(Phase.IMPORT)
        process = subprocess.Popen(
            [python, "-m", module],
            env=_isolated_variables(scratch, temporary, code) | (variables or {}),
            cwd=scratch / "home",
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            bufsize=0,
            start_new_session=True,
        )
        assert process.stdin
        try:
            watchdog = Watchdog(process.pid, heartbeat, timeout_s)
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(pack(scratch, task))
            while process.poll() is None:
                phase, stalled_s = _check_progress(watchdog, process.pid, log)
                if watch:
                    watch(process.pid, phase, stalled_s)
                time.sleep(POLL_S)
        finally:
            journal_processes(scratch, proctree.kill_descendants(process.pid))
            process.kill()
            process.wait()
            process.stdin.close()
            if imported is not None:
                imported |= imported_files(scratch)

        for raised in scratch.glob("raised-*"):
            if content := raised.read_bytes():
                raise pickle.loads(content)
        if process.returncode:
            proctree.wait_for_pending_signal()
            index, cause = first_failure(scratch) or (0, describe_exit(process.returncode))
            if out_of_memory_kills() > kills_before:
                cause = f"out of memory ({cause})"
            where = f"{heartbeat.last()[1]}{f' of rank {index}' * bool(index)}"
            raise CellError("failed", f"in {where}: {with_hint(cause)} (log: {log})")
        results = sorted(scratch.glob("result-*"), key=lambda path: int(path.name.partition("-")[2]))
        return [pickle.loads(path.read_bytes()) for path in results]


def _check_progress(watchdog: Watchdog, root: int, log: Path) -> tuple[Phase, float]:
    """Ask the watchdog, and on a timeout have each process write its stack to the log."""
    try:
        return watchdog.check()
    except CellError as error:
        if error.status == "timeout":
            for pid in sorted(proctree.descendants(root))[:MOST_STACKS]:
                proctree.send([pid], SHOW_STACKS)
                time.sleep(POLL_S)  # one at a time, or their lines would mix
        raise CellError(error.status, f"{error.reason} (log: {log})") from None


@contextlib.contextmanager
def _temporary_folder(scratch: Path) -> Iterator[Path]:
    """Make a folder for TMPDIR. Workers pass tensors through a socket there, whose path has a limit."""
    if len(bytes(scratch)) <= LONGEST_SCRATCH:
        (scratch / "tmp").mkdir()
        yield scratch / "tmp"
    else:
        with scratch_folder(Path("/tmp")) as folder:
            yield folder


def _isolated_variables(scratch: Path, temporary: Path, code: AdapterCode) -> dict[str, str]:
    """Return the variables of a process that sees this package alone, and has a private home."""
    for name in ("home", "path"):
        (scratch / name).mkdir()
    (scratch / "path" / PACKAGE.name).symlink_to(PACKAGE)
    if code.file:
        (scratch / "path" / f"{PLUGIN_MODULE}.py").symlink_to(Path(code.file).expanduser().absolute())
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    no_proxy = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    return {
        **inherited,
        **ONE_THREAD,
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary)),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), no_proxy),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo"),
        "HOME": str(scratch / "home"),
        "PYTHONPATH": str(scratch / "path"),
        "PYTHONUNBUFFERED": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
