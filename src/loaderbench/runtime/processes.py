"""The host's side of a job: starts a library process, watches it and ends all that it began."""

import contextlib
import os
import pickle
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from loaderbench.files import PACKAGE
from loaderbench.records import CellError
from loaderbench.runtime import proctree
from loaderbench.runtime.child import PLUGIN_MODULE, AdapterCode
from loaderbench.runtime.heartbeat import Heartbeat, Phase

POLL_S = 0.05
# Importing torch from a cold disk is slow, and says nothing about a loader.
SHORTEST_IMPORT_TIMEOUT_S = 120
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
    "NUMBA_",
    "SLURM_",
    "VIRTUAL_ENV",
)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="loaderbench-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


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
) -> list[Any]:
    """Give `task` to `python -m module`, and return what each of its processes answered."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch, log.open("ab") as output:
        heartbeat = Heartbeat(scratch)
        heartbeat.beat(Phase.IMPORT)
        process = subprocess.Popen(
            [python, "-m", module],
            env=_isolate(scratch, code) | (variables or {}),
            cwd=scratch / "home",
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            bufsize=0,
            start_new_session=True,
        )
        assert process.stdin
        try:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(pickle.dumps((scratch, task), protocol=5))
            while process.poll() is None:
                time.sleep(POLL_S)
                when, phase = heartbeat.last()
                limit = max(timeout_s, SHORTEST_IMPORT_TIMEOUT_S) if phase == Phase.IMPORT else timeout_s
                if time.monotonic() - when > limit:
                    raise CellError("timeout", f"no progress for {limit:g} s in {phase} (log: {log})")
                if watch:
                    watch(process.pid, phase, time.monotonic() - when)
        finally:
            _end_session(process)
            process.stdin.close()

        for raised in scratch.glob("raised-*"):
            if content := raised.read_bytes():
                raise pickle.loads(content)
        results = sorted(scratch.glob("result-*"), key=lambda path: int(path.name.partition("-")[2]))
        if process.returncode or not results:
            failure = scratch / "failure"
            cause = failure.read_text().splitlines()[0] if failure.exists() else "the process ended early"
            raise CellError("failed", f"in {heartbeat.last()[1]}: {cause} (log: {log})")
        return [pickle.loads(path.read_bytes()) for path in results]


def _isolate(scratch: Path, code: AdapterCode) -> dict[str, str]:
    """Variables for a process that sees this package alone, in a home of its own."""
    for name in ("home", "tmp", "path"):
        (scratch / name).mkdir()
    (scratch / "path" / PACKAGE.name).symlink_to(PACKAGE)
    if code.file:
        (scratch / "path" / f"{PLUGIN_MODULE}.py").symlink_to(Path(code.file).expanduser().absolute())
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    no_proxy = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    return {
        **inherited,
        **ONE_THREAD,
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch / "tmp")),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), no_proxy),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo"),
        "HOME": str(scratch / "home"),
        "PYTHONPATH": str(scratch / "path"),
        "PYTHONUNBUFFERED": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def _end_session(process: subprocess.Popen[bytes]) -> None:
    for pid in proctree.members(process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
