"""PyTorch's loader, which sleeps when its options say so, and refuses any trace of an earlier job."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from loaderbench.libraries.pytorch import PyTorch
from loaderbench.libraries.shared.loading import LoaderOptions

opened = []


def note(*words):
    with Path(os.environ["TEST_NOTES"]).open("a") as file:
        print(*words, file=file)


class Timed(PyTorch):
    @dataclass(frozen=True)
    class Options(LoaderOptions):
        sleeps_from_epoch: int | None = None
        hides_its_sleep: bool = False  # behind a process that can always run

    def load(self):
        import numpy.random  # noqa: F401

        note("loaded", self.options.sleeps_from_epoch)
        (Path.home() / "settings").write_text("from load")

    def open(self, request):
        import numpy as np
        import torch

        assert ((Path.home() / "settings").read_text(), opened) == ("from load", [])
        opened.append(request)
        (Path.home() / "settings").write_text("from open")
        for folder in (Path.home(), Path(tempfile.gettempdir()), request.cache_dir):
            (folder / "trace").touch(exist_ok=False)
        note("drew", np.random.rand(), torch.rand(1).item())
        if self.options.hides_its_sleep:
            subprocess.Popen(["nice", "sh", "-c", "while :; do :; done"])
        open_epoch, first = super().open(request), self.options.sleeps_from_epoch

        def epoch(number):
            for batch in open_epoch(number):
                if first is not None and number >= first:
                    time.sleep(0.1)
                yield batch

        return epoch
