"""Convert samples to a library's format, in that library's process."""

import sys
import time
from pathlib import Path

from loaderbench.api import Sample, Task
from loaderbench.samples import StoredSamples
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.worker.protocol import Job
from loaderbench.worker.task import WritingTask


class WatchedSamples(StoredSamples):
    """Each sample that the writer takes counts as progress."""

    def __init__(self, folder: Path, task: Task, heartbeat: Heartbeat) -> None:
        super().__init__(folder, task)
        self._heartbeat = heartbeat

    def __getitem__(self, id: int) -> Sample:
        self._heartbeat.beat(JobPhase.CONVERSION)
        return super().__getitem__(id)


def write_format(scratch: Path, work: WritingTask) -> float:
    """Write the copy, and return the seconds that it took."""
    sys.path += map(str, work.addons)
    heartbeat = Heartbeat(scratch)
    library, samples = work.code.load(), WatchedSamples(work.source, work.task, heartbeat)
    if work.uses_remote_writer and library.remote_writer:
        library = library.remote_writer()
    heartbeat.beat(JobPhase.CONVERSION)
    start = time.monotonic()
    library.write(samples, work.folder)
    return time.monotonic() - start


def job(scratch: Path, work: WritingTask) -> Job:
    return Job(lambda _: write_format(scratch, work))
