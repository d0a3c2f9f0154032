"""Run a job in a library's environment, watch it, and end all that it began. Every caller goes this way."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loaderbench.harness.launch import servers
from loaderbench.harness.launch.redaction import redacted
from loaderbench.harness.launch.servers import RunningJob
from loaderbench.harness.launch.watchdog import Watchdog
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import explain_failure
from loaderbench.system.heartbeat import Heartbeat, JobPhase, files_being_read
from loaderbench.system.imports import imported_files
from loaderbench.system.limits import out_of_memory_kills
from loaderbench.system.pass_control import PassControl
from loaderbench.system.scratch import journal_processes
from loaderbench.worker.protocol import (
    SHOW_STACKS,
    AdapterCode,
    JobFiles,
    JobRequest,
    Preload,
    ProcessFailure,
)

POLL_S = 0.05
MOST_STACKS = 8

# It is called over and over with the phase and the seconds without progress, and takes about `POLL_S`.
Watch = Callable[[RunningJob, JobPhase, float], None]


class Stalled(CellError):
    """The watchdog gave a job up. What it was reading is known once its processes have ended."""


@dataclass(frozen=True)
class Launcher:
    python: Path
    log: Path
    timeout_s: float  # the longest time without progress
    code: AdapterCode = field(default_factory=AdapterCode)
    # The user's files that the jobs imported are added here with their hashes, even if a job fails.
    imported: dict[str, str] = field(default_factory=dict)
    # In a local run, jobs with the same name share a server that has imported the library.
    server_name: str | None = None
    preload: Preload = Preload.NOTHING  # for any other job, which gets a server of its own
    variables: dict[str, str] = field(default_factory=dict)  # that each of its jobs needs

    def run(
        self,
        module: str,
        task: Any,
        *,
        watch: Watch = lambda *_: time.sleep(POLL_S),
        variables: dict[str, str] | None = None,
        secrets: tuple[str | None, ...] = (),
    ) -> list[Any]:
        """Give `task` to the function `job` of a module in `worker/`, and return each process's result."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        kills_before = out_of_memory_kills()
        command = servers.ServerCommand(self.python, self.code, self.variables | (variables or {}))
        with (
            redacted(secrets, self.log),
            servers.server_for_job(command, self.log, self.server_name, self.preload) as server,
        ):
            heartbeat, files = Heartbeat(server.scratch), JobFiles(server.scratch)
            heartbeat.beat(JobPhase.IMPORT)
            job = RunningJob(server, JobRequest(module, task, self.log.absolute()))
            try:
                status = self._wait(job, heartbeat, watch)
            except Stalled as error:
                reason = f"{error.reason}{_blame(server.scratch)} (log: {self.log})"
                raise CellError(error.status, reason) from None
            files.raise_saved_error()
            if not status:
                return files.results()

            proctree.wait_for_pending_signal()
            process, exception, status = files.first_failure() or ProcessFailure(0, status=status)
            cause = explain_failure(exception, status, ran_out_of_memory=out_of_memory_kills() > kills_before)
            _, phase = heartbeat.last()
            where = f"{phase} of rank {process}" if process else phase
            raise CellError("failed", f"in {where}: {cause}{_blame(server.scratch)} (log: {self.log})")

    def _wait(self, job: RunningJob, heartbeat: Heartbeat, watch: Watch) -> int:
        """Watch a job until it ends, and return its exit status."""
        try:
            watchdog = Watchdog(job.pid, heartbeat, self.timeout_s, PassControl(job.scratch).clock)
            while (status := job.poll()) is None:
                try:
                    phase, stalled_s = watchdog.check()
                except CellError as error:
                    if error.status == "timeout":
                        _log_stacks(job.pid)
                    raise Stalled(error.status, error.reason) from None
                watch(job, phase, stalled_s)
            return status
        finally:
            journal_processes(job.scratch, proctree.kill_descendants(job.pid))
            self.imported.update(imported_files(job.scratch))


def _blame(scratch: Path) -> str:
    """Return a sentence on the files that the job was reading when it hung or crashed, if it noted any."""
    names = files_being_read(scratch)
    return f". It was reading {' and '.join(names)}" if names else ""


def _log_stacks(server: int) -> None:
    """Have the job's processes write their stacks to the log, or the server if it is still importing."""
    for pid in sorted(proctree.descendants(server))[:MOST_STACKS] or [server]:
        proctree.send([pid], SHOW_STACKS)
        time.sleep(POLL_S)  # one at a time, or their lines would mix
