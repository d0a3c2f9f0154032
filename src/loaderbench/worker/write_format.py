"""Convert samples to a library's format, in that library's process."""

import sys
import time
from functools import partial
from pathlib import Path

from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.worker.protocol import Job
from loaderbench.worker.task import WritingTask
from loaderbench.worker.workload import loading_part


def write_format(scratch: Path, work: WritingTask) -> float:
    """Write the copy, and return the seconds that it took."""
    sys.path += map(str, work.addons)
    heartbeat = Heartbeat(scratch)
    library = work.code.load()
    write = loading_part(work.task).write
    if work.uses_remote_writer and library.remote_writer:
        library = library.remote_writer()
    heartbeat.beat(JobPhase.CONVERSION)
    start = time.monotonic()
    write(library, work, partial(heartbeat.beat, JobPhase.CONVERSION))
    return time.monotonic() - start


def job(scratch: Path, work: WritingTask) -> Job:
    return Job(lambda _: write_format(scratch, work))
