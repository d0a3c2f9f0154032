"""The host's side of a job: starts a library process, watches it and ends all that it began."""

import contextlib
import pickle
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from loaderbench.harness.launch import servers
from loaderbench.harness.launch.isolation import isolated_variables, needs_shorter_temporary_folder
from loaderbench.harness.launch.servers import LibraryProcess
from loaderbench.harness.launch.watchdog import Watchdog
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import describe_exit, with_hint
from loaderbench.system.gate import PassGate
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.system.imports import imported_files
from loaderbench.system.limits import out_of_memory_kills
from loaderbench.system.scratch import journal_processes, scratch_folder
from loaderbench.worker.child import SHOW_STACKS, AdapterCode, first_failure, pack

POLL_S = 0.05
MOST_STACKS = 8

# It is called over and over with the phase and the seconds without progress, and takes a tenth of a second.
Watch = Callable[[LibraryProcess, Phase, float], None]


def run_in_library(
    python: Path,
    code: AdapterCode,
    module: str,
    task: Any,
    *,
    log: Path,
    timeout_s: float,
    variables: dict[str, str] | None = None,
    watch: Watch = lambda *_: time.sleep(POLL_S),
    imported: dict[str, str] | None = None,
    server: str | None = None,
) -> list[Any]:
    """Give `task` to a module in the library's environment, and return what each of its processes answered.

    The user's files that they imported are added to `imported`, even if they fail.
    With the name of a `server`, they are forked from it if the run keeps servers.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    kills_before, arguments = out_of_memory_kills(), (python, code, module, task, log, variables or {})
    with (
        servers.forked(server, *arguments)
        if server and servers.are_kept()
        else _started(*arguments) as process
    ):
        scratch, heartbeat = process.scratch, Heartbeat(process.scratch)
        try:
            watchdog = Watchdog(process.pid, heartbeat, timeout_s, PassGate(scratch).clock)
            while (status := process.poll()) is None:
                watch(process, *_check_progress(watchdog, process.pid, log))
        finally:
            journal_processes(scratch, proctree.kill_descendants(process.pid))
            if imported is not None:
                imported |= imported_files(scratch)

        for raised in scratch.glob("raised-*"):
            if content := raised.read_bytes():
                raise pickle.loads(content)
        if status:
            proctree.wait_for_pending_signal()
            index, cause = first_failure(scratch) or (0, describe_exit(status))
            if out_of_memory_kills() > kills_before:
                cause = f"out of memory ({cause})"
            where = f"{heartbeat.last()[1]}{f' of rank {index}' * bool(index)}"
            raise CellError("failed", f"in {where}: {with_hint(cause)} (log: {log})")
        results = sorted(scratch.glob("result-*"), key=lambda path: int(path.name.partition("-")[2]))
        return [pickle.loads(path.read_bytes()) for path in results]


@contextlib.contextmanager
def _started(
    python: Path, code: AdapterCode, module: str, task: Any, log: Path, variables: dict[str, str]
) -> Iterator[LibraryProcess]:
    """Run `python -m module` for this one job."""
    with contextlib.ExitStack() as stack:
        scratch, temporary = stack.enter_context(scratch_folder()), None
        if needs_shorter_temporary_folder(scratch):
            temporary = stack.enter_context(scratch_folder(Path("/tmp")))
        Heartbeat(scratch).beat(Phase.IMPORT)
        output = stack.enter_context(log.open("ab"))
        process = stack.enter_context(
            subprocess.Popen(
                [python, "-m", module],
                env=isolated_variables(scratch, temporary, code) | variables,
                cwd=scratch / "home",
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                start_new_session=True,
            )
        )
        stack.callback(process.kill)
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(pack(scratch, task))
        yield LibraryProcess(process.pid, scratch, process.poll)


def _check_progress(watchdog: Watchdog, root: int, log: Path) -> tuple[Phase, float]:
    """Ask the watchdog, and on a timeout have each process write its stack to the log."""
    try:
        return watchdog.check()
    except CellError as error:
        if error.status == "timeout":
            for pid in sorted(proctree.descendants(root))[:MOST_STACKS] or [root]:  # a server, importing
                proctree.send([pid], SHOW_STACKS)
                time.sleep(POLL_S)  # one at a time, or their lines would mix
        raise CellError(error.status, f"{error.reason} (log: {log})") from None
