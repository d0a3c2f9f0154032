"""Run the yardstick: a fixed decoding loop on every core, whose speed shows how fast the machine is now."""

import contextlib
import ctypes
import io
import itertools
import multiprocessing
import os
import platform
import random
import signal
import statistics
import time
from collections.abc import Iterable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import NamedTuple, Self

import numpy as np
import PIL
from PIL import Image

from loaderbench.harness.timing.disturbance import LONGEST_GAP_S
from loaderbench.system import proctree
from loaderbench.system.limits import usable_cores

TURN_S, MOST_TRIES = 0.04, 3
IMAGES, SIDE, MODE = 8, 250, "YCbCr"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, KEPT_BYTES = -1, -3, 1 << 24
# It runs in the host's environment, so that no library's packages can change it.
IDENTITY = f"{MODE} by Pillow {PIL.__version__}, NumPy {np.__version__}, Python {platform.python_version()}"


class Turn(NamedTuple):
    """Holds the yardstick's images a second. Cores that share a physical one are slow only together."""

    together: float
    alone: float  # on one core while the others rest, times the count of cores

    @classmethod
    def mean(cls, turns: Iterable[Self]) -> Self:
        return cls(*map(statistics.fmean, zip(*turns, strict=True)))


class Yardstick:
    """Holds a process for each core. They sleep between turns, so none can be left spinning or stopped."""

    def __init__(self) -> None:
        cores = sorted(os.sched_getaffinity(0))
        # Under a quota on its CPU time, a job has no cores of its own.
        is_pinned = len(cores) == usable_cores()
        self._places = [{core} for core in cores] if is_pinned else [set(cores)] * usable_cores()
        self._busy_s = proctree.cpu_seconds_by_core()
        self._connections: list[Connection] = []
        self._processes: list[BaseProcess] = []
        try:
            self._start()
            self.take_turn()  # the first is slowed by page faults
        except BaseException:
            self._kill()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()

    def _start(self) -> None:
        context, jpegs = multiprocessing.get_context("fork"), _jpegs()
        for place in self._places:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, ours, jpegs, place), daemon=True)
            self._connections.append(ours)
            self._processes.append(process)  # before it starts, since Ctrl-C may come at any line
            process.start()
            theirs.close()

    def _kill(self) -> None:
        """End the processes. At its exit, Python would send a SIGTERM that a new one can miss, and hang."""
        for process in self._processes:
            if process.pid:
                process.kill()
                process.join()

    def cpu_seconds(self) -> float:
        return sum(proctree.process_cpu_seconds(str(process.pid)) for process in self._processes)

    def take_turn(self) -> Turn:
        """Run for half a turn on all cores, and for the other half on one.

        Each core drifts by itself, so it weighs, and is chosen, as much as it was used since the last turn.
        """
        before, after = self._busy_s, proctree.cpu_seconds_by_core()
        used_s = [sum(after.get(core, 0) - before.get(core, 0) for core in place) for place in self._places]
        weights = used_s if sum(used_s) > 0 else None
        together = statistics.fmean(self._run_on(self._connections), weights)
        [alone] = self._run_on(random.choices(self._connections, weights))
        self._busy_s = proctree.cpu_seconds_by_core()
        return Turn(len(self._places) * together, len(self._places) * alone)

    def _run_on(self, connections: list[Connection]) -> list[float]:
        """Run these processes for half a turn, again if the job was suspended, and return their speeds."""
        for _ in range(MOST_TRIES):
            start = time.monotonic()
            try:
                for connection in connections:
                    connection.send(start)
                speeds = [connection.recv() for connection in connections]
            except EOFError:
                raise OSError("a process of the yardstick was killed") from None
            if time.monotonic() - start < LONGEST_GAP_S:
                break
        return speeds


def _jpegs() -> list[bytes]:
    noise = np.random.RandomState(0).randint(0, 256, (IMAGES, SIDE, SIDE, 3), np.uint8)
    files = [io.BytesIO() for _ in noise]
    for pixels, file in zip(noise, files, strict=True):
        Image.fromarray(pixels).save(file, "jpeg", quality=75)
    return [file.getvalue() for file in files]


def _serve(host: Connection, hosts_end: Connection, jpegs: list[bytes], cores: set[int]) -> None:
    proctree.die_with_parent()
    hosts_end.close()  # or a host that died before the line above would leave this process waiting
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the host ends this process
    os.sched_setaffinity(0, cores)
    # By the chance of its history, a heap may else be trimmed after each image, which costs a third.
    for threshold in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(threshold, KEPT_BYTES)
    sources, pixels = itertools.cycle(jpegs), np.empty((3, SIDE, SIDE), np.float32)
    with contextlib.suppress(EOFError, OSError):
        while True:
            count, start = 0, host.recv()
            while not count or time.monotonic() < start + TURN_S / 2:
                _decode(next(sources), pixels)
                count += 1
            host.send(count / (time.monotonic() - start))


def _decode(jpeg: bytes, pixels: np.ndarray) -> None:
    # Converting to RGB is a fifth slower in those processes whose row buffer happens to be 32-byte aligned.
    stored = Image.open(io.BytesIO(jpeg))
    stored.draft(MODE, None)
    picture = stored.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    planes = b"".join(picture.tobytes("raw", band) for band in picture.getbands())
    np.copyto(pixels, np.frombuffer(planes, np.uint8).reshape(pixels.shape))
    pixels *= 1 / 64
    pixels -= 2
