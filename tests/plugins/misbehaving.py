"""PyTorch's loader, which hangs, dies or litters in the way that its options name."""

import ctypes
import os
import signal
import subprocess
import time
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import resource_tracker, shared_memory
from pathlib import Path

from loaderbench.libraries.pytorch import PyTorch
from loaderbench.libraries.shared.loading import LoaderOptions


def litter():
    """Leave a daemon and the shared memory that Mosaic, torch and a spawned pool leave, then hang."""
    import multiprocessing

    import torch

    resource_tracker.register = lambda *_: None
    torch.multiprocessing.set_sharing_strategy("file_system")
    block, lock = shared_memory.SharedMemory(create=True, size=9), multiprocessing.get_context("spawn").Lock()
    tensor = torch.zeros(9).share_memory_()
    subprocess.run(["setsid", "--fork", "sleep", "600"])
    names = [
        block.name,
        f"sem.{lock._semlock.name[1:]}",
        tensor.storage()._share_filename_cpu_()[1].decode()[1:],
    ]
    assert all(Path("/dev/shm", name).exists() for name in names)
    Path(os.environ["TEST_LITTER"]).write_text(" ".join(names))
    time.sleep(600)


ACTS = {
    "raises": lambda: int("a fault on purpose"),
    "dies": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exits": lambda: os._exit(0),
    "segfaults": lambda: ctypes.string_at(0),
    "wants_a_petabyte": lambda: bytearray(10**15),
    "hangs": lambda: time.sleep(600),
    "litters": litter,
}


def misbehave(act, *_):
    ACTS[act]()


class Misbehaving(PyTorch):
    @dataclass(frozen=True)
    class Options(LoaderOptions):
        act: str = "raises"
        when: str = "transform"

    def load(self):
        if self.options.when == "load":
            misbehave(self.options.act)

    def write(self, samples, folder):
        super().write(samples, folder)
        if self.options.when == "write":
            misbehave(self.options.act)

    def open(self, request):
        if self.options.when == "transform" and request.rank == request.ranks - 1:
            request = replace(request, transform=partial(misbehave, self.options.act))
        return super().open(request)
