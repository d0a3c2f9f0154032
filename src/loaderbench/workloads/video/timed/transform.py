"""Make the transform of a job, with its decoder imported before anything is timed."""

import importlib
import os
import random
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import get_worker_info

from loaderbench.api import Clip, Function, Step
from loaderbench.pipeline.clips import ClipTransform, Video
from loaderbench.pipeline.users_file import FromFile
from loaderbench.system.heartbeat import reading
from loaderbench.worker.workload import Callback
from loaderbench.workloads.video.stored import NOTE


def plain_transform(steps: tuple[Step, ...], decoder: str) -> ClipTransform:
    [clip] = steps
    assert isinstance(clip, Clip)
    if function := Function.named_in(decoder):
        decode = FromFile(function.file, function.name).forward
    else:
        decode = importlib.import_module(f"loaderbench.pipeline.video_decoders.{decoder}").decode
    return ClipTransform(decode, clip.frames, clip.stride, clip.size)


@cache
def _opened(notes: Path) -> int:
    return os.open(notes, os.O_WRONLY | os.O_APPEND)


class NotingTransform(ClipTransform):
    """Notes which frames it asks for, and which file it is reading.

    A clip's cost depends on its start. So the starts follow from the seed, and all decoders get the same.
    """

    def __init__(self, plain: ClipTransform, seed: int, notes: Path, on_new_process: Callback) -> None:
        super().__init__(plain.decode, plain.frames, plain.stride, plain.size, rng=random.Random(seed))
        torch.manual_seed(seed)  # a DataLoader draws its workers' seeds from this
        self._notes, self._on_new_process, self._pid = notes, on_new_process, os.getpid()

    def frames_of(self, video: Video) -> list[int]:
        if self._pid != os.getpid():
            self._pid, worker = os.getpid(), get_worker_info()
            self.rng = random.Random(worker.seed if worker else None)
            self._on_new_process()
        numbers = super().frames_of(video)
        os.write(_opened(self._notes), NOTE.pack(time.monotonic(), video.id, numbers[0]))
        return numbers

    def __call__(self, video: Video) -> Any:
        with reading(self._notes.parent, video.name):
            return super().__call__(video)
