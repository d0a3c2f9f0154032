"""This plugin's speed and costs are known beforehand."""

import random
import time
from dataclasses import dataclass

from loaderbench.api import Batch, Epochs, Request
from loaderbench.libraries.pytorch import ImageFiles, PyTorch
from loaderbench.libraries.shared.loading import collate


@dataclass(frozen=True)
class PacedOptions:
    rate: float = 200  # samples a second, over all ranks
    hold_mb: int = 0  # by one worker
    burn_s: float = 0  # of CPU time, by one worker in each epoch


class PacedBatches:
    """Yields each batch at its deadline, so that sleeping too long does not add up."""

    def __init__(self, files: ImageFiles, epoch: int, options: PacedOptions) -> None:
        self.start = time.monotonic()
        self.files, self.options, self.request = files, options, files.request
        order = random.Random(self.request.seed + epoch).sample(range(len(files)), len(files))
        self.order = order[self.request.rank :: self.request.ranks]

    def __len__(self) -> int:
        return -(-len(self.order) // self.request.batch_size)

    def __getitem__(self, number: int) -> Batch:
        if number == 0:
            self.held = b"x" * (self.options.hold_mb * 1_000_000)
        if number == len(self) - 1:  # sooner, and catching up would make the other batches cheaper
            burnt_at = time.process_time() + self.options.burn_s
            while time.process_time() < burnt_at:
                pass
        first = number * self.request.batch_size
        indexes = self.order[first : first + self.request.batch_size]
        batch = collate([self.files[index] for index in indexes])
        deadline = self.start + (first + len(indexes)) * self.request.ranks / self.options.rate
        time.sleep(max(0, deadline - time.monotonic()))
        return batch


class Paced(PyTorch):
    Options = PacedOptions  # type: ignore[assignment]

    def open(self, request: Request) -> Epochs:
        from torch.utils.data import DataLoader

        files = ImageFiles(request)
        return lambda epoch: DataLoader(
            PacedBatches(files, epoch, self.options),
            batch_size=None,
            num_workers=request.workers,
            prefetch_factor=8 if request.workers else None,
        )
