"""This plugin is PyTorch's loader with a known share of further work, or with a sleep in its workers."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loaderbench.api import Batch, Epochs, Request
from loaderbench.libraries.pytorch import ImageFiles, PyTorch
from loaderbench.libraries.shared.loading import Item, LoaderOptions, collate, sampled_epochs


class Burdened(PyTorch):
    @dataclass(frozen=True)
    class Options(LoaderOptions):
        more_work: float = 0  # as a share of each process's own
        sleep_s: float = 0  # for each batch

    def open(self, request: Request) -> Epochs:
        counted_until = {os.getpid(): time.process_time()}

        def work() -> None:
            now = time.process_time()
            end = now + self.options.more_work * (now - counted_until.get(os.getpid(), 0))
            while time.process_time() < end:
                pass
            counted_until[os.getpid()] = end

        def burdened_collate(items: Sequence[Item]) -> Batch:
            batch = collate(items)
            work()
            if self.options.sleep_s:
                time.sleep(self.options.sleep_s)
            return batch

        open_epoch = sampled_epochs(ImageFiles(request), request, self.options, collate_fn=burdened_collate)

        def epoch(number: int) -> Iterator[Batch]:
            for batch in open_epoch(number):
                work()
                yield batch

        return epoch
