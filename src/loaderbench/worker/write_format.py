"""Convert samples to a library's format, in that library's process."""

import sys
import time
from pathlib import Path

from loaderbench.api import Sample, Task
from loaderbench.samples import StoredSamples
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.worker.child import AdapterCode, Job, receive, supervise


class WatchedSamples(StoredSamples):
    """Each sample that the writer takes counts as progress."""

    def __init__(self, folder: Path, task: Task, heartbeat: Heartbeat) -> None:
        super().__init__(folder, task)
        self._heartbeat = heartbeat

    def __getitem__(self, id: int) -> Sample:
        self._heartbeat.beat(Phase.CONVERSION)
        return super().__getitem__(id)


def write_format(
    scratch: Path,
    code: AdapterCode,
    source: Path,
    folder: Path,
    task: Task,
    uses_remote_writer: bool,
    addons: tuple[Path, ...],
) -> float:
    """Write the format into `folder`, and return the seconds that it took."""
    sys.path += map(str, addons)
    heartbeat = Heartbeat(scratch)
    library, samples = code.load(), WatchedSamples(source, task, heartbeat)
    if uses_remote_writer and library.remote_writer:
        library = library.remote_writer()
    heartbeat.beat(Phase.CONVERSION)
    start = time.monotonic()
    library.write(samples, folder)
    return time.monotonic() - start


def job(scratch: Path, arguments: tuple[AdapterCode, Path, Path, Task, bool, tuple[Path, ...]]) -> Job:
    return Job(lambda _: write_format(scratch, *arguments))


if __name__ == "__main__":
    scratch, arguments = receive()
    supervise(scratch, *job(scratch, arguments))
