"""Fork the processes of one job in a server, wait for them, and kill whatever they leave running."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection, wait
from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import describe_exception
from loaderbench.system.pass_control import PassControl
from loaderbench.system.scratch import journal_processes
from loaderbench.worker.protocol import Job, JobFiles, ProcessFailure


def run_job(scratch: Path, job: Job, host: Connection) -> int:
    """Run a job's processes until all are done, one fails or the host dies, and return an exit status."""
    context, control, files = multiprocessing.get_context("fork"), PassControl(scratch), JobFiles(scratch)
    running = {
        index: context.Process(target=_work_and_exit, args=(job, index, files))
        for index in range(job.processes)
    }
    gc.freeze()  # or a child's first collection would copy every page
    for child in running.values():
        child.start()

    failed = False
    while running and not failed:
        # A child's own workers inherit its sentinel, so its death has to be polled for too.
        ready = wait([host, *(child.sentinel for child in running.values())], timeout=0.1)
        failed = host in ready  # it sends nothing during a job, so it has died
        # The host may be suspended, as by Ctrl-Z, while it holds the loader stopped.
        if control.paused_by and proctree.is_stopped(control.paused_by):
            proctree.send(proctree.descendants(os.getpid()), signal.SIGCONT)
        for index, child in list(running.items()):
            if (status := child.exitcode) is not None:
                running.pop(index).close()
                if status or not files.has_result(index):
                    failed = True
                    files.note_failure(ProcessFailure(index, status=status))
    journal_processes(scratch, proctree.kill_descendants(os.getpid()))
    proctree.reap_children()
    return int(failed)


def _work_and_exit(job: Job, index: int, files: JobFiles) -> None:
    # The host stops this group and not the server. If both die, the kernel hangs up on a stopped group.
    os.setpgid(0, 0)
    proctree.die_with_parent()
    _reseed()
    with contextlib.suppress(OSError):  # if memory runs out, the kernel is to take this and no other program
        Path("/proc/self/oom_score_adj").write_text("1000")
    status = 1
    try:
        files.save_result(index, job.work(index))
        status = 0
    except (UserError, CellError) as error:
        files.save_error(index, error)
    except BaseException as error:
        files.note_failure(ProcessFailure(index, describe_exception(error)))
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # a library's leftover threads must not hold the job


def _reseed() -> None:
    """Give this process a random state of its own, in place of the one that it inherited from the server."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
